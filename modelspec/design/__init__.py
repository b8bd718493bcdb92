"""From a formula and data to clean arrays: expressions, the model frame and the model matrix."""
