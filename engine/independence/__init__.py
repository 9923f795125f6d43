"""Tests of a state, and of a graph, against logs."""
