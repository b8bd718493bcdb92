"""`help` and `list`, and the pages and offers behind them."""
