"""`import`, `export` and `draw`."""
