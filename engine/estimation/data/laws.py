"""The law of the reward behind each merged row of a table, so that a step of its bounds need not read every reward.

The rows that a merged row stands for differ only in their rewards, and so keep their order at every step. They are
sorted once. Then any sum over the lower ones is a difference of two running sums.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...arrays import Array, grouped
from .nodes import Node
from .scores import Score
from .tallies import Tally, merged


class Merger:
    """Of the rows of a tally that differ only in their rewards. `ids` has the merged row of each."""

    def __init__(self, whole: Tally) -> None:
        self.whole = whole
        self.tally, self.ids = merged(replace(whole.rows, keeps_law=False), whole.weights, whole.counts)

    def node(self, node: Node) -> Node:
        """The same one, on the merged rows."""
        examples = grouped([self.ids[node.rows]], len(node.rows)).examples
        columns = {name: getattr(node, name)[examples] for name in ("point", "option", "tilt", "pays", "following")}
        return replace(node, tally=self.tally, rows=self.ids[node.rows[examples]], **columns)


class Laws:
    """Of `sign` times the reward, about its mean, at some merged rows.

    Each law is a run of places, in rising order. A tally's rows are sorted by their keys, of which the reward is last.
    """

    def __init__(self, merger: Merger, rows: Array, sign: int) -> None:
        whole, merged = merger.whole, merger.tally
        self.merger = merger
        numbers = np.full(len(merged), -1)
        numbers[rows] = np.arange(len(rows))
        self.rows = np.flatnonzero((numbers[merger.ids] >= 0) & (whole.weights > 0))[::sign]
        """For each place, its row of the whole tally."""
        ids = merger.ids[self.rows]
        self.law = numbers[ids]
        self.amounts = sign * (whole.rows.rewards[self.rows] - merged.rows.rewards[ids])
        self.shares = whole.weights[self.rows] / merged.weights[ids]
        self._shares, self._sums = _running(self.shares), _running(self.shares * self.amounts)
        sizes = np.bincount(self.law)
        self.stops = np.cumsum(sizes[::sign])[::sign]
        self.starts = self.stops - sizes
        self._reach = 2 * np.abs(self.amounts).max() or 1.0
        self._offsets = 2 * sign * self._reach * np.arange(len(rows))
        self._keys = np.concatenate([[-np.inf], self._offsets[self.law] + self.amounts, [np.inf]])
        self.resolution = 1e-14 * self._reach * len(rows)
        """Amounts that are closer than this may be taken in either order."""

    def places(self, amounts: Array, guesses: Array) -> Array:
        """The first of each law that is above its amount. This and the next two have the laws on their last axis."""
        keys, places = self._offsets + amounts.clip(-self._reach, self._reach), guesses.copy()
        is_wrong = (self._keys[guesses] > keys) | (self._keys[guesses + 1] <= keys)
        places[is_wrong] = np.searchsorted(self._keys[1:], keys[is_wrong], "right")
        return places

    def chances_before(self, places: Array) -> Array:
        return np.asarray(self._shares[places] - self._shares[self.starts])

    def sums_before(self, places: Array) -> Array:
        """Of each amount times its chance."""
        return np.asarray(self._sums[places] - self._sums[self.starts])


class Hinges(NamedTuple):
    """For each law, the function slope x + bend min(x - knot, 0) of its amount x."""

    slopes: Array
    bends: Array
    knots: Array
    places: Array
    """The first that is not below the knot."""

    @classmethod
    def straight(cls, slopes: Array) -> "Hinges":
        return cls(slopes, 0 * slopes, 0 * slopes, np.zeros(len(slopes), int))


class HingeSum:
    """A hinge is booked at its knot alone, and reaches the places before it by one running sum at the end."""

    def __init__(self, laws: Laws) -> None:
        self.laws = laws
        self._slopes = np.zeros(len(laws.starts))
        self._bends, self._moments = np.zeros((2, len(laws.rows)))

    def add(self, hinges: Hinges, weights: Array) -> None:
        self._slopes += weights * hinges.slopes
        bent = np.flatnonzero(hinges.places > self.laws.starts)
        places, bends = hinges.places[bent] - 1, (weights * hinges.bends)[bent]
        self._bends[places] += bends
        self._moments[places] += bends * hinges.knots[bent]

    def unmerged(self, score: Score) -> Score:
        """For the whole tally, from the one for the merged rows, which has the mean of each law's sum."""
        laws = self.laws
        sums = (self._slopes[laws.law] + self._onward(self._bends)) * laws.amounts - self._onward(self._moments)
        level = score.level[laws.merger.ids]
        level[laws.rows, 0] += sums - np.bincount(laws.law, laws.shares * sums)[laws.law]
        return Score(level)

    def _onward(self, amounts: Array) -> Array:
        """Their sums from each place to the end of its law."""
        sums = _running(amounts)
        return np.asarray(sums[self.laws.stops][self.laws.law] - sums[:-1])


def _running(amounts: Array) -> Array:
    """The sum of those before each place, and of all."""
    sums = np.zeros(len(amounts) + 1)
    np.cumsum(amounts, out=sums[1:])
    return sums
