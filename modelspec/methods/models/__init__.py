"""A fitted model, and what the verbs work out from one."""
