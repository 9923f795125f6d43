"""`param`, mechanisms, `define`, `policy`, `stationary` and `start`."""

from typing import Final, Literal

from lark import Token

from ...engine.errors import Error
from ...engine.model import mechanisms
from ...engine.model.expressions import Expression, Number, Table, leaves, refuse_draws
from ...engine.model.model import Mechanism
from ...engine.model.terms import Term
from ..text.source import Span
from .base import Statement, here, rule, span_of
from .terms import Signed, Terms, single, unquoted

_ONE_STEP: Final = "a rule is for `t` or for one step"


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
    return mechanisms.mechanism(single(target, _ONE_STEP), expression)


class Define(Statement):
    """define V[t] = EXPRESSION

    A variable that is a function of others. It needs no column, a policy that reads it computes it, and the graph
    knows that it is fixed once they are given. `sum`, `mean`, `min` and `max` summarise a range of steps, and
    `ewma(x, rate)` is a mean that fades.

    Example:
        define dose[t] = sum(A[1..t-1])
        dose[t] -> A[t], Y[t]; A[t] -> Y[t]
        check S[t] = <dose[t]>
    """

    target: Term
    expression: Expression


@rule
def define(target: Term, expression: Expression) -> Define:
    refuse_draws(expression, "a definition")
    moved = mechanism(target, expression)
    return Define(here(), moved.target, moved.expression)


@rule
def table_row(*cells: Signed | Token) -> tuple[Span, tuple[int | float | str, ...]]:
    first = cells[0].span if isinstance(cells[0], Signed) else span_of(cells[0])
    return first, tuple(cell.value if isinstance(cell, Signed) else unquoted(cell) for cell in cells)


@rule
def table_rule(target: Term, keys: Terms, *rows: tuple[Span, tuple[int | float | str, ...]]) -> Mechanism:
    states = set()
    for place, row in rows:
        if len(row) != len(keys) + 1:
            raise Error(f"a row needs a value for each of {', '.join(map(str, keys))}, and then the action", place)
        if any(isinstance(cell, str) != isinstance(first, str) for cell, first in zip(row, rows[0][1], strict=True)):
            raise Error("a column holds either numbers or categories", place, "make this row like the first")
        if row[:-1] in states:
            raise Error("an earlier row has the same state", place, "delete one of them")
        states.add(row[:-1])
    operands = tuple(single(key, "a column is one vertex") for key in keys)
    table = Table("table", operands, target.place, tuple(row for _, row in rows))
    return mechanisms.mechanism(single(target, _ONE_STEP), table)


class DefinePolicy(Statement):
    """policy g: A1[t] ~ EXPRESSION, A2[t] ~ EXPRESSION

    Names a policy. `A[1] ~ ...` sets one step, and what is not set is left to `null`, the model's own behaviour.
    A rule may also list states and their actions: `table(L[t], A[t-1] | 0, 0: 1 | 0, 1: 0)`.

    Example:
        L[t] -> A[t]
        policy treat: A[t] ~ if(L[t] > 0, 1, 0)
    """

    name: Term
    rules: tuple[Mechanism, ...]


@rule
def policy(name: Term, *rules: Mechanism) -> DefinePolicy:
    return DefinePolicy(here(), policy_name(name), rules)


class Stationary(Statement):
    """stationary

    Says that the process and the logged behaviour are the same at every step, so that estimates may pool steps.

    Example:
        stationary
    """


@rule
def stationary() -> Stationary:
    return Stationary(here())


class DeclareStart(Statement):
    """start fresh, start running

    Says whether step 1 is the true start of the process, or follows a long past that nobody logged. In a running
    process no edge is dropped for reaching before step 1, and the first rows of the logs serve only as history.

    Example:
        A[t-1] -> A[t] -> Y[t]
        start running
    """

    start: Literal["fresh", "running"]


@rule
def declare_start(word: Token) -> DeclareStart:
    return DeclareStart(here(), "fresh" if word.type == "FRESH" else "running")


def policy_name(name: Term) -> Term:
    if name.name == mechanisms.NULL.name:
        raise Error("`null` is the model's own behaviour", name.place, "give this policy another name")
    return bare(name, "a policy")


def bare(name: Term, what: str) -> Term:
    if name.index:
        raise Error(f"the name of {what} takes no index", name.place, f"write `{Term(name.name)}`")
    return name
