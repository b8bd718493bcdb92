"""The statements that begin with a verb. Every module here is found and imported by `declare.verbs`."""
