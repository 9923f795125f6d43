"""Formulas, and proofs that there is none. `policies` and what it builds on do not import sympy."""
