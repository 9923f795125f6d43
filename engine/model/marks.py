"""The marks of loss: variables that have one value for as long as an episode is in view.

A loss is an action that every policy sets to that value, so in a world where nobody is lost a mark has no effects.
What else `censored` reads, as in `L[t] > 3`, cannot be set, and goes on as its mechanism says.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, Final

from .endings import Ending, options
from .expressions import Category, Expression, Number, Operation, literal, terms_in
from .mechanisms import with_params
from .model import Model
from .terms import Term

Value = int | float | str

_COMPARISONS: Final[dict[str, Callable[[Any, Any], bool]]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MIRRORED: Final = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def marks(model: Model, endings: Iterable[Ending]) -> dict[str, Expression | None]:
    """Each mark's name, with its value in view. None if only the logs can tell what that is."""
    tests: dict[str, list[tuple[str, Value]]] = defaultdict(list)
    for ending in endings:
        if ending.kind == "censored" and ending.condition:
            for name, sign, value in filter(None, map(_test, options(with_params(ending.condition, model.params)))):
                tests[name].append((sign, value))
    found: dict[str, Expression | None] = {}
    for name, own in tests.items():
        values = {value for sign, value in own if sign == "!="} or _values_of(name, model)
        if values is None and any(sign != "==" for sign, _ in own):
            continue
        if values is None:
            # With nothing else to go on, the variable in `C[t] == 1` is a flag.
            unlisted = {0, 1} - {value for _, value in own}
            found[name] = Number(min(unlisted)) if len(unlisted) == 1 else None
        elif len(in_view := [value for value in values if not any(_holds(value, *test) for test in own)]) == 1:
            found[name] = literal(in_view[0])
    return found


def _test(option: Expression) -> tuple[str, str, Value] | None:
    """The option as a variable, a sign and a constant, if it can be put so."""
    match option:
        case Term(name):
            return name, "!=", 0
        case Operation("not", (Term(name),)):
            return name, "==", 0
        case Operation(sign, (Term(name), other)) if sign in _COMPARISONS and (value := _constant(other)) is not None:
            return name, sign, value
        case Operation(sign, (other, Term() as term)) if sign in _COMPARISONS and not terms_in(other):
            return _test(Operation(_MIRRORED.get(sign, sign), (term, other)))
    return None


def _holds(value: Value, sign: str, other: Value) -> bool:
    is_comparable = isinstance(value, str) == isinstance(other, str)
    return _COMPARISONS[sign](value, other) if is_comparable else sign == "!="


def _constant(expression: Expression) -> Value | None:
    match expression:
        case Number(value):
            return value
        case Category(text):
            return text
        case Operation("-", (Number(value),)):
            return -value
    return None


def _values_of(name: str, model: Model) -> set[Value] | None:
    """Those that a variable's mechanisms can give. None if it has none, or if they cannot be listed."""

    def values(expression: Expression) -> set[Value] | None:
        match expression:
            case _ if (constant := _constant(expression)) is not None:
                return {constant}
            case Term() if expression.name == name:
                return set()
            case Operation(sign) if sign in (*_COMPARISONS, "bernoulli", "and", "or", "not"):
                return {0, 1}
            case Operation("if" | ":", (_, *branches)) | Operation("choice" | "mix" | "max" | "min", (*branches,)):
                return any_of(branches)
            case Operation("..", (Number(int(first)), Number(int(last)))):
                return {first, min(first + 1, last), min(first + 2, last), last}  # Enough to show more than one.
        return None

    def any_of(expressions: Iterable[Expression]) -> set[Value] | None:
        listed = list(map(values, expressions))
        return None if None in listed else set[Value]().union(*filter(None, listed))

    rules = (rule for rule in model.mechanisms if rule.target.name == name)
    return any_of(with_params(rule.expression, model.params) for rule in rules) or None
