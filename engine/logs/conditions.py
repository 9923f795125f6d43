"""The conditions of `split` and `from`, which read one row at a time."""

from collections.abc import Mapping
from functools import reduce
from typing import Final

import numpy as np

from ..arrays import Array
from ..expressions.compiling import evaluate
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Expression, Operation, terms_in

_UNKNOWN: Final = 0.5


class RowCondition:
    """Blanks follow Kleene's three-valued logic, as in SQL: a condition that they leave open does not hold."""

    def __init__(self, option: str, expression: Expression, categories: Mapping[str, tuple[str, ...]]) -> None:
        self.option = option
        self.names = {term.name for term in terms_in(expression)}
        self._expression = expression
        self._vocabulary = Vocabulary(categories, [expression])
        self._open_rows = 0

    def holds(self, cells: Mapping[str, Array], rows: int) -> Array:
        truth = self._truth(self._expression, cells, rows)
        self._open_rows += int(np.count_nonzero(truth == _UNKNOWN))
        return np.asarray(truth == 1)

    def notes(self) -> list[str]:
        note = f"`{self.option}` is taken not to hold where a blank leaves it open: in {self._open_rows:,} of the rows"
        return [note] if self._open_rows else []

    def _truth(self, expression: Expression, cells: Mapping[str, Array], rows: int) -> Array:
        match expression:
            case Operation("and" | "or" as word, operands):
                truths = (self._truth(operand, cells, rows) for operand in operands)
                return reduce(np.minimum if word == "and" else np.maximum, truths)
            case Operation("not", (operand,)):
                return 1 - self._truth(operand, cells, rows)
        terms = terms_in(expression)
        known = np.ones(rows, bool)
        for term in terms:
            known &= ~np.isnan(cells[term.name])
        truth = np.full(rows, _UNKNOWN)
        truth[known] = (
            evaluate(
                expression,
                {term: self._coded(term.name, cells[term.name][known]) for term in terms},
                self._vocabulary,
                f"`{self.option}`",
            )
            != 0
        )
        return truth

    def _coded(self, name: str, cells: Array) -> Array:
        return self._vocabulary.from_logs(name, cells.astype(int)) if name in self._vocabulary.categories else cells
