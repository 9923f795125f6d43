"""Whether whole weights can be counts of identical episodes. Measurements of a continuous variable do not repeat."""

from collections import defaultdict
from collections.abc import Collection
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped
from .rows import starts_of
from .spool import Spool
from .stored import FlatEpisodes

_FEWEST_REPEATED: Final = 30
_LEAST_SHARE_REPEATED: Final = 0.25
"""Rounding and common values, such as 0, make a few true ties."""
_LEAST_SHARE_ALONE: Final = 0.9
_FEW_COPIES: Final = 5
"""So many may be records that were drawn or entered again, as in a bootstrap."""
_SPARSE: Final = 9
"""A grid with so many cells for each episode is no table that was filled in."""


class Unrepeatable(NamedTuple):
    names: list[str]
    """The variables that give nearly every repeated episode values of its own."""
    is_survey: bool
    """Otherwise the weights may still count something: copies of a record, or the members of a group with this mean."""


class Repeats:
    """Keeps each episode's weight and one value of each variable, where the weights are whole."""

    def __init__(self, texts: Collection[str]) -> None:
        self._texts = texts
        self._weights: list[Array] = []
        self._columns: dict[str, list[int]] = defaultdict(list)
        self._spool = Spool()

    def add(self, batch: FlatEpisodes) -> None:
        if batch.weights is None or not len(batch.ids) or (batch.weights % 1).any():
            return
        self._weights.append(batch.weights)
        rows, starts = batch.rows()[1], starts_of(batch.lengths)
        largest = {name: np.fmax.reduceat(cells[rows], starts) for name, cells in batch.series.items()}
        for name, cells in (batch.baseline | largest).items():
            self._columns[name].append(self._spool.put(cells))

    def unrepeatable(self) -> Unrepeatable | None:
        """A table of counts lists a value again for each action and outcome that was seen with it.

        So only numbers with many values are compared: so many that any two of them span a sparse grid.
        """
        weights = np.concatenate(self._weights or [np.zeros(0)])
        size, is_repeated = len(weights), weights > 1
        if is_repeated.sum() < max(_FEWEST_REPEATED, _LEAST_SHARE_REPEATED * size):
            return None
        names, cells = [], 1.0
        measured = group = np.zeros(size, int)
        for name, places in self._columns.items():
            values, codes = np.unique(np.concatenate([self._spool.get(at) for at in places]), return_inverse=True)
            if name not in self._texts and len(values) ** 2 > _SPARSE * size:
                names.append(name)
                measured = grouped([measured, codes], size).ids
            else:
                cells *= len(values)
                group = grouped([group, codes], size).ids
        if np.mean(np.bincount(measured)[measured[is_repeated]] == 1) < _LEAST_SHARE_ALONE:
            return None
        holds_means = cells < _SPARSE * size and np.bincount(group).max() == 1
        return Unrepeatable(names, bool(weights[is_repeated].mean() > _FEW_COPIES and not holds_means))
