"""A node's points as numbers for a learner."""

from collections.abc import Collection
from functools import cached_property
from typing import Final

import numpy as np

from ....arrays import Array, normal_scores
from ...data.nodes import Points

_MOST_LEVELS: Final = 250
"""Of a category. Rarer ones are not told apart."""
_LONG_TAIL: Final = 6
"""A kurtosis. The normal law's is 3."""


class Feature:
    """One variable of the state that varies. Its scale and quantiles are those of its first `logged` values."""

    def __init__(self, position: int, values: Array, is_text: bool, logged: int) -> None:
        self.position = position
        self.values = values.astype(float)
        self.is_text = is_text
        self.logged = logged
        self.levels, self.level = np.unique(self.values, return_inverse=True)
        self.counts = np.bincount(self.level[:logged], minlength=len(self.levels))

    @property
    def is_categorical(self) -> bool:
        """Text with two levels is as good as 0 and 1."""
        return self.is_text and len(self.levels) > 2

    @cached_property
    def standard(self) -> Array:
        return self._standardised(self.values)

    @cached_property
    def tame(self) -> Array:
        """As `standard`, or normal scores if it has a long tail: a line fitted to its bulk would run wild out there."""
        if len(self.levels) <= 2 or np.mean(np.square(self.standard[: self.logged] ** 2)) < _LONG_TAIL:
            return self.standard
        scores = normal_scores(self.counts)[self.level]
        return self._standardised(np.clip(scores, scores[: self.logged].min(), scores[: self.logged].max()))

    @cached_property
    def bounded(self) -> Array:
        """For products, which would throw a prediction far out at two outliers."""
        return np.clip(self.tame, -4, 4)

    @cached_property
    def commonest(self) -> Array:
        """The positions of the levels that are told apart."""
        return np.sort(np.argsort(-self.counts, kind="stable")[:_MOST_LEVELS])

    def indicators(self) -> Array:
        return np.asarray(self.level[:, None] == self.commonest, float)

    def bins(self, count: int) -> Array:
        """Each point's level or, for a number with more than `count` of them, its quantile."""
        if self.is_text or len(self.levels) <= count:
            return self.level
        below = np.minimum(np.cumsum(self.counts) - self.counts, self.logged - 1)
        return np.asarray((below * count // self.logged)[self.level])

    def _standardised(self, values: Array) -> Array:
        logged = values[: self.logged]
        centred = (values - logged.mean()) / np.ptp(logged)  # Squares of huge values would overflow.
        return np.asarray(centred / centred[: self.logged].std())


class Features:
    """Any points after the first `logged` are where a policy would go, and must not shape the features."""

    def __init__(self, points: Points, texts: Collection[str], logged: int | None = None) -> None:
        self.size = points.size
        logged = logged or self.size
        are_text = [*(term.name in texts for term in points.terms), *(False for _ in points.carried)]
        columns = enumerate(zip((*points.columns, *points.carried), are_text, strict=True))
        self.all = [
            Feature(n, values, is_text, logged)
            for n, (values, is_text) in columns
            if logged and np.ptp(values[:logged] * 1.0)
        ]
        self.numbers = [feature for feature in self.all if not feature.is_categorical]
        self.categoricals = [feature for feature in self.all if feature.is_categorical]

    @cached_property
    def for_trees(self) -> Array:
        """Numbers first, and then the level of each category."""
        columns = [*(each.standard for each in self.numbers), *(each.level for each in self.categoricals)]
        return np.array(columns, float).reshape(len(columns), self.size).T

    @cached_property
    def one_hot(self) -> Array:
        """As a user's learner expects them: numbers as they were logged, and a column for each category."""
        columns = (each.indicators() if each.is_text else each.values for each in self.all)
        return np.column_stack([np.zeros((self.size, 0)), *columns])
