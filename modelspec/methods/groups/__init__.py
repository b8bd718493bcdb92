"""Classical comparisons of means and spreads."""
