"""Nuisance models for states that do not recur: a linear fit on chosen terms, and the weights that balance them."""
