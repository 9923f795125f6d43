"""The statements that describe a graph and a decision problem."""

from typing import Any, Final

from lark import Token

from ...engine.errors import Error
from ...engine.model.expressions import Expression, refuse_draws
from ...engine.model.terms import Term
from ...engine.walks.graph import Arrow
from ..frozen import Frozen
from .base import Statement, here, rule
from .terms import MAX_HORIZON, Signed, Terms, single, unquoted

_ARROWS: Final[dict[str, Arrow]] = {"->": "->", "→": "->", "<-": "<-", "←": "<-", "<->": "<->", "↔": "<->"}


class Edges(Statement):
    """X -> Y, Y <- X, X <-> Y

    Adds edges. They chain, and take lists at the ends. `<->` says that two variables share a hidden cause.

    Example:
        A[t-1], B[t] -> A[t] -> B[t+1]
    """

    groups: tuple[Terms, ...]
    arrows: tuple[Arrow, ...]
    """`arrows[i]` joins each of `groups[i]` to each of `groups[i + 1]`."""


@rule
def edges(*parts: Any) -> Edges:
    for group in parts[2:-1:2]:
        if len(group) > 1:
            raise Error(
                "a list cannot stand in the middle of a chain of edges",
                group[0].place.to(group[-1].place),
                f"if these are separate edges, put `;` between them: `... {group[0]}; {group[1]} ...`",
            )
    return Edges(here(), parts[::2], tuple([_ARROWS[arrow] for arrow in parts[1::2]]))


class Remove(Statement):
    """remove X -> Y

    Takes an edge away, or just some of its copies. Its variables stay.

    Example:
        A[t] -> B[t+1]
        remove A[1] -> B[2]
    """

    edges: Edges


@rule
def remove(chain: Edges) -> Remove:
    return Remove(here(), chain)


class Variables(Statement):
    """variable X, Y[t]

    Declares variables that no edge mentions.

    Example:
        variable Sex, Noise[t]
    """

    terms: Terms


@rule
def variables(members: Terms) -> Variables:
    return Variables(here(), members)


class Actions(Statement):
    """action A1, A2

    Names the decision. Several names are chosen jointly at each step. The default is a variable named A.

    Example:
        price[t] -> bookings[t+1]
        action price
    """

    names: Terms


@rule
def actions(names: Terms) -> Actions:
    return Actions(here(), whole_variables(names))


class Latents(Statement):
    """latent U, H

    Marks variables as unobserved: they are never in a state, a formula or a log.

    Example:
        U[t] -> A[t], Y[t+1]
        latent U
    """

    names: Terms


@rule
def latents(names: Terms) -> Latents:
    return Latents(here(), whole_variables(names))


class Reward(Statement):
    """reward EXPRESSION

    Says what each decision earns. With no `t` in it, as in `reward Y[T+1]`, it pays once.

    Example:
        A[t] -> B[t+1]
        reward A[t-1] * B[t]
    """

    expression: Expression


@rule
def reward(expression: Expression) -> Reward:
    refuse_draws(expression, "a reward")
    return Reward(here(), expression)


class Discount(Statement):
    """discount 0.95

    Weighs the reward after decision k by discount^(k-1). The default is 1.

    Example:
        discount 0.95
    """

    factor: int | float


@rule
def discount(factor: Signed) -> Discount:
    if not 0 <= factor.value <= 1:
        raise Error("a discount must lie between 0 and 1", factor.span, "write, say, `discount 0.95`")
    return Discount(here(), 1 if factor.value == 1 else factor.value)


class Horizon(Statement):
    """horizon 10, horizon any

    Sets the number of decisions, T. With `any`, the default, a verdict covers every T.

    Example:
        horizon 10
    """

    steps: int | None


@rule
def horizon(steps: Signed | Token) -> Horizon:
    return Horizon(here(), steps.whole("a horizon", MAX_HORIZON) if isinstance(steps, Signed) else None)


class StateUse(Frozen):
    """`S`, or with `members` the definition `S[t] = <...>`."""

    name: Term
    members: Terms | None = None


@rule
def definition(name: Term, *members: Term) -> StateUse:
    return StateUse(single(name, "a state is defined for `t` or for one step"), members)


@rule
def state_use(use: Term | StateUse) -> StateUse:
    if isinstance(use, Term) and use.index and str(use.index) != "t":
        raise Error("a query is about a state at all its steps", use.place, f"write `{Term(use.name)}`")
    return StateUse(use) if isinstance(use, Term) else use


class DefineState(Statement):
    """state S[t] = <A[t-1], L[t]>

    Names what a policy may read at step t. `state S[1] = ...` overrides one step.

    Example:
        state S[t] = <A[t-1], L[t]>
        state S[1] = <>
    """

    state: StateUse


@rule
def state(use: StateUse) -> DefineState:
    return DefineState(here(), use)


class Include(Statement):
    """include "base.cg"

    Runs another script here. The path is relative to this script.

    Example:
        A[t] -> B[t+1]
        save "base.cg"
        reset
        include "base.cg"
        show graph
    """

    path: str


@rule
def include(path: Token) -> Include:
    return Include(here(), unquoted(path))


class Reset(Statement):
    """reset

    Forgets the model and all that was declared.

    Example:
        reset
    """


@rule
def reset() -> Reset:
    return Reset(here())


def whole_variables(names: Terms) -> Terms:
    for name in names:
        if name.index and str(name.index) != "t":
            raise Error("this applies to a variable at all its steps", name.place, f"write `{Term(name.name)}`")
    return names
