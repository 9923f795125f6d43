"""`estimate`, `learn` and `show policy`."""

from dataclasses import dataclass

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Term
from .base import Statement, here, rule
from .declarations import StateUse
from .mechanisms import bare, policy_name
from .terms import Signed


@dataclass(frozen=True, slots=True)
class Estimate(Statement):
    """estimate g [using S] [exactly] [anyway]

    Gives a policy's value from the logs alone, or with `exactly` from the endless logs that the mechanisms would give.
    A state that fails `check sharp` is refused, unless `anyway` asks to see its bias.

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
    exactly: bool
    anyway: bool


@rule
def estimate(policy: Term, state: StateUse | None, *options: Token) -> Estimate:
    return Estimate(here(), bare(policy, "a policy"), state, *_flags(options))


@dataclass(frozen=True, slots=True)
class Learn(Statement):
    """learn h [using S] [discount 0.95] [exactly] [anyway]

    Defines the policy that is best on the logs, among those that read the state. It uses policy iteration if the model
    is `stationary` and rewards are discounted, and otherwise backward induction.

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
    exactly: bool
    anyway: bool
    discount: int | float | None


@rule
def learn(name: Term, state: StateUse | None, *options: Token | Signed) -> Learn:
    discounts = [option for option in options if isinstance(option, Signed)]
    for number, discount in enumerate(discounts):
        if number or not 0 <= discount.value <= 1:
            raise Error("give one discount, from 0 to 1", discount.span, "write, say, `discount 0.95`")
    return Learn(here(), policy_name(name), state, *_flags(options), discounts[0].value if discounts else None)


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


def _flags(options: tuple[Token | Signed, ...]) -> tuple[bool, bool]:
    words = {option.type for option in options if isinstance(option, Token)}
    return "EXACTLY" in words, "ANYWAY" in words
