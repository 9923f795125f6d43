"""Variables, steps and expressions, as Python writes them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Integral, Real
from typing import Any, Final

from ...engine.errors import Error
from ...engine.model import expressions
from ...engine.model.expressions import Expression, Operation
from ...engine.model.terms import Anchor, Index, Step, Term
from ..formats.sketch import Sketch
from ..syntax.formulas import Effect
from ..syntax.terms import MAX_STEP, Terms
from ..text.spelling import expression_text


@dataclass(frozen=True)
class Quantity:
    """An expression. `& | ~` are `and or not`, and `eq` and `ne` are `==` and `!=`. A string in it is a category."""

    expression: Expression

    def __add__(self, other: "Operand") -> "Quantity":
        return _joined("+", self, other)

    def __mul__(self, other: "Operand") -> "Quantity":
        return _joined("*", self, other)

    def __radd__(self, other: float) -> "Quantity":
        return _joined("+", other, self)

    def __rmul__(self, other: float) -> "Quantity":
        return _joined("*", other, self)

    def __neg__(self) -> "Quantity":
        return _applied("-", self)

    def __sub__(self, other: "Operand") -> "Quantity":
        return _joined("+", self, _applied("-", other))

    def __rsub__(self, other: float) -> "Quantity":
        return other + -self

    def __truediv__(self, other: "Operand") -> "Quantity":
        return self * _applied("/", other)

    def __rtruediv__(self, other: float) -> "Quantity":
        return Quantity(expression_of(other)) / self

    def __pow__(self, other: "Operand") -> "Quantity":
        return _applied("^", self, other)

    def __rpow__(self, other: float) -> "Quantity":
        return _applied("^", other, self)

    def __lt__(self, other: "Operand") -> "Quantity":
        return _applied("<", self, other)

    def __le__(self, other: "Operand") -> "Quantity":
        return _applied("<=", self, other)

    def __gt__(self, other: "Operand") -> "Quantity":
        return _applied(">", self, other)

    def __ge__(self, other: "Operand") -> "Quantity":
        return _applied(">=", self, other)

    def eq(self, other: "Operand") -> "Quantity":
        return _applied("==", self, other)

    def ne(self, other: "Operand") -> "Quantity":
        return _applied("!=", self, other)

    def __and__(self, other: "Operand") -> "Quantity":
        return _joined("and", self, other)

    def __or__(self, other: "Operand") -> "Quantity":
        return _joined("or", self, other)

    def __invert__(self) -> "Quantity":
        return _applied("not", self)

    def __bool__(self) -> bool:
        raise Error(f"Python cannot tell whether `{self}` holds", help="write `&`, `|`, `~` and `func.if_(...)`")

    def __str__(self) -> str:
        return expression_text(self.expression)

    def _sympy_(self) -> Any:
        """How sympy reads it, as in `expr.subs(A[2], 1)`."""
        from ...engine.identification import nodes
        from ...engine.identification.formulas import arithmetic

        def variable(term: Term) -> Any:
            return nodes.at(term.name, term.index and Time(*term.index.first)._sympy_(), is_natural=term.is_natural)

        return arithmetic.to_sympy(expression_of(self), variable, nodes.t)


Operand = Quantity | float | str
Members = Quantity | str | Iterable[Quantity | str]
"""One or several variables. A string is the name of an unindexed one, and is never parsed."""


class Time(Quantity):
    """`t`, `T`, or a whole number of steps from one of them."""

    def __init__(self, anchor: Anchor, offset: int = 0) -> None:
        now = expressions.Time()
        super().__init__(Operation("+", (now, expressions.literal(offset))) if offset else now)
        self.step = Step(anchor, offset)

    def __add__(self, other: Operand) -> Quantity:
        if isinstance(other, Integral):
            return Time(self.step.anchor, self.step.offset + int(other))
        return super().__add__(other)

    def __radd__(self, other: float) -> Quantity:
        return self + other

    def __sub__(self, other: Operand) -> Quantity:
        return self + -int(other) if isinstance(other, Integral) else super().__sub__(other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Time) and self.step == other.step

    __hash__ = Quantity.__hash__

    def __str__(self) -> str:
        return str(self.step)

    def _sympy_(self) -> Any:
        from ...engine.identification import nodes

        return {"t": nodes.t, "T": nodes.T, "": 0}[self.step.anchor] + self.step.offset


t: Final = Time("t")
T: Final = Time("T")


class Variable(Quantity):
    """Any text is a name. `L[t - 1]` is one step, and `L[1:t]` is `L[1..t]`, with both ends."""

    def __init__(self, name: str) -> None:
        super().__init__(Term(Sketch().vertex(name), exact=True))

    def __getitem__(self, steps: Quantity | int | slice) -> Quantity:
        if isinstance(steps, slice) and steps.step is not None:
            raise Error("a range of steps takes no stride")
        index = Index(*map(step_of, (steps.start, steps.stop) if isinstance(steps, slice) else (steps, steps)))
        if index.first.anchor == index.last.anchor and index.first > index.last:
            raise Error(f"the range {index} runs backwards")
        return Quantity(Term(term_of(self).name, index, exact=True))


class _Functions:
    """`func.if_(L[t] > 0, 1, 0)`, `func.choice(range(3))`, `func.mix((0.2, 1), (0.8, L[t]))`, and so on."""

    def __getattr__(self, name: str) -> Callable[..., Quantity]:
        if name.startswith("_"):
            raise AttributeError(name)
        return lambda *arguments: Quantity(expressions.call(name.removesuffix("_"), tuple(map(_argument, arguments))))

    def natural(self, action: Quantity | str) -> Quantity:
        return Quantity(replace(term_of(action), is_natural=True))

    def table(self, keys: Members, rows: Mapping[tuple[float | str, ...], float | str]) -> Quantity:
        """A policy's rule: an action for each tuple of the keys' values."""
        cells = tuple((*state, action) for state, action in rows.items())
        return Quantity(expressions.Table("table", terms_of(keys), None, cells))


func: Final = _Functions()


def P(outcomes: Members, *, do: Members = (), given: Members = ()) -> Effect:  # noqa: N802
    """`P(outcomes | do(...), given)`."""
    return Effect(terms_of(outcomes), terms_of(do), terms_of(given))


def step_of(value: object) -> Step:
    step = value.step if isinstance(value, Time) else Step("", int(value)) if isinstance(value, Integral) else None
    lowest = -MAX_STEP if step and step.anchor else 1
    highest = 1 if step and step.anchor == "T" else MAX_STEP
    if step is None or not lowest <= step.offset <= highest:
        raise Error(f"{value} is not a step", help=f"steps run from 1 to T+1, with numbers up to {MAX_STEP:,}")
    return step


def term_of(member: object) -> Term:
    quantity = Variable(member) if isinstance(member, str) else member
    term = quantity.expression if isinstance(quantity, Quantity) else quantity
    if not isinstance(term, Term):
        raise Error(f"`{member}` is not a variable", help="pass a name, a `Variable`, or one at some steps")
    return term


def terms_of(members: object) -> Terms:
    several = members if isinstance(members, Iterable) and not isinstance(members, str) else [members]
    return tuple(map(term_of, several))


def expression_of(value: object) -> Expression:
    match value:
        case bool():
            raise Error(f"`{value}` is not an expression", help="compare with `.eq(...)` or `.ne(...)`, not `==`")
        case Time(step=Step("T", _)):
            raise Error("`T` may stand only in an index")
        case Quantity(expression):
            return expression
        case str():
            return expressions.literal(value)
        case Integral():
            return expressions.literal(int(value))
        case Real() if isfinite(value):
            return expressions.literal(float(value))
    raise Error(f"{value!r} is not a finite number, a category or an expression")


def _argument(value: object) -> Expression:
    match value:
        case range(start=start, stop=stop, step=1):
            return _applied("..", start, stop - 1).expression
        case (weight, outcome) if isinstance(value, tuple):
            return _applied(":", weight, outcome).expression
    return expression_of(value)


def _applied(operator: str, *operands: object) -> Quantity:
    return Quantity(Operation(operator, tuple(map(expression_of, operands))))


def _joined(operator: str, left: Operand, right: Operand) -> Quantity:
    """A long sum stays one node."""
    first = expression_of(left)
    operands = first.operands if isinstance(first, Operation) and first.operator == operator else (first,)
    return Quantity(Operation(operator, (*operands, expression_of(right))))
