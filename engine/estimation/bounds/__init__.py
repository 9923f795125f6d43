"""Bounds on a value where a hidden cause may confound each decision with what comes next.

With a `transient` state, all that is unknown is what an action would have led to for those who did not take it:

    P(n | s, do(a)) = P(a | s) P(n | s, a) + (1 - P(a | s)) Q(n | s, a)

A strength of confounding Γ keeps Q / P between 1 / Γ and Γ (Tan 2006), and the worst Q in each cell gives the bound.
"""
