"""The rows that a plan reads: cohorts, tallies and nodes."""
