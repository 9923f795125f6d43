"""Comparisons on `t` alone, such as `t <= 6`. Between the steps where one flips, a rule is the same at every step."""

from contextlib import suppress
from dataclasses import replace
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import evaluate, inputs_of
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Expression, Number, Operation, Time

_MAX_FLIPS: Final = 2_000


class Clocks:
    def __init__(self, expression: Expression, last: int) -> None:
        self.expression = expression
        self._readings: dict[int, Array] = {}
        self._find(expression, np.arange(1, last + 1))

    def flips(self) -> set[int]:
        """The values of `t` at which some comparison differs from the step before."""
        changes = (np.flatnonzero(np.diff(reading)) + 2 for reading in self._readings.values())
        return {t for steps in changes for t in (1, *steps.tolist())}

    def reading(self, t: int) -> tuple[float, ...]:
        return tuple(reading[t - 1] for reading in self._readings.values() if t > 0)

    def settled(self, t: int) -> Expression:
        """The expression with these comparisons worked out, and without the branches that they rule out."""

        def settle(part: Expression) -> Expression:
            if id(part) in self._readings:
                return Number(int(self._readings[id(part)][t - 1]))
            if not isinstance(part, Operation):
                return part
            operands = tuple(map(settle, part.operands))
            if part.operator == "if" and isinstance(operands[0], Number):
                return operands[1 if operands[0].value else 2]
            return replace(part, operands=operands)

        return settle(self.expression) if self._readings and t > 0 else self.expression

    def _find(self, part: Expression, steps: Array) -> None:
        if isinstance(part, Operation):
            if part.operator in ("<", "<=", ">", ">=", "==", "!=") and inputs_of(part) == (Time(),):
                # One that draws, fails at some step or flips very often is left to be evaluated where it is reached.
                with suppress(Error):
                    reading = evaluate(part, {Time(): steps}, Vocabulary({}), "")
                    if np.count_nonzero(np.diff(reading)) <= _MAX_FLIPS:
                        self._readings[id(part)] = reading
                        return
            for operand in part.operands:
                self._find(operand, steps)
