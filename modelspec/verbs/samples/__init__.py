"""The verbs on variables, taken one at a time."""
