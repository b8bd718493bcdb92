"""Run the scripts that `explain` writes, and look for our numbers in what R prints."""
