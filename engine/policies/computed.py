"""The defined variables that a policy reads, computed from the raw columns by the evaluator that reads the logs."""

from collections.abc import Callable, Collection, Mapping

import numpy as np

from ..arrays import Array
from ..expressions.derivation import Derivation, Grid, draw_free
from ..model.definitions import definitions_in
from ..model.template import Template
from ..model.terms import Term
from .columns import Column


class Computer:
    def __init__(self, template: Template, horizon: int, categories: Mapping[str, tuple[str, ...]]) -> None:
        self.template = template
        self._horizon = horizon
        self._categories = categories
        self._functions = draw_free(template).keys()
        self._definitions = definitions_in(template.model).keys()
        self.derivation = self._derivation((), {})
        """That of a frame with no defined column."""

    def can_compute(self, term: Term) -> bool:
        return term.name in self._functions

    def completed(
        self, raw: Mapping[str, Column], names: Collection[str], shape: tuple[int, int], first: int
    ) -> Callable[[str], Column]:
        """Each variable's cells by step and episode, from step `first` on. `raw` has those that are known."""
        words = {name: tuple(column.words) for name, column in raw.items() if column.words}
        derivation = self._derivation(raw, words)
        derivation.require_knowable(names)
        vocabulary = derivation.vocabulary
        grid = Grid({}, *shape, self._horizon, first)
        for name in derivation.given.intersection(derivation.sources(names)):
            height = shape[0] if self.template.is_indexed(self.template.numbers[name]) else 1
            grid.columns[name] = cells = np.full((height, shape[1]), np.nan)
            if column := raw.get(name):
                codes = np.array(list(map(vocabulary.code, column.words)))[column.values] if column.words else None
                np.copyto(cells, column.values if codes is None else codes, where=~column.is_blank)
        derivation.fill(grid, names)

        def column_of(name: str) -> Column:
            cells: Array = np.nan_to_num(grid.columns[name])
            if name in vocabulary.categories:
                return Column(np.maximum(cells.astype(int) - 1, 0), cells == 0, vocabulary.words)
            return Column(cells, np.isnan(grid.columns[name]))

        return column_of

    def _derivation(self, present: Collection[str], words: Mapping[str, tuple[str, ...]]) -> Derivation:
        given = {name for name in self.template.names if name in present or name not in self._functions}
        categories = {name: own for name, own in self._categories.items() if name in given} | dict(words)
        return Derivation(self.template, given, categories, checked=self._definitions)


def stacked(columns: Mapping[int, Column], shape: tuple[int, int]) -> Column:
    """Columns that each hold one row of a grid, as that grid. The other rows are blank."""
    words = sorted({word for column in columns.values() for word in column.words or ()})
    values, is_blank = np.zeros(shape, int if words else float), np.ones(shape, bool)
    for row, column in columns.items():
        values[row] = np.searchsorted(words, column.words)[column.values] if column.words else column.values
        is_blank[row] = column.is_blank | bool(words and not column.words)
    return Column(values, is_blank, words or None)
