"""Evaluates an expression on many rows at once. A branch is evaluated only on the rows that take it."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial, reduce
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array, positions
from ..errors import Error
from ..model.expressions import (
    Category,
    Expression,
    Function,
    Number,
    Operation,
    Table,
    Time,
    leaves,
    operations,
    refuse_draws,
)
from ..model.terms import Term
from .common_numbers import CommonNumbers, Random
from .draws import DRAWS, Law
from .functions import drawn_from, function_law
from .labels import with_codes
from .vocabulary import Vocabulary

strict: Final = partial(np.errstate, divide="raise", over="raise", invalid="raise", under="ignore")
"""Formulas run inside this, so that no NaN or infinity is ever made."""


@contextmanager
def finite_totals() -> Iterator[None]:
    try:
        with strict():
            yield
    except (FloatingPointError, OverflowError):
        raise Error("the total reward is too large to compute with", help="cap it, or use larger units") from None


def _test(compare: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *operands: compare(*operands).astype(float)


def decimal(x: Any) -> Any:
    """The number with few decimals that a rounding error has just missed, if there is one."""
    with np.errstate(all="ignore"):
        short = np.round(x, 9)
        return np.where(np.abs(short - x) <= 1e-14 * np.maximum(np.abs(x), 1), short, x)[()]


_FUNCTIONS: Final[dict[str, Callable[..., Any]]] = {
    "-": operator.neg,
    "^": operator.pow,
    "<": _test(operator.lt),
    "<=": _test(operator.le),
    ">": _test(operator.gt),
    ">=": _test(operator.ge),
    "==": _test(operator.eq),
    "!=": _test(operator.ne),
    "not": _test(np.logical_not),
    "clip": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "abs": abs,
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "floor": np.floor,
    "round": lambda x: np.floor(x + 0.5),
    "decimal": decimal,
    "allow": lambda holds: 0 / holds,  # 0, or a fault.
}
_FOLDS: Final[dict[str, Callable[..., Any]]] = {
    "+": operator.add,
    "*": operator.mul,
    "min": np.minimum,
    "max": np.maximum,
    "and": _test(np.logical_and),
    "or": _test(np.logical_or),
}
_INVERSES: Final = {("+", "-"): operator.sub, ("*", "/"): operator.truediv}
_FIXES: Final = {
    "label": "choose a code or a label that the logs show",
    "table": "give the action a mechanism",
    "allow": "let the policy choose another action there",
}
_CAN_FAIL: Final = frozenset({"/", "^", "exp", "log", "sqrt", "mix", "allow", *DRAWS})


class Frame(NamedTuple):
    """The rows to evaluate: for each input of a formula, an array of floats or one NumPy float."""

    columns: Sequence[Any]
    size: int
    random: Random | None = None

    def take(self, rows: Array) -> "Frame":
        random = self.random.take(rows) if isinstance(self.random, CommonNumbers) else self.random
        return Frame([column[rows] if column.ndim else column for column in self.columns], len(rows), random)

    def full(self, values: Any) -> Array:
        return values if values.ndim else np.full(self.size, values)


Compiled = Callable[[Frame], Any]


class CompiledExpression:
    """An expression, compiled. `label` names it in errors, as in "the reward". Call it inside `strict()`."""

    def __init__(self, expression: Expression, vocabulary: Vocabulary, label: str, is_text: bool = False) -> None:
        expression = with_codes(expression, vocabulary, is_text)
        vocabulary.check(expression, is_text, label)
        self.vocabulary = vocabulary
        self.label = label
        self.inputs = inputs_of(expression)
        self.expression = _lowered(expression)
        self._tables: dict[int, Array] = {}
        self._evaluate = self.compiled(self.expression)
        self._arguments = (expression, vocabulary, label, is_text)

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledExpression, self._arguments

    def __call__(self, frame: Frame) -> Array:
        return frame.full(self._evaluate(frame))

    def compiled(self, expression: Expression) -> Compiled:
        """An evaluator for a part of this formula."""
        if isinstance(expression, Number | Category):
            value = expression.value if isinstance(expression, Number) else expression.text
            constant = np.float64(self.vocabulary.code(value))
            return lambda _: constant
        if isinstance(expression, Term | Time):
            position = self.inputs.index(expression)
            return lambda frame: frame.columns[position]
        if isinstance(expression, Function):
            return lambda frame: drawn_from(self.called(expression, frame), frame.size, frame.random)
        if expression.operator in ("if", "mix"):
            return self._selection(expression)
        if expression.operator in _FOLDS:
            return self._fold(expression)
        operands = [self.compiled(operand) for operand in expression.operands]
        if expression.operator in DRAWS:
            return self._draw(expression, operands)
        function = self.function(expression)
        if expression.operator in ("-", "logistic"):
            (only,) = operands
            return lambda frame: function(only(frame))
        return lambda frame: self.apply(expression, function, frame, *[operand(frame) for operand in operands])

    def called(self, function: Function, frame: Frame) -> Law:
        columns = [frame.full(self.compiled(operand)(frame)) for operand in function.operands]
        return function_law(function, columns, self.vocabulary, self.label)

    def function(self, operation: Operation) -> Callable[..., Any]:
        if operation.operator == "logistic":
            from scipy.special import expit

            return expit
        return partial(self._look_up, operation) if isinstance(operation, Table) else _FUNCTIONS[operation.operator]

    def apply(self, operation: Operation, function: Callable[..., Any], frame: Frame, *operands: Any) -> Any:
        try:
            return function(*operands)
        except FloatingPointError:
            with np.errstate(all="ignore"):
                sound = np.isfinite(function(*operands))
            problem = "a division by zero" if function is operator.truediv and not np.all(operands[1]) else None
            if operation.operator == "allow":
                problem = "the action breaks `allow`"
            if operation.operator == "label":
                problem = "the action has no label for the code that is chosen"
            elif isinstance(operation, Table):
                problem = "the policy has no row for a state, and `null` cannot fill in"
            raise self._fault(operation, frame, operands, sound, problem or "{} has no finite value") from None

    def require_valid(self, draw: Operation, frame: Frame, arguments: Sequence[Any]) -> None:
        valid = DRAWS[draw.operator].is_valid(*arguments)
        if not (valid.all() if valid.ndim else valid):
            raise self._fault(draw, frame, arguments, valid, "{} needs " + DRAWS[draw.operator].demand)

    def shares(self, selection: Operation, frame: Frame, selectors: Sequence[Any]) -> list[Any]:
        """The chance of each branch."""
        if selection.operator == "if":
            return [selectors[0] != 0, selectors[0] == 0]
        total = sum(selectors)
        valid = (reduce(np.minimum, selectors) >= -1e-12) & (total > 0)
        if not valid.all():
            raise self._fault(selection, frame, selectors, valid, "{} needs weights of 0 or more, not all 0")
        return [np.maximum(weight, 0) / total for weight in selectors]

    def _fold(self, operation: Operation) -> Compiled:
        first = self.compiled(operation.operands[0])
        rest = [(function, self.compiled(operand)) for function, operand in fold_steps(operation)]

        def fold(frame: Frame) -> Any:
            result = first(frame)
            for function, operand in rest:
                value = operand(frame)
                try:
                    result = function(result, value)
                except FloatingPointError:
                    self.apply(operation, function, frame, result, value)  # Fails again, and says why.
            return result

        return fold

    def _draw(self, operation: Operation, operands: list[Compiled]) -> Compiled:
        sample = DRAWS[operation.operator].sample
        is_sure = _is_always_valid(operation)

        def draw(frame: Frame) -> Any:
            arguments = [operand(frame) for operand in operands]
            if not is_sure:
                self.require_valid(operation, frame, arguments)
            try:
                return sample(frame.random, frame.size, *arguments)
            except FloatingPointError:
                raise self._fault(operation, frame, arguments, False, "{} has no finite value") from None

        return draw

    def _selection(self, operation: Operation) -> Compiled:
        selectors, branches = ([self.compiled(part) for part in parts] for parts in selection_parts(operation))
        if operation.operator == "if" and not any(map(_can_fail, operation.operands[1:])):
            (condition,), (then, otherwise) = selectors, branches
            return lambda frame: np.asarray(np.where(condition(frame), then(frame), otherwise(frame)))[()]

        def select(frame: Frame) -> Any:
            shares = self.shares(operation, frame, [selector(frame) for selector in selectors])
            chosen = shares[1]
            if operation.operator == "mix":
                assert frame.random
                luck = frame.random.random(frame.size)
                chosen = np.zeros(frame.size, np.intp)
                edge = 0
                for share in shares[:-1]:
                    chosen += luck >= (edge := edge + share)
            elif not chosen.ndim:
                return branches[int(chosen)](frame)
            result = np.empty(frame.size)
            for number, branch in enumerate(branches):
                if len(rows := (chosen == number).nonzero()[0]):
                    result[rows] = branch(frame.take(rows))
            return result

        return select

    def _look_up(self, table: Table, *keys: Any) -> Any:
        if id(table.rows) not in self._tables:
            self._tables[id(table.rows)] = np.array([list(map(self.vocabulary.code, row)) for row in table.rows]).T
        *known, actions = self._tables[id(table.rows)]
        wanted = np.broadcast_arrays(*keys)
        rows = positions([key.ravel() for key in wanted], known, (wanted[0].size, len(actions)))
        found = (rows >= 0).astype(float).reshape(wanted[0].shape)
        # A missing row divides by zero, and is then reported like any other fault.
        return found[()] if table.operator == "listed" else actions[rows].reshape(found.shape) / found

    def _fault(self, operation: Operation, frame: Frame, operands: Sequence[Any], sound: Any, problem: str) -> Error:
        row = int(np.argmin(sound))

        def shown(column: Any, name: str = "") -> str:
            value = self.vocabulary.value(name, column[row] if column.ndim else column)
            return f"{value:.12g}" if isinstance(value, float) else repr(value)

        name = operation.operator
        arguments = list(map(shown, operands))
        call = f"`{name}({', '.join(arguments)})`" if name.isalpha() else f"`{f' {name} '.join(arguments)}`"
        inputs = [
            f"{leaf} = {shown(column, leaf.name)}" if isinstance(leaf, Term) else f"t = {shown(column)}"
            for leaf, column in zip(self.inputs, frame.columns, strict=True)
        ]
        return Error(
            f"in {self.label}, {problem.format(call)}" + f", when {', '.join(inputs)}" * bool(inputs),
            operation.place,
            _FIXES.get(operation.operator, "guard this case with `if` or `clip`"),
        )


def evaluate(expression: Expression, values: Mapping[Term | Time, Any], vocabulary: Vocabulary, label: str) -> Array:
    """A numeric expression with no draws, on arrays that broadcast together. Text is in the vocabulary's codes."""
    refuse_draws(expression, label)
    formula = CompiledExpression(expression, vocabulary, label)
    columns = [np.asarray(values[leaf], float) for leaf in formula.inputs]
    shape = np.broadcast_shapes(*(column.shape for column in columns))
    with strict():
        frame = Frame([np.broadcast_to(column, shape).ravel() for column in columns], int(np.prod(shape)))
        return formula(frame).reshape(shape)


def inputs_of(expression: Expression) -> tuple[Term | Time, ...]:
    return tuple(dict.fromkeys(leaf for leaf in leaves(expression) if isinstance(leaf, Term | Time)))


def is_fold(operation: Operation) -> bool:
    return operation.operator in _FOLDS


def fold_steps(operation: Operation) -> list[tuple[Callable[..., Any], Expression]]:
    """Each operand after the first, with the function that joins it to the result so far."""
    return [
        (inverse, operand.operands[0])
        if isinstance(operand, Operation) and (inverse := _INVERSES.get((operation.operator, operand.operator)))
        else (_FOLDS[operation.operator], operand)
        for operand in operation.operands[1:]
    ]


def selection_parts(selection: Operation) -> tuple[Sequence[Expression], Sequence[Expression]]:
    """What an `if` or a `mix` chooses by, and what it chooses among."""
    if selection.operator == "if":
        return selection.operands[:1], selection.operands[1:]
    weights, branches = zip(*(pair.operands for pair in selection.operands if isinstance(pair, Operation)), strict=True)
    return weights, branches


def _can_fail(expression: Expression) -> bool:
    return any(part.operator in _CAN_FAIL or isinstance(part, Table) for part in operations(expression))


def _is_always_valid(draw: Operation) -> bool:
    match draw:
        case Operation("normal", (_, Number(sd))):
            return sd >= 0
        case Operation("bernoulli", (Operation("logistic"),)):
            return True
    return False


def _lowered(expression: Expression) -> Expression:
    """With `choice` as `mix`, and with `if` for an `and` or `or` that guards its later operands."""
    if not isinstance(expression, Operation):
        return expression
    name = expression.operator
    operands = tuple(map(_lowered, expression.operands))
    place = expression.place
    if name == "choice":
        pairs = (Operation(":", (_count(operand), operand)) for operand in operands)
        return Operation("mix", tuple(pairs), place) if operands[1:] else operands[0]
    if name in ("and", "or") and any(map(_can_fail, operands[1:])):
        half = len(operands) // 2
        first, second = (
            _lowered(Operation(name, part, place)) if part[1:] else Operation("!=", (part[0], Number(0)))
            for part in (operands[:half], operands[half:])
        )
        return Operation("if", (first, second, Number(0)) if name == "and" else (first, Number(1), second), place)
    return replace(expression, operands=operands)


def _count(option: Expression) -> Expression:
    if not (isinstance(option, Operation) and option.operator == ".."):
        return Number(1)
    for end in option.operands:
        refuse_draws(end, "the end of a range")
    low, high = option.operands
    return Operation("max", (Operation("+", (high, Operation("-", (low,)), Number(1))), Number(1)))
