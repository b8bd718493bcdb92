"""The work behind `boot=` and `test=permutation`. `planner.resample` is the door."""
