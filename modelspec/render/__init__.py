"""One layout pass turns a result into plain elements; a thin writer for each format prints them."""
