"""The marks of loss: variables that have one value for as long as an episode is in view.

A loss is an action that every policy sets to that value, so in a world where nobody is lost a mark has no effects.
What else `censored` reads, as in `L[t] > 3`, cannot be set, and goes on as its mechanism says.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any, Final, NamedTuple

from .endings import Ending, options
from .expressions import Category, Expression, Number, Operation, Time, literal, substitute, terms_in
from .mechanisms import with_params
from .model import Model
from .template import Template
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
_ARITHMETIC: Final[dict[str, Callable[[Any], Value]]] = {"+": sum, "*": prod, "-": lambda operands: -operands[0]}
_MOST_VALUES: Final = 1_000


class _Test(NamedTuple):
    """An episode is lost where a variable compares so with a constant."""

    term: Term
    sign: str
    value: Value


def marks(template: Template, endings: Iterable[Ending]) -> dict[str, Expression | None]:
    """Each mark's name, with its value in view. None if it has no mechanism, and only the logs can tell."""
    model = template.model
    tests: dict[str, list[_Test]] = defaultdict(list)
    for ending in endings:
        if ending.kind == "censored" and ending.condition:
            for test in filter(None, map(_test, options(with_params(ending.condition, model.params)))):
                tests[test.term.name].append(test)
    found: dict[str, Expression | None] = {}
    for name, own in tests.items():
        if template.declared(own[0].term) in template.actions or not _is_always_tested(template, own):
            continue
        # With nothing else to go on, the variable in `C[t] == 1` is a flag.
        flag = _in_view({0, 1}, own)
        guess: set[Value] = flag if len(flag) == 1 else set()
        values = {test.value for test in own if test.sign == "!="} or _values_of(name, model, {name: guess})
        if values and len(in_view := _in_view(values, own)) == 1:
            found[name] = literal(*in_view)
        elif all(test.sign == "==" for test in own) and all(rule.target.name != name for rule in model.mechanisms):
            found[name] = literal(*guess) if guess else None
    return found


def losing_nobody(template: Template, endings: Iterable[Ending]) -> Model:
    """The model with each mark set to its value in view. Its graph stays as it was drawn."""
    model, values = template.model, marks(template, endings)
    rules = (replace(rule, expression=values.get(rule.target.name) or rule.expression) for rule in model.mechanisms)
    return replace(model, mechanisms=tuple(rules))


def read_in_view(expression: Expression, marks: Mapping[str, Expression | None], is_running: bool) -> Expression:
    """The expression with each mark at its value in view. Before a fresh start there is none to set."""

    def in_view(leaf: Expression) -> Expression:
        if not (isinstance(leaf, Term) and (value := marks.get(leaf.name))):
            return leaf
        if is_running or value == Number(0) or not leaf.moves or leaf.offsets()[0] >= 0:
            return value
        return Operation("if", (Operation(">", (Time(), Number(-leaf.offsets()[0]))), value, leaf))

    return substitute(expression, in_view) if marks else expression


def _test(option: Expression) -> _Test | None:
    match option:
        case Term():
            return _Test(option, "!=", 0)
        case Operation("not", (Term() as term,)):
            return _Test(term, "==", 0)
        case Operation(sign, (Term() as term, other)) if sign in _COMPARISONS:
            return None if (value := _constant(other)) is None else _Test(term, sign, value)
        case Operation(sign, (other, Term() as term)) if sign in _COMPARISONS and not terms_in(other):
            return _test(Operation(_MIRRORED.get(sign, sign), (term, other)))
    return None


def _is_always_tested(template: Template, tests: list[_Test]) -> bool:
    """Whether each test is made at every step where the variable exists."""
    steps: dict[tuple[str, Value], set[object]] = defaultdict(set)
    for term, sign, value in tests:
        steps[sign, value].add(None if term.moves else term.index)
    written = template.numbered.get(template.numbers[tests[0].term.name])
    return all(None in own or own == written for own in steps.values())


def _in_view(values: Iterable[Value], tests: list[_Test]) -> set[Value]:
    return {value for value in values if not any(_holds(value, test.sign, test.value) for test in tests)}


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


def _values_of(name: str, model: Model, assumed: Mapping[str, set[Value] | None]) -> set[Value] | None:
    """All that a variable's mechanisms can give, if it has any and they can be listed. Some variables are `assumed`."""

    def values(expression: Expression) -> set[Value] | None:
        match expression:
            case _ if (constant := _constant(expression)) is not None:
                return {constant}
            case Term(other) if other in assumed:
                return assumed[other]
            case Term(other):
                own = _values_of(other, model, {**assumed, other: None})
                return own and own | {0}  # As it reads before step 1.
            case Operation(sign) if sign in (*_COMPARISONS, "bernoulli", "and", "or", "not"):
                return {0, 1}
            case Operation("if" | ":", (_, *branches)) | Operation("choice" | "mix" | "max" | "min", (*branches,)):
                return any_of(branches)
            case Operation("..", (Number(int(first)), Number(int(last)))) if last - first < _MOST_VALUES:
                return set(range(first, last + 1))
            case Operation(sign, operands) if sign in _ARITHMETIC:
                listed = [[x for x in values(operand) or () if not isinstance(x, str)] for operand in operands]
                if 0 < prod(map(len, listed)) <= _MOST_VALUES:
                    return set(map(_ARITHMETIC[sign], product(*listed)))
        return None

    def any_of(expressions: Iterable[Expression]) -> set[Value] | None:
        listed = list(map(values, expressions))
        return None if None in listed else set[Value]().union(*filter(None, listed))

    rules = (rule for rule in model.mechanisms if rule.target.name == name)
    return any_of(with_params(rule.expression, model.params) for rule in rules) or None
