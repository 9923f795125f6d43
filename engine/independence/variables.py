"""The numbers that stand for a variable: as either end of a claim, and as one of its conditions."""

from functools import cached_property
from typing import Final

import numpy as np

from ..arrays import Array, normal_scores
from ..model.unseen import blank_code

MANY_LEVELS: Final = 20
FIRST: Final = 0.6
"""The share of a test's level that goes to a variable's first feature, which is a line."""
UNSEEN: Final = -np.inf
"""A blank that is a value of its own."""
_FEW_LEVELS: Final = 6
_WAVES: Final = np.pi * np.array([2, 3, 4])
"""Cosines of the rank. The first is a valley, and with a line they come close to a jump or a wave."""
_HEAVY_TAILS: Final = 10
"""A kurtosis."""
_MOST_KNOTS: Final = 12


class Variable:
    """Arrays run over the rows of a sample. Features are standardised, and 0 where the variable is blank."""

    def __init__(self, values: Array, is_text: bool) -> None:
        self.is_text = is_text
        self.is_known = ~np.isnan(values)
        self._values, ids, self._counts = np.unique(values[self.is_known], return_inverse=True, return_counts=True)
        self._has_unseen = UNSEEN in self._values[:1]
        if self._has_unseen:
            seen = self._values[1:]
            self._values[0] = blank_code(seen.min(initial=np.inf), seen.max(initial=-np.inf), not (seen % 1).any())
        self.levels = np.zeros(len(values), int)
        """The place of each value among the distinct ones."""
        self.levels[self.is_known] = ids
        self.count = len(self._counts)
        self.is_discrete = self.count <= MANY_LEVELS
        is_whole = bool((self._values % 1 == 0).all())
        self.may_be_code = is_whole and MANY_LEVELS < self.count < len(ids) / 2
        """Whether it has many values that may only name things, such as sites."""

    @property
    def values(self) -> Array:
        """As they were logged, with NaN for a blank."""
        return np.where(self.is_known, self._values[self.levels], np.nan)

    @cached_property
    def lines(self) -> Array:
        """A number itself, or whether a category has each of its commonest values."""
        if self.is_text:
            return self._by_row(self._indicators(max(1, min(self.count - (self.count == 2), MANY_LEVELS))))
        return self._by_row(self._values[None] / (np.abs(self._values).max(initial=0) or 1))

    @cached_property
    def responses(self) -> Array:
        """What is predicted, when it is the later end of a claim. Outliers could drown a dependence of its mean."""
        if self.is_text or self.count <= 2:
            return self.lines
        if self.count <= _FEW_LEVELS:
            return np.vstack([self.lines, self._by_row(self._indicators(self.count))])
        has_heavy_tails = np.square(self.lines**2).sum() > _HEAVY_TAILS * self._counts.sum()
        return np.vstack([self.lines, self.scores]) if has_heavy_tails else self.lines

    @cached_property
    def features(self) -> Array:
        """What predicts, when it is the earlier end."""
        if not self.has_spread:
            return self.responses
        ranks = (np.cumsum(self._counts) - self._counts / 2) / self._counts.sum()
        return np.vstack([self.responses, self._by_row(np.cos(_WAVES[:, None] * ranks))])

    @property
    def has_spread(self) -> bool:
        """Whether it has too many values for each to be a response."""
        return not self.is_text and self.count > _FEW_LEVELS

    @cached_property
    def scores(self) -> Array:
        """Normal scores, between which distances depend on neither units nor skew."""
        return np.asarray(self._by_row(normal_scores(self._counts)[None])[0])

    @cached_property
    def knots(self) -> Array:
        """Where a fitted line may bend. Each prefix is spread over the whole range."""
        if self.is_text or self.count <= 2:
            return np.zeros(0)
        line = np.zeros(self.count)
        line[self.levels[self.is_known]] = self.lines[0, self.is_known]
        shares = np.array([0.5, 0.2, 0.8, 0.05, 0.95, 0.35, 0.65, 0.12, 0.88, 0.01, 0.99, 0.58])
        wanted = int(np.clip(self._counts.sum() ** (1 / 3) / 2.3, 3, _MOST_KNOTS))
        places = np.searchsorted(np.cumsum(self._counts), shares[:wanted] * self._counts.sum())
        # A bend at the least value that was seen leaves the blanks a mean of their own.
        places = np.r_[[1] * self._has_unseen, places].astype(int)
        return np.asarray(line[list(dict.fromkeys(places.clip(1, self.count - 2).tolist()))])

    def _indicators(self, most: int) -> Array:
        commonest = np.argsort(-self._counts, kind="stable")[:most]
        return np.asarray(commonest[:, None] == np.arange(self.count), float)

    def _by_row(self, by_level: Array) -> Array:
        if self.count < 2:
            return np.zeros((1, len(self.levels)))
        shares = self._counts / self._counts.sum()
        centred = by_level - (by_level @ shares)[:, None]
        centred /= np.sqrt(centred**2 @ shares).clip(1e-300)[:, None]
        return np.asarray(centred.take(self.levels, axis=1) * self.is_known)


def priors(count: int, are_alike: bool = False) -> Array:
    """How the level of a test is shared among some features."""
    if are_alike or count == 1:
        return np.full(count, 1 / count)
    return np.array([FIRST, *[(1 - FIRST) / (count - 1)] * (count - 1)])
