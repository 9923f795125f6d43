"""`worst_tilt` for merged rows, at a cost for each step that does not grow with the number of their rewards.

A cell's outcome is a mixture of its rows' laws, each moved by the value of what follows. Its quantile is found by
bisection, and moves from one step to the next by no less and no more than some row does.
"""

from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, grouped, ratio, spread
from ..data.laws import Hinges, Laws
from ..data.nodes import Node
from .tails import SLACK, Tilt, quantile_levels

_SORTED: Final = 500
"""The bisection ends once about so few rewards are left, beside one for each law."""


class _Quantiles(NamedTuple):
    outcomes: Array
    lower: Array
    """By level and law, the first place that is not below its quantile."""
    tied: Array
    """The first that is above it."""


class MergedTails:
    """For step after step at one node, which has a row for each law."""

    def __init__(self, node: Node, laws: Laws, strength: float) -> None:
        self._laws = laws
        self._strength = strength
        cell, examples = grouped([node.point, node.option], len(node.rows))
        self._cell, self._example = cell, examples[cell]
        self._shares = node.weights / np.bincount(cell, node.weights)[cell]
        levels = quantile_levels(np.bincount(cell, node.counts), strength)
        self._levels = levels.clip(2 * SLACK, 1).ravel() - SLACK
        self._group = cell + levels.shape[1] * np.arange(len(levels))[:, None]
        """By level and row, the number of the quantile."""
        self._latest: tuple[Array, _Quantiles] | None = None
        """The means, and their quantiles."""
        self._tilted: tuple[Tilt, Hinges] | None = None

    def worst_tilt(self, means: Array) -> tuple[Tilt, Hinges]:
        """The mean tilt of each row, given its mean outcome; and its pseudo-outcome as a function of its reward."""
        if self._tilted is None or not self._is_settled(means):
            self._tilted = self._worked_out(means)
        return self._tilted

    def _is_settled(self, means: Array) -> bool:
        """Whether each cell has only moved as a whole, but for rounding. That leaves its tilt as it was."""
        assert self._latest
        moves = means - self._latest[0]
        return bool(np.abs(moves - moves[self._example]).max() <= self._laws.resolution + 1e-14 * np.abs(means).max())

    def _worked_out(self, means: Array) -> tuple[Tilt, Hinges]:
        laws, cell, strength = self._laws, self._cell, self._strength
        quantiles, lower, tied = self._quantiles(means)
        knots, chances = quantiles[self._group] - means, laws.chances_before(lower)
        below = chances * knots - laws.sums_before(lower)
        shortfalls = (strength - 1) * below + (1 - 1 / strength) * (below - knots)

        # Outcomes that equal the quantile take whatever chance is left.
        ties = laws.chances_before(tied[0]) - chances[0]
        ratios = strength * chances[0] + (1 - chances[0] - ties) / strength
        left = ratio(1 - np.bincount(cell, self._shares * ratios), np.bincount(cell, self._shares * ties))
        ratios += ties * left[cell]

        chosen, *missed = self._means(shortfalls).reshape(len(shortfalls), -1)
        most = np.bincount(cell, self._shares * means) - _least(cell, means + laws.amounts[laws.starts])
        optimism = np.maximum(np.minimum(missed, most).mean(axis=0) - chosen, 0)
        ones = np.ones(len(means))
        hinges = Hinges(ones / strength, ones * (strength - 1 / strength), knots[0], lower[0])
        return Tilt(shortfalls[0], ratios, optimism[cell]), hinges

    def _quantiles(self, means: Array) -> _Quantiles:
        laws, group, count = self._laws, self._group, len(self._levels)
        first, last, high = self._bracket(means)
        owner, offset = spread((last - first).ravel())
        places, row, own = first.ravel()[owner] + offset, owner % len(means), group.ravel()[owner]
        outcomes = means[row] + laws.amounts[places]

        # Each group ends with the top of its bracket, and so has a quantile even if rounding leaves it nothing else.
        listed, groups = np.append(outcomes, high), np.append(own, np.arange(count))
        order = np.argsort(listed)
        order = order[np.argsort(groups.astype(np.min_scalar_type(count))[order], kind="stable")]
        cumulative = np.cumsum(np.append(self._shares[row] * laws.shares[places], np.zeros(count))[order])
        sizes = np.bincount(groups)
        ends = np.cumsum(sizes) - 1
        wanted = np.append(0, cumulative[ends[:-1]]) + self._levels - self._means(laws.chances_before(first))
        quantiles = listed[order[np.searchsorted(cumulative, wanted).clip(ends - sizes + 1, ends)]]

        lower, tied = (
            first + np.bincount(owner[is_before], minlength=first.size).reshape(first.shape)
            for is_before in (outcomes < quantiles[own], outcomes <= quantiles[own])
        )
        self._latest = means, _Quantiles(quantiles, lower, tied)
        return self._latest[1]

    def _bracket(self, means: Array) -> tuple[Array, Array, Array]:
        """The places of each law between which its quantile lies, and an outcome that it does not pass."""
        laws, group = self._laws, self._group
        if self._latest:
            earlier, (quantiles, first, last) = self._latest
            low = high = quantiles[group] + means - earlier
        else:
            first, last = (np.broadcast_to(ends, group.shape) for ends in (laws.starts, laws.stops))
            low, high = means + laws.amounts[first], means + laws.amounts[last - 1]
        rounding = laws.resolution + 1e-14 * np.abs(high).max()
        low, high = _least(group, low) - rounding, rounding - _least(group, -high)
        first, last = laws.places(low[group] - means, first), laws.places(high[group] - means, last)
        while (last - first).sum() > group.size + _SORTED and (high - low).max() > 4 * rounding:
            middle = (low + high) / 2
            places = laws.places(middle[group] - means, first)
            is_past = self._means(laws.chances_before(places)) >= self._levels
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
            first, last = np.where(is_past[group], first, places), np.where(is_past[group], places, last)
        return first, last, high

    def _means(self, amounts: Array) -> Array:
        """From an amount for each level and row, to one for each quantile."""
        return np.bincount(self._group.ravel(), (self._shares * amounts).ravel())


def _least(groups: Array, amounts: Array) -> Array:
    least = np.full(groups.max() + 1, np.inf)
    np.minimum.at(least, groups.ravel(), amounts.ravel())
    return least
