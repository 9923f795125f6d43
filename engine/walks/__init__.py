"""The walk algebra: each kind of walk is one automaton, which every query runs."""
