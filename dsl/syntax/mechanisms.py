"""`param`, mechanisms, `policy` and `stationary`."""

from dataclasses import dataclass

from ...engine.errors import Error
from ...engine.model import mechanisms
from ...engine.model.expressions import Expression, Number, leaves, refuse_draws
from ...engine.model.model import Mechanism
from ...engine.model.terms import Term
from .base import Statement, here, rule
from .terms import single


@dataclass(frozen=True, slots=True)
class Param(Statement):
    """param b = 0.5

    Names a number. Setting it again changes every mechanism that uses it.

    Example:
        param b = 0.5
        Y[t] ~ bernoulli(b * A[t-1])
    """

    name: Term
    value: Expression


@rule
def param(name: Term, value: Expression) -> Param:
    refuse_draws(value, "a param")
    if not all(isinstance(leaf, Number) for leaf in leaves(value)):
        raise Error("a param is a number, and can read nothing else", here(), f"write, say, `param {name} = 0.5`")
    return Param(here(), bare(name, "a param"), value)


@dataclass(frozen=True, slots=True)
class DefineMechanism(Statement):
    """V[t] ~ EXPRESSION

    Says how a variable is drawn, and adds an edge from each variable that it reads. `V[1] ~ ...` overrides one step.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(2 * A[t-1], 1)
    """

    mechanism: Mechanism


@rule
def define_mechanism(mechanism: Mechanism) -> DefineMechanism:
    return DefineMechanism(here(), mechanism)


@rule
def mechanism(target: Term, expression: Expression) -> Mechanism:
    return mechanisms.mechanism(single(target, "a rule is for `t` or for one step"), expression)


@dataclass(frozen=True, slots=True)
class DefinePolicy(Statement):
    """policy g: A1[t] ~ EXPRESSION, A2[t] ~ EXPRESSION

    Names a policy. `A[1] ~ ...` sets one step, and what is not set is left to `null`, the model's own behaviour.

    Example:
        L[t] -> A[t]
        policy treat: A[t] ~ if(L[t] > 0, 1, 0)
    """

    name: Term
    rules: tuple[Mechanism, ...]


@rule
def policy(name: Term, *rules: Mechanism) -> DefinePolicy:
    return DefinePolicy(here(), bare(name, "a policy"), rules)


@dataclass(frozen=True, slots=True)
class Stationary(Statement):
    """stationary

    Says that the process and the logged behaviour are the same at every step, so that estimates may pool steps.

    Example:
        stationary
    """


@rule
def stationary() -> Stationary:
    return Stationary(here())


def bare(name: Term, what: str) -> Term:
    if name.index:
        raise Error(f"the name of {what} takes no index", name.place, f"write `{Term(name.name)}`")
    return name
