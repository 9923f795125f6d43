"""`test`."""

from typing import Final

from lark import Token

from .base import Statement, here, rule
from .declarations import StateUse
from .terms import Signed

MAX_DEPTH: Final = 400


class StateTest(Statement):
    """test S depth 14

    Asks whether the logs contradict a state: does something that it forgets still predict what comes next, given the
    state and the action? Does a logged variable that it leaves out predict both the action and what comes next?
    `depth` is the largest lag to try. No test on logs can rule out hidden confounding.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(A[t] + A[t-1], 1)
        reward Y[t]; horizon 5
        simulate 200 episodes seed 1
        test S[t] = <>
    """

    state: StateUse
    depth: int | None = None


@rule
def state_test(state: StateUse, _: Token | None, depth: Signed | None) -> StateTest:
    return StateTest(here(), state, largest_lag(depth))


class GraphTest(Statement):
    """test graph depth 14

    Tests, on the logs, the independencies that the graph implies. The chance of any false rejection is at most 5%.
    `depth` is the largest lag to try.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(A[t], 1)
        horizon 5
        simulate 200 episodes seed 1
        test graph
    """

    depth: int | None = None


@rule
def graph_test(_: Token | None, depth: Signed | None) -> GraphTest:
    return GraphTest(here(), largest_lag(depth))


def largest_lag(depth: Signed | None) -> int | None:
    return None if depth is None else depth.whole("a depth", MAX_DEPTH, least=0)
