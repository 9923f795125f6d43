"""`show`."""

from .base import Statement, here, rule
from .declarations import StateUse
from .terms import MAX_HORIZON, MAX_STEP, Signed


class ShowGraph(Statement):
    """show graph, show graph horizon 3

    Prints the model as a script or, with a horizon, unrolled.

    Example:
        A[t] -> B[t+1]
        show graph horizon 2
    """

    horizon: int | None


@rule
def show_graph(horizon: int | None) -> ShowGraph:
    return ShowGraph(here(), horizon)


class ShowSwig(Statement):
    """show swig S from 2 horizon 3, show swig g

    Prints the d-SWIG of any policy that reads S, or of the policy g, from a step on. `A[2](g)` is the half of A[2]
    that the policy sets.

    Example:
        L[t] -> A[t] -> L[t+1]
        show swig S[t] = <L[t]> from 2
    """

    state: StateUse
    start: int
    horizon: int | None


@rule
def show_swig(state: StateUse, start: Signed | None, horizon: int | None) -> ShowSwig:
    return ShowSwig(here(), state, first_decision(start), horizon)


def first_decision(start: Signed | None) -> int:
    return start.whole("a step", MAX_STEP) if start else 1


class ShowProjection(Statement):
    """show projection horizon 3

    Prints the unrolled graph with its latent variables projected out.

    Example:
        U[t] -> A[t], Y[t+1]
        latent U
        show projection
    """

    horizon: int | None


@rule
def show_projection(horizon: int | None) -> ShowProjection:
    return ShowProjection(here(), horizon)


class ShowState(Statement):
    """show S

    Prints a state's definition.

    Example:
        state S[t] = <A[t-1], L[t]>
        show S
    """

    state: StateUse


@rule
def show_state(state: StateUse) -> ShowState:
    return ShowState(here(), state)


class ShowLatex(Statement):
    """show latex

    Prints the last formula as LaTeX. It needs the package amsmath.

    Example:
        Z -> X -> Y <- Z
        identify P(Y | do(X))
        show latex
    """


@rule
def show_latex() -> ShowLatex:
    return ShowLatex(here())


@rule
def unrolled(horizon: Signed | None) -> int | None:
    return horizon.whole("a horizon", MAX_HORIZON) if horizon else None
