"""Robust comparisons of groups and occasions: trimmed means of several factors, medians, M-estimates, ranks."""
