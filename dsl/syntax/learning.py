"""`estimate`, `sensitivity`, `learn`, `allow`, `categorical`, `numeric` and `show policy`."""

from collections.abc import Collection
from math import inf
from typing import Any, Final, Literal, NamedTuple

from lark import Token

from ...engine.errors import Error
from ...engine.model.expressions import Expression, refuse_draws
from ...engine.model.terms import Term
from ..frozen import Frozen
from ..text.source import Span
from .base import Statement, here, rule, span_of
from .declarations import StateUse, whole_variables
from .formulas import Effect
from .mechanisms import bare, policy_name
from .terms import Signed, Terms, limit, single, unquoted

MAX_DEPTH: Final = 12
MAX_CONFOUNDING: Final = 1_000_000


class Options(Frozen):
    exactly: bool = False
    anyway: bool = False
    method: Literal["tables", "regression"] | None = None
    propensity: Expression | None = None
    limit: int = 20
    over_time: bool = False
    within_support: bool = False
    where: Expression | None = None
    among: Expression | None = None
    for_each: Terms = ()
    path: str | None = None
    discount: int | float | None = None
    reading: Terms | None = None
    depth: int | None = None
    confounding: float | None = None
    """Infinite for `any`."""
    instrument: Term | None = None
    additive: bool = False


_ONLY_FOR_ESTIMATES: Final = ("among", "over_time", "within_support", "for_each", "path")
_ONLY_FOR_LEARNING: Final = ("discount", "reading", "depth")


class _Option(NamedTuple):
    name: str
    value: Any
    place: Span


def _named(word: Token, value: Any) -> _Option:
    return _Option("_".join(word.lower().split()), value, span_of(word))


@rule
def flag_option(word: Token) -> _Option:
    return _named(word, True)


@rule
def method_option(words: Token) -> _Option:
    return _Option("method", words.lower().split()[1], span_of(words))


@rule
def using_option(word: Token, state: StateUse) -> _Option:
    return _Option("state", state, span_of(word))


@rule
def expression_option(word: Token, expression: Expression) -> _Option:
    refuse_draws(expression, f"`{word.lower()}`")
    return _named(word, expression)


@rule
def for_each_option(words: Token, terms: Terms) -> _Option:
    return _named(words, tuple(single(term, "a subgroup is set by one step") for term in terms))


@rule
def instrument_option(word: Token, term: Term) -> _Option:
    return _named(word, single(term, "an instrument is one variable at one step"))


@rule
def reading_option(word: Token, *members: Term) -> _Option:
    return _named(word, members)


@rule
def path_option(word: Token, path: Token) -> _Option:
    return _Option("path", unquoted(path), span_of(word))


@rule
def discount_option(discount: Signed) -> _Option:
    if not 0 <= discount.value <= 1:
        raise Error("give one discount, from 0 to 1", discount.span, "write, say, `discount 0.95`")
    return _Option("discount", discount.value, discount.span)


@rule
def depth_option(word: Token, depth: Signed) -> _Option:
    return _named(word, depth.whole("a rule's depth", MAX_DEPTH))


@rule
def confounding_option(word: Token, strength: Signed | Token) -> _Option:
    if isinstance(strength, Token):
        return _named(word, inf)
    if not 1 <= strength.value <= MAX_CONFOUNDING:
        message = f"a strength of confounding is an odds ratio from 1, which is none, to {MAX_CONFOUNDING:,}"
        raise Error(message, strength.span, "write, say, `confounding 2` or `confounding any`")
    return _named(word, strength.value)


@rule
def limit_option(word: Token, count: Signed) -> _Option:
    return _Option("limit", limit(word, count), count.span)


@rule
def study_options(*options: _Option) -> tuple[_Option, ...]:
    return options


def chosen_options(
    options: tuple[_Option, ...], unwanted: Collection[str], owner: str
) -> tuple[StateUse | None, Options]:
    chosen: dict[str, Any] = {}
    for name, value, place in options:
        if name == "discount" and name in unwanted:
            raise Error("an estimate uses the model's discount", place, f"write `discount {value}` before it")
        if name in unwanted:
            raise Error(f"`{place.text}` is an option of `{owner}`", place, "leave it out")
        if chosen.setdefault(name, value) != value:
            raise Error(f"give one {name.replace('_', ' ')}", place, "delete the other")
    for name, _, place in options:
        if "exactly" in chosen and name in ("method", "propensity"):
            raise Error(
                f"`{place.text}` is for logs, and `exactly` uses the mechanisms", place, "leave one of them out"
            )
        if "confounding" in chosen and name == "propensity":
            message = "logged propensities leave no hidden cause of the action for `confounding` to allow for"
            raise Error(message, place, "leave one of them out")
        if name == "among" and chosen.keys() & {"confounding", "instrument"}:
            raise Error("`among` needs a state that leaves no confounding", place, "leave it out, or use `where`")
        if "confounding" in chosen and name == "within_support":
            raise Error("bounds already allow for the actions that the logs lack", place, "leave one of them out")
        if "instrument" in chosen and name in ("confounding", "propensity", "within_support", "anyway"):
            raise Error(f"`{place.text}` does not go with `instrument`", place, "leave one of them out")
        if name == "additive" and "instrument" not in chosen:
            raise Error("`additive` is an assumption for an instrument", place, "name one: `instrument Z[t] additive`")
        if name == "method" and chosen[name] == "regression" and "instrument" in chosen and "additive" not in chosen:
            raise Error("the bounds from an instrument are by tables", place, "leave it out, or add `additive`")
    return chosen.pop("state", None), Options(**chosen)


class Estimate(Statement):
    """estimate g, h [vs null] [using S] [over time] [where CONDITION] [for each V] [to "risk.pdf"]

    Gives each policy's value from the logs alone, with a 95% interval, and names the cells that the logs lack. With
    `vs` it gives paired differences and ratios. `to` writes a figure, or a table as CSV or LaTeX.
    `among A == 1` is about those whose first logged action was so: the effect on the treated.
    `within support` leaves a decision to `null` where the logs lack the policy's action.
    `propensity P[t]` is the logged chance of the action that was taken, and `by tables` or `by regression` sets the
    method. `exactly` uses the endless logs that the mechanisms would give. A state that fails `check sharp` is
    refused, unless `anyway` asks to see its bias. `limit 20` is how many cells to name. Where no state serves, as
    behind a front door, it computes the formula of `identify`; so does `estimate P(Y | do(X), Z)`.
    `confounding 2` gives bounds instead, for a hidden cause that may double or halve the odds of an action, and
    `confounding any` for one of any strength. They need a state that passes `check transient`.
    So does `instrument Z[t]`, which gives bounds with no assumption but the graph. With `additive` it gives a value, if
    the hidden cause shifts the outcome by the same amount whatever the action.

    Example:
        L[t] ~ bernoulli(0.5)
        A[t] ~ bernoulli(0.2 + 0.6 * L[t])
        Y[t] ~ bernoulli(0.1 + 0.3 * A[t] + 0.5 * L[t])
        reward Y[t]; horizon 3
        policy always: A[t] ~ 1
        simulate 1000 episodes seed 1
        estimate always vs null using S[t] = <L[t]>
    """

    policies: Terms
    baseline: Term | None
    state: StateUse | None
    options: Options


@rule
def estimate(policies: Terms, baseline: Term | None, options: tuple[_Option, ...]) -> Estimate:
    names = tuple(dict.fromkeys(bare(policy, "a policy") for policy in policies))
    if baseline and not (names := tuple(name for name in names if name != baseline)):
        raise Error("this sets a policy against itself", baseline.place, "name another, such as `null`")
    return Estimate(
        here(), names, baseline and bare(baseline, "a policy"), *chosen_options(options, _ONLY_FOR_LEARNING, "learn")
    )


class EstimateEffect(Statement):
    """estimate P(Y | do(X), Z) [exactly] [to "effect.csv"]

    Computes the formula of `identify` on discrete logs, with a 95% interval for each value of the variables.

    Example:
        U ~ bernoulli(0.5); latent U
        X ~ bernoulli(0.2 + 0.6 * U)
        M ~ bernoulli(0.2 + 0.6 * X)
        Y ~ bernoulli(0.1 + 0.4 * M + 0.4 * U)
        estimate P(Y | do(X)) exactly
    """

    effect: Effect
    options: Options


@rule
def estimate_effect(effect: Effect, options: tuple[_Option, ...]) -> EstimateEffect:
    for name, _, place in options:
        if name not in ("exactly", "path", "limit"):
            fix = (
                "put the variable after the bar: `P(Y | do(X), Z)`" if name in ("where", "for_each") else "leave it out"
            )
            raise Error("this option is for the value of a policy", place, fix)
    return EstimateEffect(here(), effect, chosen_options(options, (), "learn")[1])


class Sensitivity(Statement):
    """sensitivity g [vs null] [using S] [where CONDITION] [for each V] [over time] [exactly] [to "tipping.pdf"]

    Finds the strength of confounding at which the bounds of the difference first reach 0. For a scale, it shows how
    strong each member of the state would be if it were hidden. `to` draws the bounds against the strength, or writes
    them as CSV. The state must pass `check transient`, as every valid one does.

    Example:
        L ~ bernoulli(0.5)
        A ~ bernoulli(0.3 + 0.3 * L)
        Y ~ bernoulli(0.2 + 0.3 * A + 0.3 * L)
        reward Y
        policy treat: A ~ 1
        sensitivity treat vs null exactly
    """

    policy: Term
    baseline: Term
    state: StateUse | None
    options: Options


@rule
def sensitivity(policy: Term, baseline: Term | None, options: tuple[_Option, ...]) -> Sensitivity:
    policy = bare(policy, "a policy")
    baseline = bare(baseline, "a policy") if baseline else Term("null")
    if policy == baseline:
        raise Error("this sets a policy against itself", policy.place, "name two policies: `sensitivity g vs null`")
    state, chosen = chosen_options(options, _ONLY_FOR_LEARNING, "learn")
    for name, _, place in options:
        if name in ("among", "confounding", "instrument", "propensity", "within_support"):
            raise Error(f"`{place.text}` is an option of `estimate`", place, "leave it out")
    return Sensitivity(here(), policy, baseline, state, chosen)


class Learn(Statement):
    """learn h [using S] [reading <V>] [depth 2] [discount 0.95] [where CONDITION] [by tables] [exactly] [anyway]

    Defines the policy that is best on the logs, among those that read the state, and estimates its value from a quarter
    of the episodes that it holds out. The policy is a table, or a decision tree where states are continuous.
    With `reading` it reads only those variables, and with `depth` it is a tree that asks at most so many questions.
    With `confounding 2` it has the best worst case, and keeps to `null` wherever no gain can be shown.
    With `instrument Z[t]` it has the best lower bound, and with `instrument Z[t] additive` the best value.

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
def learn(name: Term, options: tuple[_Option, ...]) -> Learn:
    return Learn(here(), policy_name(name), *chosen_options(options, _ONLY_FOR_ESTIMATES, "estimate"))


class Allow(Statement):
    """allow CONDITION

    Says which actions are possible. `learn` keeps to them, and a policy that takes another is an error.
    Conditions add up, and `allow any` takes them all away.

    Example:
        stock[t] -> A[t]
        allow A[t] <= stock[t]
    """

    condition: Expression | None


@rule
def allow(condition: Expression | Token) -> Allow:
    if isinstance(condition, Token):
        return Allow(here(), None)
    refuse_draws(condition, "`allow`")
    return Allow(here(), condition)


class DeclareScale(Statement):
    """categorical shop, item; numeric dose

    Says that a variable's numbers are only names, so that estimates never read between them; or that they are a
    quantity, so that they may. For other variables the logs decide.

    Example:
        shop, age -> item -> Y
        categorical shop, item
        numeric age
    """

    scale: Literal["categorical", "numeric"]
    names: Terms


@rule
def declare_scale(word: Token, names: Terms) -> DeclareScale:
    return DeclareScale(here(), "categorical" if word.type == "CATEGORICAL" else "numeric", whole_variables(names))


class LearnedFrom(Statement):
    """learned h from "FINGERPRINT"

    `save` writes this after a learned policy. On logs that hold its training episodes, `estimate h` then uses only
    those that were held out.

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
