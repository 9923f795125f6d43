"""The numbers that stand for a variable in a test."""

from collections.abc import Collection, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import eye_array

from ..arrays import Array, ratio, spread
from ..model.terms import Term
from .factors import FEW_LEVELS, Grouping

_INDICATORS: Final = 3


class Columns(NamedTuple):
    """The features of some variables."""

    matrix: Array
    owners: Array
    """For each column, the place of its variable."""
    is_continuous: Array
    """For each column. If so, the size of its residual is a feature too."""


class Encodings:
    """Those of every variable, in one table, so that any number of variables is read at once."""

    def __init__(self, variables: dict[str, Array], texts: Collection[str], steps: Array) -> None:
        self._steps = steps
        self._numbers = {name: number for number, name in enumerate(variables)}
        encodings = [encoded(values, name in texts) for name, values in variables.items()]
        self._widths = np.array([len(columns) for columns, _ in encodings], int)
        self._is_continuous = np.repeat([is_continuous for _, is_continuous in encodings], self._widths)
        self._table = np.array([column for columns, _ in encodings for column in columns])
        self._gaps = [
            np.isnan(variables[name])
            for name, (_, is_continuous) in zip(variables, encodings, strict=True)
            if is_continuous
        ]

    def of(self, terms: Sequence[Term], rows: Array) -> Columns:
        owners, columns = self._columns(terms)
        return Columns(
            np.ascontiguousarray(self._table[columns].take(rows, axis=1).T), owners, self._is_continuous[columns]
        )

    def sums(self, terms: Sequence[Term], rows: Array, groups: Grouping, weights: Array) -> tuple[Array, Array, Array]:
        """Each column's owner, its sums by group and column of `weights`, and its sums of squares by group.

        A continuous variable has a second column here: its distance from the mean of its step.
        """
        owners, columns = self._columns(terms)
        has_size = self._is_continuous[columns]
        sizes = len(self._table) + np.cumsum(self._is_continuous)[columns[has_size]] - 1
        owners = np.append(owners, owners[has_size])
        columns = np.append(columns, sizes)
        # One pass over every variable is quicker than picking some out.
        table, squares = self._by_row
        picked = eye_array(len(table)).tocsr()[rows]
        sums = groups.weighted(weights) @ picked @ table
        squares = groups.weighted(np.ones((len(rows), 1))) @ picked @ squares
        return (
            owners,
            sums.take(columns, axis=1).reshape(-1, weights.shape[1], len(columns)),
            squares.take(columns, axis=1),
        )

    @cached_property
    def _by_row(self) -> tuple[Array, Array]:
        sizes = []
        for number, is_gap in zip(self._table[self._is_continuous], self._gaps, strict=True):
            means = ratio(np.bincount(self._steps, number), np.bincount(self._steps, ~is_gap))
            sizes.append(np.abs(number - means[self._steps]))
        table = np.column_stack([*self._table, *sizes])
        return table, table**2

    def _columns(self, terms: Sequence[Term]) -> tuple[Array, Array]:
        """For each column of these terms, the place of its term, and its own place in the table."""
        variables = np.array(list(map(self._numbers.__getitem__, map(attrgetter("name"), terms))))
        owners, within = spread(self._widths[variables])
        return owners, (np.cumsum(self._widths) - self._widths)[variables][owners] + within


def encoded(values: Array, is_text: bool) -> tuple[list[Array], bool]:
    """A variable as numbers: itself, and whether it has each of its commonest values. Also, if it is continuous."""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return [], False
    factor = Grouping.of(values[is_known])
    count = len(factor.counts)
    levels = np.empty(len(factor.counts))
    levels[factor.ids] = values[is_known]
    is_discrete = is_text or count <= FEW_LEVELS
    wanted = min(2 * _INDICATORS if is_text else _INDICATORS, count - 2 + is_text) if is_discrete else 0
    commonest = levels[np.argsort(-factor.counts, kind="stable")[: max(wanted, is_text)]]
    indicators = [(values == level).astype(float) for level in commonest]
    if is_text:
        return indicators, False
    number = np.zeros(len(values))
    number[is_known] = standardised(values[is_known])
    return [number, *indicators], not is_discrete


def standardised(values: Array) -> Array:
    values = values / (np.abs(values).max() or 1)  # Squares of huge values would overflow.
    return np.asarray((values - values.mean()) / (values.std() or 1))
