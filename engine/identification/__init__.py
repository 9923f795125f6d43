"""Formulas, and proofs that there is none. `ladder` and `interventions` are the ways in."""
