"""`estimate`, `learn` and `show policy`."""
