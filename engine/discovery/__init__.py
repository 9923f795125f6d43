"""Learning a regression graph from logs."""
