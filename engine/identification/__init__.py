"""Formulas, and proofs that there is none. `ladder` and `interventions` are the ways in.

Users pickle formulas, so `nodes` and `treks`, which define their classes, keep their paths.
"""
