"""Defined variables, and the summaries in them, as ordinary mechanisms with no draw.

A window is written out term by term. A summary of the whole past becomes a recursion on its own last value, which is
the only form in which it can be a state:

    sum(x[1..t])    s[t] = s[t-1] + x[t]
    mean(x[1..t])   s[t] = ((t - 1) s[t-1] + x[t]) / t
    max(x[1..t])    s[t] = max(s[t-1], x[t])
    ewma(x[t], r)   s[t] = r x[t] + (1 - r) s[t-1]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from ..errors import Error
from .expressions import (
    Expression,
    Number,
    Operation,
    Time,
    is_range,
    is_summary,
    leaves,
    literal,
    negated,
    operations,
    substitute,
    terms_in,
    total,
)
from .model import Mechanism
from .terms import Index, Step, Term

MAX_WINDOW: Final = 1_000

_ZERO: Final = Number(0)


@dataclass(frozen=True)
class Definition(Mechanism):
    """`define target = written`. Its `expression` says the same with no summary."""

    written: Expression


def definition(target: Term, written: Expression, is_running: bool) -> Definition:
    """The only summary of the whole past that `written` may hold is its `own_recursion`."""
    own = own_recursion(target, written)

    def lowered(part: Expression) -> Expression:
        return with_summaries(part, lambda summary: summary if is_recursive(summary) else _window(summary, is_running))

    if own is None:
        return Definition(target, lowered(written), written)
    summary, factor, start = (lowered(part) for part in own)
    assert isinstance(summary, Operation)
    return Definition(target, _recursion(target.shifted(-1), summary, factor, start, is_running), written)


def with_summaries(expression: Expression, change: Callable[[Operation], Expression]) -> Expression:
    """The expression with each summary changed, innermost first."""
    if not isinstance(expression, Operation):
        return expression
    rebuilt = replace(expression, operands=tuple(with_summaries(operand, change) for operand in expression.operands))
    return change(rebuilt) if is_summary(rebuilt) else rebuilt


def span_of(summary: Operation) -> Index | None:
    """The steps of its first range. Any others are as long. `ewma` has none."""
    return None if summary.operator == "ewma" else _ranges(summary.operands[0])[0].index


def is_recursive(summary: Operation) -> bool:
    span = span_of(summary)
    return span is None or span.first.anchor != span.last.anchor


def is_moving_window(rule: Mechanism) -> bool:
    spans = (span_of(part) for part in summaries_in(rule.written)) if isinstance(rule, Definition) else ()
    return any(span and span.first.anchor == "t" for span in spans)


def summaries_in(expression: Expression) -> list[Operation]:
    return list(filter(is_summary, operations(expression)))


def own_recursion(target: Term, written: Expression) -> tuple[Operation, Expression, Expression] | None:
    """A summary s, with a and b such that the variable is a s + b, if it can carry that recursion itself.

    So what is left of a budget, `10 - sum(A[1..t-1])`, is a state as much as what was spent.
    """
    found = [summary for summary in summaries_in(written) if is_recursive(summary)]
    if not (target.moves and found) or any(term.index and term.index.mentions("T") for term in terms_in(found[0])):
        return None
    if written == found[0]:
        return found[0], Number(1), _ZERO
    line = as_line(written, found[0]) if found[0].operator == "sum" else None
    return (found[0], *line) if line and all(map(is_steady, line)) else None


def as_line(expression: Expression, x: Expression) -> tuple[Expression, Expression] | None:
    """The a and b of `a * x + b`, if it can be written so."""

    def holds_x(part: Expression) -> bool:
        return part == x or (isinstance(part, Operation) and any(map(holds_x, part.operands)))

    match expression:
        case _ if expression == x:
            return Number(1), _ZERO
        case _ if not holds_x(expression):
            return _ZERO, expression
        case Operation("+" | "-" as sign, operands):
            lines = [line for operand in operands if (line := as_line(operand, x))]
            slope, intercept = (_sum([line[n] for line in lines]) for n in (0, 1))
            if len(lines) == len(operands):
                return (slope, intercept) if sign == "+" else (negated(slope), _product(literal(-1), intercept))
        case Operation("*", operands) if sum(map(holds_x, operands)) == 1:
            others = [operand for operand in operands if not holds_x(operand)]
            if line := as_line(next(filter(holds_x, operands)), x):
                return _product(line[0], *others), _product(line[1], *others)
    return None


def is_steady(expression: Expression) -> bool:
    """Whether it has one value at all steps."""
    return not any(leaf == Time() or (isinstance(leaf, Term) and leaf.moves) for leaf in leaves(expression))


def _window(summary: Operation, is_running: bool) -> Expression:
    """Steps before a fresh start are left out, and a summary of none is 0."""
    (body,), span = summary.operands, span_of(summary)
    assert span
    length = span.last.offset - span.first.offset + 1
    if length > MAX_WINDOW:
        fix = "summarise the whole past, as in `X[1..t]`, or let it fade with `ewma`"
        raise Error(f"a window may hold at most {MAX_WINDOW:,} steps", summary.place, fix)
    values = [_at(body, back) for back in range(length)]
    moving = [term.offsets()[1] for term in _ranges(body) if term.moves]
    wait = -min(moving) if moving and not is_running else None

    def once_there(back: int, value: Expression, otherwise: Expression) -> Expression:
        return value if wait is None else _after(wait + back, value, otherwise)

    if summary.operator in ("min", "max"):
        # One that is left out repeats the newest.
        present = (once_there(back, value, values[0]) for back, value in enumerate(values) if back)
        return once_there(0, Operation(summary.operator, (values[0], *present), summary.place), _ZERO)
    if not isinstance(body, Term):
        values = [once_there(back, value, _ZERO) for back, value in enumerate(values)]
    whole = _rounded(total(values))
    if summary.operator == "sum":
        return whole
    steps = range(length - 1)
    count = Number(length) if wait is None else total([Number(1), *(_is_after(wait + back + 1) for back in steps)])
    return _rounded(_ratio(whole, count))


def _recursion(last: Term, summary: Operation, factor: Expression, start: Expression, is_running: bool) -> Expression:
    body, *settings = summary.operands
    newest = _at(body, 0)
    if span := span_of(summary):
        if not is_steady(substitute(body, lambda leaf: _ZERO if is_range(leaf) else leaf)):
            message = "a summary of the whole past cannot also read the present step, since each step would redo it"
            raise Error(message, summary.place, "give each variable a range, as in `sum(X[1..t] * W[1..t])`")
        wait = span.first.offset - span.last.offset - 1
    else:
        wait = -max(offset for term in terms_in(body) for offset in term.offsets())
        start = settings[1] if settings[1:] else _ZERO
    # What lies before step 1 reads as 0, which is all the start that a plain sum needs.
    starts_by_itself = isinstance(body, Term) and start == _ZERO and (not span or span.first.offset == 1)

    def after(steps: int, value: Expression, otherwise: Expression) -> Expression:
        is_needless = is_running or (starts_by_itself and summary.operator in ("sum", "ewma"))
        return value if is_needless else _after(steps, value, otherwise)

    match summary.operator:
        case "sum":
            value: Expression = _rounded(total([after(1, last, start), _product(factor, newest)]))
        case "ewma":
            kept = total([Number(1), negated(settings[0])])
            value = total([_product(settings[0], newest), _product(kept, after(1, last, start))])
        case "mean":
            earlier = _rounded(_product(total([Time(), literal(-wait - 1)]), last))
            value = _rounded(_ratio(total([earlier, newest]), total([Time(), literal(-wait)])))
        case extreme:
            value = after(wait + 1, Operation(extreme, (last, newest), summary.place), newest)
    return after(wait, value, start)


def _ranges(body: Expression) -> list[Term]:
    return list(filter(is_range, terms_in(body)))


def _at(body: Expression, back: int) -> Expression:
    """With each range at one of its steps, counted back from the last."""

    def one_step(leaf: Expression) -> Expression:
        if not (isinstance(leaf, Term) and leaf.index and is_range(leaf)):
            return leaf
        step = Step(leaf.index.last.anchor, leaf.index.last.offset - back)
        return replace(leaf, index=Index(step, step))

    return substitute(body, one_step)


def _after(steps: int, value: Expression, otherwise: Expression) -> Expression:
    return Operation("if", (_is_after(steps), value, otherwise)) if steps > 0 else value


def _is_after(steps: int) -> Expression:
    return Operation(">", (Time(), literal(steps)))


def _rounded(expression: Expression) -> Expression:
    """So that 0.1 + 0.2 is 0.3, and a total does not depend on the order of its terms."""
    return Operation("decimal", (expression,))


def _ratio(above: Expression, below: Expression) -> Expression:
    return Operation("*", (above, Operation("/", (below,))))


def _sum(parts: Sequence[Expression]) -> Expression:
    return total([part for part in parts if part != _ZERO] or [_ZERO])


def _product(first: Expression, *others: Expression) -> Expression:
    if _ZERO in (first, *others):
        return _ZERO
    return Operation("*", (first, *others)) if first != Number(1) or others[1:] or _divides(others[0]) else others[0]


def _divides(factor: Expression) -> bool:
    return isinstance(factor, Operation) and factor.operator == "/"
