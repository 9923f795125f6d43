"""A node's points as they were logged, for a user's learner and for a policy's tree."""

from collections.abc import Collection
from functools import cached_property
from math import ceil
from typing import Final

import numpy as np

from ....arrays import Array
from ...data.options import has_fractions
from ...data.points import Points

_MOST_LEVELS: Final = 250
"""Of a category. Rarer ones are not told apart."""
_MOST_RANKS: Final = 2**15


class Feature:
    """One variable of the state that varies. Of a measurement with very many values, neighbours share a level."""

    def __init__(self, position: int, values: Array, is_text: bool) -> None:
        self.position = position
        self.values = values
        self.is_text = is_text
        distinct, rank = np.unique(values.astype(float, copy=False), return_inverse=True)
        width = 1 if is_text or not has_fractions(distinct) else ceil(len(distinct) / _MOST_RANKS)
        self.levels, self.tops = distinct[::width].copy(), distinct[width - 1 :: width].copy()
        """The least and the most value of each level."""
        self.level = (rank // width).astype(np.min_scalar_type(len(self.levels) - 1))

    @cached_property
    def commonest(self) -> Array:
        """The positions of the levels that are told apart."""
        return np.sort(np.argsort(-np.bincount(self.level), kind="stable")[:_MOST_LEVELS])


class Features:
    def __init__(self, points: Points, texts: Collection[str]) -> None:
        self.points = points
        self._texts = texts

    @cached_property
    def all(self) -> list[Feature]:
        points = self.points
        are_text = [*(term.name in self._texts for term in points.terms), *(False for _ in points.carried)]
        columns = enumerate(zip((*points.columns, *points.carried), are_text, strict=True))
        return [Feature(n, values, is_text) for n, (values, is_text) in columns if points.size and np.ptp(values * 1.0)]

    @cached_property
    def one_hot(self) -> Array:
        """As a user's learner expects them: numbers as they were logged, and a column for each category."""
        columns = (each.level[:, None] == each.commonest if each.is_text else each.values for each in self.all)
        return np.column_stack([np.zeros((self.points.size, 0)), *columns])
