"""`identify` and `covariance`."""

from dataclasses import dataclass

from ...engine.model.terms import Term
from .base import Statement, here, rule
from .declarations import StateUse
from .terms import single


@dataclass(frozen=True, slots=True)
class Identify(Statement):
    """identify S

    Gives the value of any policy that reads the state, as a formula in the law of the logs.

    Example:
        A[t-1], B[t] -> A[t] -> B[t+1]
        reward A[t-1] * B[t]
        identify S[t] = <A[t-1]>
    """

    state: StateUse


@rule
def identify(state: StateUse) -> Identify:
    return Identify(here(), state)


@dataclass(frozen=True, slots=True)
class Covariance(Statement):
    """covariance X, Y

    Gives a covariance in the graph's linear model, by the trek rule.

    Example:
        Z -> X -> Y <- Z
        covariance X, Y
    """

    left: Term
    right: Term


@rule
def covariance(*ends: Term) -> Covariance:
    return Covariance(here(), *(single(end, "a covariance is between two vertices") for end in ends))
