"""The algorithms of robust regression."""
