"""Formulas as sympy objects: how each is written, derived and printed."""
