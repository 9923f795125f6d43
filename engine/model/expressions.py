"""Arithmetic and random draws on variables, as rewards, mechanisms and policies are written."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Final

from ..errors import Error, Place, closest
from .terms import Term

MAX_DEPTH: Final = 50

DRAWS: Final = {
    "bernoulli": ("p",),
    "binomial": ("n", "p"),
    "poisson": ("mean",),
    "normal": ("mean", "sd"),
    "uniform": ("low", "high"),
    "choice": ("a", "..."),
    "mix": ("weight: a", "..."),
}
FUNCTIONS: Final = DRAWS | {
    "if": ("condition", "then", "otherwise"),
    "min": ("a", "b", "..."),
    "max": ("a", "b", "..."),
    "clip": ("x", "low", "high"),
    **dict.fromkeys(("abs", "exp", "log", "sqrt", "floor", "round", "logistic"), ("x",)),
    **dict.fromkeys(("sum", "mean"), ("x[first..last]",)),
    "ewma": ("x", "rate"),
}


@dataclass(frozen=True)
class Number:
    value: int | float


@dataclass(frozen=True)
class Category:
    text: str


@dataclass(frozen=True)
class Time:
    """A bare `t`."""


@dataclass(frozen=True)
class Operation:
    """An operator or a function with its operands.

    `+` and `*` take any number of operands, and `-` and `/` invert just one. `..` is a run of whole numbers inside
    `choice`, and `:` is a weight with its value inside `mix`.
    """

    operator: str
    operands: tuple["Expression", ...]
    place: Place | None = field(default=None, compare=False, repr=False)
    depth: int = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        depth = 1 + max((operand.depth for operand in self.operands if isinstance(operand, Operation)), default=0)
        if depth > MAX_DEPTH:
            raise Error(f"this expression is nested more than {MAX_DEPTH} deep", self.place, "flatten it")
        object.__setattr__(self, "depth", depth)


@dataclass(frozen=True)
class Table(Operation):
    """A policy's rule, state by state. A row holds a value for each operand, and then the action.

    With the operator `listed` in place of `table`, it says whether there is a row.
    """

    rows: tuple[tuple[int | float | str, ...], ...] = field(default=(), hash=False, repr=False)


@dataclass(frozen=True, kw_only=True)
class Function(Operation):
    """A policy's rule in Python. The operands are the variables that it reads, and then `t`."""

    call: Callable[[Any, int], Any]
    """From a dataframe and the number of the decision, to actions or to a frame of their chances."""
    titles: tuple[str, ...]
    """The names of that dataframe's columns."""
    action: str


@dataclass(frozen=True, kw_only=True)
class NamedValue(Operation):
    """A param's value, which a formula shows by its name. To all else it is 1 times the value."""

    name: str


Expression = Number | Category | Time | Term | Operation


def call(function: str, arguments: tuple[Expression, ...], place: Place | None = None) -> Operation:
    if function not in FUNCTIONS:
        guess = closest(function, FUNCTIONS)
        fix = f"did you mean `{guess}`?" if guess else f"the functions are {', '.join(FUNCTIONS)}"
        if arguments == (Time(),):
            fix = f"a time index takes square brackets: `{function}[t]`"
        raise Error(f"there is no function `{function}`", place, fix)
    if is_summary(summary := Operation(function, arguments, place)):
        _check_summary(summary)
        return summary
    parameters = FUNCTIONS[function]
    if len(arguments) < len(parameters) - 1 if "..." in parameters else len(arguments) != len(parameters):
        raise Error(
            f"`{function}` cannot take {len(arguments)} argument{'s' * (len(arguments) != 1)}",
            place,
            f"write `{function}({', '.join(parameters)})`",
        )
    for argument in arguments:
        form = argument.operator if isinstance(argument, Operation) else None
        if (form == ":") != (function == "mix") or (form == ".." and function != "choice"):
            raise Error(
                f"`{function}` cannot take this argument", place, f"write `{function}({', '.join(parameters)})`"
            )
    return Operation(function, arguments, place)


def is_range(leaf: Expression) -> bool:
    return isinstance(leaf, Term) and leaf.index is not None and leaf.index.first != leaf.index.last


def is_summary(operation: Operation) -> bool:
    """Whether it reads many steps. `min` and `max` do if they have one argument, which then holds a range."""
    is_extreme = operation.operator in ("min", "max") and len(operation.operands) == 1
    return operation.operator in ("sum", "mean", "ewma") or (is_extreme and bool(loose_ranges(operation.operands[0])))


def loose_ranges(expression: Expression) -> list[Term]:
    """Those that no summary runs over."""
    if not isinstance(expression, Operation):
        return [term for term in terms_in(expression) if is_range(term)]
    takes_them = expression.operator != "ewma" and is_summary(expression)
    return [] if takes_them else [term for operand in expression.operands for term in loose_ranges(operand)]


def _check_summary(summary: Operation) -> None:
    name, operands, place = summary.operator, summary.operands, summary.place
    refuse_draws(summary, f"`{name}`")
    is_plain = not any(isinstance(part, Operation) and part.operator in ("..", ":") for part in operands)
    if natural := next((term for term in terms_in(summary) if term.is_natural), None):
        raise Error(f"`{name}` cannot read a natural value", natural.place, "write out its steps one by one")
    if name == "ewma":
        if not (is_plain and len(operands) in (2, 3) and any(term.moves for term in terms_in(operands[0]))):
            fix = "write, say, `ewma(A[t-1], 0.3)`; a third argument is the value that it starts from"
            raise Error("`ewma` takes a variable at one step, and a rate", place, fix)
        match operands[1]:
            case Number(rate) if 0 < rate <= 1:
                pass
            case Number() | Operation("-", (Number(),)):
                raise Error(
                    "the rate of `ewma` must be above 0, and at most 1", place, "it is the newest value's share"
                )
        return
    spans = [term.index for term in loose_ranges(operands[0]) if term.index]
    if not (is_plain and len(operands) == 1 and spans):
        raise Error(f"`{name}` takes one argument, with a range of steps", place, f"write, say, `{name}(X[t-6..t])`")
    shapes = {(first.anchor, last.anchor, last.offset - first.offset) for first, last in spans}
    if len(shapes) > 1:
        raise Error(f"the ranges in this `{name}` differ in length", place, "they are paired step by step")
    if spans[0].first.anchor not in ("", spans[0].last.anchor):
        raise Error(f"a summary cannot run from {spans[0].first} to {spans[0].last}", place, "end its range at `t`")


def refuse_draws(expression: Expression, role: str) -> None:
    if isinstance(expression, Operation):
        if expression.operator in DRAWS:
            raise Error(f"{role} cannot make a random draw", expression.place, "draw it in a variable of its own")
        for operand in expression.operands:
            refuse_draws(operand, role)


def substitute(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    """The expression with each leaf changed."""
    if isinstance(expression, Operation):
        return replace(expression, operands=tuple(substitute(o, change) for o in expression.operands))
    return change(expression)


def leaves(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Operation):
        for operand in expression.operands:
            yield from leaves(operand)
    else:
        yield expression


def operations(expression: Expression) -> Iterator[Operation]:
    if isinstance(expression, Operation):
        yield expression
        for operand in expression.operands:
            yield from operations(operand)


def terms_in(expression: Expression) -> list[Term]:
    return [leaf for leaf in leaves(expression) if isinstance(leaf, Term)]


def summands(expression: Expression) -> list[Expression]:
    """The additive terms, each with its sign."""
    match expression:
        case Operation("+", operands):
            return [summand for operand in operands for summand in summands(operand)]
        case Operation("-", (operand,)):
            return [Operation("-", (summand,), expression.place) for summand in summands(operand)]
    return [expression]


def total(parts: Sequence[Expression]) -> Expression:
    return parts[0] if len(parts) == 1 else Operation("+", tuple(parts))


def negated(expression: Expression) -> Operation:
    return Operation("-", (expression,))


def literal(value: int | float | str) -> Expression:
    if isinstance(value, str):
        return Category(value)
    return negated(Number(-value)) if value < 0 else Number(value)
