"""Files and frames to columns. Kinds and the order of levels are settled once, on entry."""
