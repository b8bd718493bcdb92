"""Specs without a response: the association of two variables, or of every pair."""
