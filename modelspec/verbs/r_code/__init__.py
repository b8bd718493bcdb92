"""An R script for a plan. Python writes the lines that hold users' text; the `.R` files hold the statistics."""
