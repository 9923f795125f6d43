"""Builds a model from Python, with no text. Each method is the statement of the same name."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import isfinite
from typing import Any, Final, Literal

from ..engine.errors import Error
from ..engine.model.expressions import Expression, Number, Operation
from ..engine.model.terms import Anchor, Index, Step, Term
from ..engine.walks.graph import Arrow
from .formats.sketch import Sketch
from .results.checks import StateCheck
from .results.formulas import Identification
from .session import Session
from .source import Source, Span
from .syntax import Statement, checks, declarations, formulas
from .syntax.terms import MAX_HORIZON, MAX_STEP, Signed, Terms, single
from .workspace import execute


@dataclass(frozen=True)
class Time:
    """`t`, `T`, or a whole number of steps from one of them."""

    anchor: Anchor
    offset: int = 0

    def __add__(self, steps: int) -> "Time":
        return Time(self.anchor, self.offset + steps)

    def __sub__(self, steps: int) -> "Time":
        return self + -steps


t: Final = Time("t")
T: Final = Time("T")


@dataclass(frozen=True)
class Quantity:
    """Arithmetic on variables, for a reward."""

    expression: Expression

    def __add__(self, other: "Quantity | float") -> "Quantity":
        return _joined("+", self, other)

    def __mul__(self, other: "Quantity | float") -> "Quantity":
        return _joined("*", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Quantity":
        return Quantity(Operation("-", (self.expression,)))

    def __sub__(self, other: "Quantity | float") -> "Quantity":
        return self + Quantity(Operation("-", (_expression(other),)))

    def __rsub__(self, other: float) -> "Quantity":
        return -self + other

    def __truediv__(self, other: "Quantity | float") -> "Quantity":
        return self * Quantity(Operation("/", (_expression(other),)))

    def __rtruediv__(self, other: float) -> "Quantity":
        return Quantity(_expression(other)) / self

    def __rpow__(self, other: float) -> "Quantity":
        return Quantity(_expression(other)) ** self

    def __pow__(self, other: "Quantity | float") -> "Quantity":
        return Quantity(Operation("^", (self.expression, _expression(other))))


class Variable(Quantity):
    """Any text is a name. `L[t - 1]` is one step, and `L[1:t]` is `L[1..t]`, with both ends."""

    def __init__(self, name: str) -> None:
        super().__init__(Term(Sketch().vertex(name), exact=True))

    def __getitem__(self, steps: "Time | int | slice") -> Quantity:
        if isinstance(steps, slice) and steps.step is not None:
            raise Error("a range of steps takes no stride")
        index = Index(*map(_step, (steps.start, steps.stop) if isinstance(steps, slice) else (steps, steps)))
        if index.first.anchor == index.last.anchor and index.first > index.last:
            raise Error(f"the range {index} runs backwards")
        return Quantity(Term(_terms(self)[0].name, index, exact=True))


Members = Quantity | str | Iterable[Quantity | str]
"""One or several variables. A string is the name of an unindexed one, and is never parsed."""


class Model:
    """Declarations return the model, so they chain. `session` holds it, and runs any other statement on it."""

    def __init__(self, session: Session | None = None) -> None:
        self.session = session or Session()

    def edge(self, causes: Members, effects: Members) -> "Model":
        return self._edges(causes, "->", effects)

    def confound(self, one: Members, other: Members) -> "Model":
        return self._edges(one, "<->", other)

    def action(self, *variables: Variable | str) -> "Model":
        return self._declare(declarations.Actions(_span("action"), _whole(variables)))

    def latent(self, *variables: Variable | str) -> "Model":
        return self._declare(declarations.Latents(_span("latent"), _whole(variables)))

    def reward(self, expression: Quantity | str) -> "Model":
        return self._declare(declarations.Reward(_span("reward"), _expression(expression)))

    def discount(self, factor: float) -> "Model":
        if not 0 <= factor <= 1:
            raise Error("a discount must lie between 0 and 1")
        return self._declare(declarations.Discount(_span("discount"), 1 if factor == 1 else float(factor)))

    def horizon(self, steps: int | None) -> "Model":
        """None is `horizon any`."""
        span = _span(f"horizon {steps}")
        whole = None if steps is None else Signed(steps, span).whole("a horizon", MAX_HORIZON)
        return self._declare(declarations.Horizon(span, whole))

    def check(self, state: Members, *, sharp: bool = False) -> StateCheck:
        """The state is also defined in the session, as `S`."""
        result: StateCheck = self._run(checks.CheckState(_span("check S"), None, sharp, None, _state(state)))
        return result

    def identify(
        self, state: Members, *, form: Literal["sum", "bellman", "recursion", "weights"] = "sum"
    ) -> Identification:
        if form not in ("sum", "bellman", "recursion", "weights"):
            raise Error(f"there is no form {form!r}", help='write "sum", "bellman", "recursion" or "weights"')
        result: Identification = self._run(formulas.Identify(_span("identify S"), _state(state), form))
        return result

    def effect(self, outcomes: Members, *, do: Members, given: Members = ()) -> Identification:
        """`identify P(outcomes | do(...), given)`."""
        effect = formulas.Effect(_terms(outcomes), _terms(do), _terms(given))
        if not effect.outcomes:
            raise Error("an effect needs an outcome")
        result: Identification = self._run(formulas.Identify(_span(f"identify {effect}"), effect))
        return result

    def _edges(self, left: Members, arrow: Arrow, right: Members) -> "Model":
        groups = _terms(left), _terms(right)
        text = f" {arrow} ".join(", ".join(map(str, group)) for group in groups)
        return self._declare(declarations.Edges(_span(text), groups, (arrow,)))

    def _declare(self, statement: Statement) -> "Model":
        self._run(statement)
        return self

    def _run(self, statement: Statement) -> Any:
        workspace = self.session.workspace
        with workspace.transaction():
            result = execute(statement, workspace)
            workspace.settle()
        return result


def _span(statement: str) -> Span:
    """Results and errors show a call as the statement that it stands for."""
    return Span(Source(statement, "<python>"), 0, len(statement))


def _step(step: object) -> Step:
    time = step if isinstance(step, Time) else Time("", step) if isinstance(step, int) else None
    lowest, highest = (-MAX_STEP if time and time.anchor else 1), (1 if time and time.anchor == "T" else MAX_STEP)
    if time is None or not isinstance(time.offset, int) or not lowest <= time.offset <= highest:
        raise Error(f"{step!r} is not a step", help=f"steps run from 1 to T+1, with numbers up to {MAX_STEP:,}")
    return Step(time.anchor, time.offset)


def _terms(members: Members) -> Terms:
    terms = []
    for member in members if isinstance(members, Iterable) and not isinstance(members, str) else [members]:
        term = Variable(member).expression if isinstance(member, str) else getattr(member, "expression", None)
        if not isinstance(term, Term):
            raise Error(f"{member!r} is not a variable", help="pass a name, a `Variable`, or one at some steps")
        terms.append(term)
    return tuple(terms)


def _whole(variables: Members) -> Terms:
    if stepped := [term for term in _terms(variables) if term.index and str(term.index) != "t"]:
        raise Error(f"this applies to a variable at all its steps, not to `{stepped[0]}`")
    return _terms(variables)


def _state(members: Members) -> declarations.StateUse:
    return declarations.StateUse(Term.at("S", "t"), _terms(members))


def _expression(value: Quantity | str | float) -> Expression:
    if isinstance(value, int | float):
        if not isfinite(value):
            raise Error(f"{value} is not a finite number")
        number = Number(abs(value) if isinstance(value, int) else abs(float(value)))
        return Operation("-", (number,)) if value < 0 else number
    expression = value.expression if isinstance(value, Quantity) else _terms([value])[0]
    return single(expression, "a reward reads single steps") if isinstance(expression, Term) else expression


def _joined(operator: str, left: Quantity, right: Quantity | float) -> Quantity:
    """A long sum stays one node."""
    first = _expression(left)
    operands = first.operands if isinstance(first, Operation) and first.operator == operator else (first,)
    return Quantity(Operation(operator, (*operands, _expression(right))))
