"""`value`, `simulate`, `compare` and `save`."""
