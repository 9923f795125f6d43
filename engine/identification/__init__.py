"""Formulas, as sympy expressions. Importing any module here imports sympy."""
