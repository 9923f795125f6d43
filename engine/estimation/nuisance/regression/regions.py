"""The parts of a node's states in which some event never happens, although chance would not explain that.

Such a gap is a level of a name, or a stretch of a number. Gaps are looked for in all the rows, and then in the regions
into which a small tree splits them.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from math import log
from typing import Final

import numpy as np

from ....arrays import Array, grouped, ratio
from ...data.nodes import Node
from ...thresholds import EXPECTED_IN_CATEGORY, EXPECTED_IN_GAP, SMALLEST_GAP, WIDE_GAP
from .behaviour import Behaviour
from .pairs import state_columns
from .search import MOST_ROWS

_BINS: Final = 128
_DEPTH: Final = 5
_SPLIT: Final = 20
"""The χ² at which a region is split."""
_SURPRISE: Final = 6
"""Minus the logarithm of the chance that a stretch is empty by luck."""
_RARE: Final = 0.15
"""A chance that may hold in a stretch, however much higher it is beside it."""
_MOST_SPLIT_NAMES: Final = 12


def rows_at_points(node: Node) -> Array:
    """Sampling weights are no evidence, so under them each point is one row."""
    return (node.mass > 0) * 1.0 if node.tally.counts.max(initial=0) <= 1 else node.mass


class GapSearch:
    """`others` are more numbers to search along, beside the state's, with a value at each point."""

    def __init__(self, node: Node, behaviour: Behaviour, others: Sequence[Array] = ()) -> None:
        self._node = node
        self._behaviour = behaviour
        self._others = others
        self._counts = rows_at_points(node)

    def gaps(self, takers: Array, among: Array | None = None) -> Array:
        """The points that lie in one. `takers` are those with the event, and `among` those that could have had it."""
        found = [np.zeros(0, int)]
        for level, sizes in self._names:
            found.append(
                np.flatnonzero(_empty_levels(*self._by_level(level, sizes, among, takers), self._levels)[level])
            )
        if len(self._bins):
            found += self._in_region(among, takers, _DEPTH)
        return np.concatenate(found)

    def _in_region(self, among: Array | None, takers: Array, depth: int) -> Iterator[Array]:
        """`among` are the points of a region, or None for all."""
        sizes, events = self._sizes if among is None else self._tallied(among), self._tallied(takers)
        if sizes[0].sum() - events[0].sum() < SMALLEST_GAP or not events.any():
            return
        points = np.arange(self._node.points.size) if among is None else among
        for column, first, last in _empty_runs(sizes, events, self._sizes[0].sum()):
            yield points[(first <= self._bins[column, points]) & (self._bins[column, points] <= last)]
        scores = _split_scores(sizes, events)
        column, last = divmod(int(scores.argmax()), _BINS)
        best, is_low = scores.max(), self._bins[column] <= last
        for level, whole in (each for each in self._names if len(each[1]) > _MOST_SPLIT_NAMES):
            by_level = self._by_level(level, whole, among, takers)
            if depth < _DEPTH:
                yield points[_empty_levels(*by_level, self._levels * 2**_DEPTH)[level[points]]]
            score, is_rare = _split_of_levels(*by_level)
            if score > best:
                best, is_low = score, is_rare[level]
        for side in (is_low, ~is_low) if depth and best > _SPLIT else ():
            yield from self._in_region(points[side[points]], takers[side[takers]], depth - 1)

    def _by_level(self, level: Array, sizes: Array, among: Array | None, takers: Array) -> tuple[Array, Array]:
        """The rows of a region, and its events, at each level of a name with these sizes in all."""
        own = sizes if among is None else np.bincount(level[among], self._counts[among], len(sizes))
        return own, np.bincount(level[takers], self._counts[takers], len(sizes))

    @property
    def _levels(self) -> int:
        return sum(len(sizes) for _, sizes in self._names)

    def _tallied(self, point: Array) -> Array:
        counts = self._counts[point]
        return np.array([np.bincount(bins.take(point), counts, _BINS) for bins in self._bins])

    @cached_property
    def _sizes(self) -> Array:
        return self._tallied(np.arange(self._node.points.size))

    @cached_property
    def _names(self) -> list[tuple[Array, Array]]:
        """For each name and each flag, the level of each point and the size of each level."""
        found = []
        for source, column in state_columns(self._node.points).items():
            is_flag = source in self._behaviour.discrete and ((column == column.min()) | (column == column.max())).all()
            if is_flag or source in self._behaviour.names:
                level = grouped([column], len(column)).ids
                found += [(level, np.bincount(level, self._counts))] * bool(level.any())
        return found

    @cached_property
    def _bins(self) -> Array:
        """By column and point."""
        node = self._node
        columns = [
            column for source, column in state_columns(node.points).items() if source not in self._behaviour.names
        ]
        columns += [
            level == n for level, sizes in self._names if 1 < len(sizes) <= _MOST_SPLIT_NAMES for n in range(len(sizes))
        ]
        columns += self._others
        bins = np.empty((len(columns), node.points.size), np.uint8)
        for row, column in zip(bins, columns, strict=True):
            some = np.sort(column[:: 1 + len(column) // MOST_ROWS])
            row[:] = np.searchsorted(np.unique(some[np.arange(1, _BINS) * len(some) // _BINS]), column)
        return bins


def _empty_levels(sizes: Array, events: Array, tested: int) -> Array:
    """The levels with no event, although many were to be expected even at the lowest rates of the others."""
    is_empty = (events == 0) & (sizes > 0)
    if not is_empty.any():
        return np.asarray(is_empty)
    others = np.flatnonzero(events)
    others = others[np.argsort(events[others] / sizes[others])]
    lowest = others[: 1 + len(others) // 4]
    expected = sizes * events[lowest].sum() / sizes[lowest].sum()
    # If empty levels were only unlucky, about as many would have one event or two.
    usual = sizes * events.sum() / sizes[others].sum()
    is_telling = usual >= EXPECTED_IN_CATEGORY / 2
    is_crowd = np.count_nonzero(is_empty & is_telling) > 3 * (
        2 + np.count_nonzero(is_telling & ~is_empty & (events < 3))
    )
    return np.asarray(is_empty & ((expected >= EXPECTED_IN_CATEGORY + log(tested / 2)) | (is_crowd & is_telling)))


def _empty_runs(sizes: Array, events: Array, rows: float) -> Iterator[tuple[int, int, int]]:
    """The column, and the first and last bins, of each gap. The arrays are by column and bin."""
    zeros = np.zeros((len(sizes), 1), np.int8)
    edges = np.diff(np.hstack([zeros, events == 0, zeros]), axis=1)
    (column, first), (_, stop) = np.nonzero(edges == 1), np.nonzero(edges == -1)
    below, taken = (np.hstack([zeros, np.cumsum(each, axis=1)]) for each in (sizes, events))
    lengths = below[column, stop] - below[column, first]
    total = below[0, -1]
    for n in np.argsort(-lengths)[: np.count_nonzero(lengths >= SMALLEST_GAP)]:
        own, length = column[n], lengths[n]
        start, end = below[own, first[n]], below[own, stop[n]]
        is_tail = start == 0 or end == below[own, -1]
        if length * taken[0, -1] / (total - length) < EXPECTED_IN_GAP:
            return
        # Inside a column, there are more places to be unlucky.
        places = log(len(sizes) * (1 if is_tail else _BINS))
        # The action may fade out slowly, so a tail needs no edge if even a slight chance would have shown in it.
        is_wide = is_tail and length >= max(np.clip(rows / 4, WIDE_GAP / 6, WIDE_GAP), rows / 100)
        if is_wide or (
            length >= SMALLEST_GAP + places / _RARE and _has_edges(below[own], taken[own], start, end, places)
        ):
            yield own, first[n], stop[n] - 1


def _has_edges(below: Array, taken: Array, start: float, end: float, places: float) -> bool:
    """Whether the action stops short on each side of an empty stretch. The arrays are running sums over a column.

    At one rate, k events all fall in the w rows beside a stretch of n with a chance of (1 + n / w)^-k. The sides are
    narrow, since wider ones reach to where an action that only grows rare is still common.
    """
    length = end - start
    sides = (max(0, start - length / 2), start), (end, min(below[-1], end + length / 2))
    beside = [(np.ptp(np.interp(side, below, taken)), np.ptp(side)) for side in sides]
    return all(count * log(1 + length / width) >= _SURPRISE + places for count, width in beside if width)


def _split_scores(sizes: Array, events: Array) -> Array:
    """By column and bin, the χ² of a split that has this bin last in its lower part."""
    below, taken = np.cumsum(sizes, axis=1), np.cumsum(events, axis=1)
    total = below[0, -1]
    rate = taken[0, -1] / total
    is_wide = np.minimum(below, total - below) >= SMALLEST_GAP
    return ratio((taken - rate * below) ** 2, is_wide * rate * (1 - rate) * below * (1 - below / total))


def _split_of_levels(sizes: Array, events: Array) -> tuple[float, Array]:
    """A score, and the levels of the lower part. The best split keeps them in the order of their rates (Fisher 1958).

    That order is fitted to the events, so each level costs what it would add to a χ² by luck.
    """
    order = np.argsort(ratio(events, sizes), kind="stable")
    (scores,) = _split_scores(sizes[None, order], events[None, order])
    return float(scores.max() - np.count_nonzero(sizes)), np.argsort(order) <= scores.argmax()
