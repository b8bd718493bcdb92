"""A plot as a plain value (`charts`, `marks`), and the one place where matplotlib draws it (`drawing`)."""
