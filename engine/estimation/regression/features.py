"""A node's points as numbers for a learner."""

from collections.abc import Collection
from functools import cached_property
from typing import Final

import numpy as np

from ...arrays import Array, normal_scores
from ..nodes import Points

_MOST_LEVELS: Final = 250
"""Of a category. Rarer ones are not told apart."""
_LONG_TAIL: Final = 6
"""A kurtosis. The normal law's is 3."""


class Feature:
    """One variable of the state that varies."""

    def __init__(self, position: int, values: Array, is_text: bool) -> None:
        self.position = position
        self.values = values.astype(float)
        self.is_text = is_text
        self.levels, self.level, self.counts = np.unique(self.values, return_inverse=True, return_counts=True)

    @cached_property
    def standard(self) -> Array:
        return _standardised(self.values)

    @cached_property
    def tame(self) -> Array:
        """As `standard`, or normal scores if it has a long tail: a line fitted to its bulk would run wild out there."""
        if len(self.levels) <= 2 or np.mean(np.square(self.standard**2)) < _LONG_TAIL:
            return self.standard
        return _standardised(normal_scores(self.counts)[self.level])

    @cached_property
    def commonest(self) -> Array:
        """The positions of the levels that are told apart."""
        return np.sort(np.argsort(-self.counts, kind="stable")[:_MOST_LEVELS])

    def indicators(self) -> Array:
        return np.asarray(self.level[:, None] == self.commonest, float)

    def bins(self, count: int) -> tuple[Array, int]:
        """Each point's level or, for a number with more than `count` of them, its quantile. Also, how many."""
        if self.is_text or len(self.levels) <= count:
            return self.level, len(self.levels)
        return ((np.cumsum(self.counts) - self.counts) * count // len(self.level))[self.level], count


class Features:
    def __init__(self, points: Points, texts: Collection[str]) -> None:
        self.size = points.size
        are_text = [*(term.name in texts for term in points.terms), *(False for _ in points.carried)]
        columns = enumerate(zip((*points.columns, *points.carried), are_text, strict=True))
        self.all = [
            Feature(n, values, is_text) for n, (values, is_text) in columns if self.size and np.ptp(values * 1.0)
        ]
        self.numbers = [feature for feature in self.all if not feature.is_text]
        self.texts = [feature for feature in self.all if feature.is_text]

    @cached_property
    def for_trees(self) -> Array:
        """Numbers first, and then the level of each category."""
        columns = [*(each.standard for each in self.numbers), *(each.level for each in self.texts)]
        return np.array(columns, float).reshape(len(columns), self.size).T

    @cached_property
    def one_hot(self) -> Array:
        """As a user's learner expects them: numbers as they were logged, and a column for each category."""
        columns = (each.indicators() if each.is_text else each.values for each in self.all)
        return np.column_stack([np.zeros((self.size, 0)), *columns])


def _standardised(values: Array) -> Array:
    centred = values - values.mean()
    centred /= np.abs(centred).max()  # Squares of huge values would overflow.
    return np.asarray(centred / centred.std())
