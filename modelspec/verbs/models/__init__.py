"""The verbs on fitted models."""
