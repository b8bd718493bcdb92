"""Arrays in, arrays out. Nothing here knows a spec, a table or a column's name."""
