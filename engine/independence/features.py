"""The numbers that stand for a variable in a test."""

from collections.abc import Collection
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, spread
from .factors import FEW_LEVELS, Factor

_INDICATORS: Final = 3


class Columns(NamedTuple):
    """The features of some variables."""

    matrix: Array
    owners: Array
    """For each column, the place of its variable."""
    is_continuous: Array
    """For each column. If so, the size of its residual is a feature too."""


class Features:
    """Those of every variable, in one table, so that any number of variables is read at once."""

    def __init__(self, variables: dict[str, Array], texts: Collection[str]) -> None:
        self._numbers = {name: number for number, name in enumerate(variables)}
        encodings = [encoded(values, name in texts) for name, values in variables.items()]
        self._widths = np.array([len(columns) for columns, _ in encodings], int)
        self._is_continuous = np.array([is_continuous for _, is_continuous in encodings])
        self._table = np.array([column for columns, _ in encodings for column in columns])

    def of(self, names: list[str], rows: Array) -> Columns:
        variables = np.array(list(map(self._numbers.__getitem__, names)))
        owners, within = spread(self._widths[variables])
        columns = (np.cumsum(self._widths) - self._widths)[variables][owners] + within
        return Columns(self._table[columns].T[rows], owners, self._is_continuous[variables][owners])


def encoded(values: Array, is_text: bool) -> tuple[list[Array], bool]:
    """A variable as numbers: itself, and whether it has each of its commonest values. Also, whether it is continuous."""
    is_known = ~np.isnan(values)
    if not is_known.any():
        return [], False
    factor = Factor.of(values[is_known])
    count, levels = len(factor.counts), np.empty(len(factor.counts))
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
