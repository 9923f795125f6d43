"""`test`."""

from dataclasses import dataclass

from .base import Statement, here, rule
from .declarations import StateUse


@dataclass(frozen=True, slots=True)
class StateTest(Statement):
    """test S

    Asks whether the logs contradict a state: does something that it forgets still predict what comes next, given the
    state and the action? No test on logs can rule out hidden confounding.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(A[t] + A[t-1], 1)
        reward Y[t]; horizon 5
        simulate 200 episodes seed 1
        test S[t] = <>
    """

    state: StateUse


@rule
def state_test(state: StateUse) -> StateTest:
    return StateTest(here(), state)


@dataclass(frozen=True, slots=True)
class GraphTest(Statement):
    """test graph

    Tests, on the logs, the independencies that the graph implies. The chance of any false rejection is at most 5%.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(A[t], 1)
        horizon 5
        simulate 200 episodes seed 1
        test graph
    """


@rule
def graph_test() -> GraphTest:
    return GraphTest(here())
