"""How far a result can be trusted: `explain`, `sensitivity` and `simulate`."""
