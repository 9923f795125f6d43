"""`estimate`, `learn` and `show policy`."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from lark import Token

from ...engine.errors import Error
from ...engine.model.expressions import Expression, refuse_draws
from ...engine.model.terms import Term
from ..source import Span
from .base import Statement, here, rule, span_of
from .declarations import StateUse
from .mechanisms import bare, policy_name
from .terms import Signed, limit, unquoted


@dataclass(frozen=True, slots=True)
class Options:
    exactly: bool = False
    anyway: bool = False
    method: Literal["tables", "regression"] | None = None
    propensity: Expression | None = None
    discount: int | float | None = None
    limit: int = 20


class _Option(NamedTuple):
    name: str
    value: Any
    place: Span


@rule
def study_option(word: Token, propensity: Expression | None = None) -> _Option:
    name, *method = word.lower().split()
    if propensity is not None:
        refuse_draws(propensity, "a propensity")
    return _Option("method", method[0], span_of(word)) if method else _Option(name, propensity or True, span_of(word))


@rule
def discount_option(discount: Signed) -> _Option:
    if not 0 <= discount.value <= 1:
        raise Error("give one discount, from 0 to 1", discount.span, "write, say, `discount 0.95`")
    return _Option("discount", discount.value, discount.span)


@rule
def limit_option(word: Token, count: Signed) -> _Option:
    return _Option("limit", limit(word, count), count.span)


@rule
def study_options(*options: _Option) -> Options:
    chosen: dict[str, Any] = {}
    for name, value, place in options:
        if chosen.setdefault(name, value) != value:
            raise Error(f"give one {name}", place, "delete the other")
    for name, _, place in options:
        if "exactly" in chosen and name in ("method", "propensity"):
            raise Error(f"a {name} is for logs, and `exactly` uses the mechanisms", place, "leave one of them out")
    return Options(**chosen)


@dataclass(frozen=True, slots=True)
class Estimate(Statement):
    """estimate g [using S] [by tables | by regression] [propensity P[t]] [limit 20] [exactly] [anyway]

    Gives a policy's value from the logs alone, with a 95% interval, and names the cells that the logs lack.
    `propensity` is the logged chance of the action that was taken. `exactly` uses the endless logs that the mechanisms
    would give. A state that fails `check sharp` is refused, unless `anyway` asks to see its bias.

    Example:
        L[t] ~ bernoulli(0.5)
        A[t] ~ bernoulli(0.2 + 0.6 * L[t])
        Y[t] ~ bernoulli(0.1 + 0.3 * A[t] + 0.5 * L[t])
        reward Y[t]; horizon 3
        policy always: A[t] ~ 1
        simulate 1000 episodes seed 1
        estimate always using S[t] = <L[t]>
    """

    policy: Term
    state: StateUse | None
    options: Options


@rule
def estimate(policy: Term, state: StateUse | None, options: Options) -> Estimate:
    if options.discount is not None:
        raise Error("an estimate uses the model's discount", here(), f"write `discount {options.discount}` before it")
    return Estimate(here(), bare(policy, "a policy"), state, options)


@dataclass(frozen=True, slots=True)
class Learn(Statement):
    """learn h [using S] [discount 0.95] [by tables | by regression] [exactly] [anyway]

    Defines the policy that is best on the logs, among those that read the state, and estimates its value from a quarter
    of the episodes that it holds out. The policy is a table, or a decision tree where states are continuous.

    Example:
        L[t] ~ bernoulli(0.5)
        A[t] ~ bernoulli(0.5)
        Y[t] ~ bernoulli(0.2 + 0.6 * (A[t] == L[t]))
        reward Y[t]; horizon 3
        learn h using S[t] = <L[t]> exactly
        compare null, h
    """

    name: Term
    state: StateUse | None
    options: Options


@rule
def learn(name: Term, state: StateUse | None, options: Options) -> Learn:
    return Learn(here(), policy_name(name), state, options)


@dataclass(frozen=True, slots=True)
class LearnedFrom(Statement):
    """learned h from "FINGERPRINT"

    `save` writes this after a learned policy. On the logs with that fingerprint, `estimate h` then uses only the
    episodes that were held out.

    Example:
        L[t] -> A[t]
        policy h: A[t] ~ table(L[t] | 0: 1 | 1: 0)
        learned h from "9f2c41d07be35a68"
    """

    policy: Term
    fingerprint: str


@rule
def learned_from(policy: Term, fingerprint: Token) -> LearnedFrom:
    return LearnedFrom(here(), policy_name(policy), unquoted(fingerprint))


@dataclass(frozen=True, slots=True)
class ShowPolicy(Statement):
    """show policy h [limit 20]

    Lists a policy's rules. A learned one is a table of states and actions.

    Example:
        L[t] -> A[t]
        policy treat: A[t] ~ if(L[t] > 0, 1, 0)
        show policy treat
    """

    policy: Term
    limit: int


@rule
def show_policy(policy: Term, limit: int) -> ShowPolicy:
    return ShowPolicy(here(), bare(policy, "a policy"), limit)
