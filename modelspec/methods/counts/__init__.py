"""Proportions and tables of counts."""
