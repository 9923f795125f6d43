"""Nuisance models for states that do not recur: a smooth fit, boosted trees on what it misses, balancing weights."""
