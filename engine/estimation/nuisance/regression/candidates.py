"""Rough scores for every step, hinge and level of every variable at once, from running sums over its bins."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ....arrays import Array
from .terms import Factor, Kind, Product, Variable

SHORTLIST: Final = 24
TINY: Final = 1e-12
_WAYS: Final[Sequence[Sequence[Kind]]] = ["level"], ["step"], ["above", "below"]
"""The factors that each kind of score stands for."""


class Candidate(NamedTuple):
    merit: float
    """Its rough score, less the score that it needs."""
    needed: float
    terms: tuple[Product, ...]
    """The ways in which it may enter."""


class Bins:
    """Each variable's values, cut at quantiles or at its levels. `values` are sorted, and `order` gives their rows.

    The arrays are by variable and bin. Ties leave some bins empty.
    """

    def __init__(self, variables: Sequence[Variable], values: Array, order: Array, width: int) -> None:
        self.variables = variables
        count, size = values.shape
        quantiles = values[:, np.minimum(np.arange(1, width + 1) * size // width, size - 1)]
        stops = np.array([own.searchsorted(edges, "right") for own, edges in zip(values, quantiles, strict=True)])
        sizes = np.diff(stops, prepend=0)
        first = size * np.arange(count)[:, None]
        self.knots = (values.take(first + stops - 1) + values.take(first + np.minimum(stops, size - 1))) / 2
        """A bin's upper edge, or its level."""
        self.middles = np.diff(np.cumsum(values, axis=1).take(first + stops - 1), prepend=0) / np.maximum(sizes, 1)
        self.is_edge, self.is_level = (sizes > 0) & (stops < size), np.zeros((count, width), bool)
        bins = np.repeat(np.arange(count * width, dtype=np.int32), sizes.ravel()).reshape(count, size)
        for n, variable in enumerate(variables):
            if levels := len(variable.levels):
                self.knots[n] = self.middles[n] = [*variable.levels, *[0] * (width - levels)]
                self.is_level[n], self.is_edge[n] = np.arange(width) < levels, np.arange(width) < levels - 1
                place = np.minimum(np.searchsorted(variable.levels, values[n]), levels - 1)
                bins[n] = n * width + np.where(self.knots[n, place] == values[n], place, levels)
        self.is_edge &= [[variable.shape == "curve"] for variable in variables]
        self.is_ordered = np.array([[variable.shape != "none"] for variable in variables])
        by_row = np.empty((size, count), np.int32)
        by_row[order, np.arange(count)[:, None]] = bins
        entries = np.ones(bins.size, np.float32), by_row.ravel(), count * np.arange(size + 1, dtype=np.int32)
        self._summing = csc_array(entries, shape=(count * width, size))

    def sums(self, amounts: Array) -> Array:
        """From amounts by row and parent, to sums by parent, variable and bin."""
        return np.asarray((self._summing @ amounts).T.reshape(-1, *self.knots.shape), float, order="C")


class Scan:
    """Every level, step and hinge of the variables, times each of some parents. `columns` are the parents' own.

    A factor f scores (Σ f e)² / Σ f², with f centred. A hinge is also freed of the line, and scored together with it.
    """

    def __init__(self, bins: Bins, parents: Sequence[Product], columns: Array) -> None:
        self._bins = bins
        self._parents = parents
        self._columns = np.ascontiguousarray(columns.T)
        sizes = bins.sums(np.square(self._columns))
        total = sizes.sum(axis=-1, keepdims=True) + TINY
        self._shares = sizes / total
        mean = (self._shares * bins.middles).sum(axis=-1, keepdims=True)
        self._middles, self._knots = middles, knots = bins.middles - mean, bins.knots - mean
        count, first, second = _above(np.array([sizes, sizes * middles, sizes * middles**2]))
        spread = (sizes * middles**2).sum(axis=-1, keepdims=True) + TINY
        overlap, whole = second - knots * first, first - knots * count
        self._slopes = overlap / spread
        """Of each hinge on the line."""
        hinges = overlap - knots * whole - whole**2 / total - overlap * self._slopes
        squares = np.array([sizes * (1 - self._shares), count * (1 - count / total), hinges])
        is_offered = np.array([bins.is_level, bins.is_edge, bins.is_edge])[:, None]
        self._scales = is_offered / (np.maximum(squares, 0) + 1e-6 * total)
        """1 / Σ f², by kind, parent, variable and bin."""
        is_plain = ~bins.is_edge.any(axis=1, keepdims=True)
        self._line_scales = (bins.is_ordered & (bins.is_edge | is_plain)) / (spread + 1e-6 * total)

    def candidates(self, white: Array, needed: float) -> Iterator[Candidate]:
        """For each parent and variable, the factor that scores best."""
        scores = self._scores(white)
        best = scores.max(axis=0).max(axis=-1)
        for p, n in highest(best, needed):
            kind, place = divmod(int(scores[:, p, n].argmax()), scores.shape[3])
            variable, knot, parent = self._bins.variables[n], self._bins.knots.item(n, place), self._parents[p]
            ways = [Factor(variable, way, knot) for way in _WAYS[kind]]
            ways += [Factor(variable)] * (variable.shape != "none")
            yield Candidate(best.item(p, n) - needed, needed, (parent, *[(*parent, way) for way in ways]))

    def _scores(self, white: Array) -> Array:
        sums = np.array([self._bins.sums(self._columns * each[:, None]) for each in white])
        sums -= self._shares * sums.sum(axis=-1, keepdims=True)
        trends = sums * self._middles
        steps, lines = _above(sums), trends.sum(axis=-1, keepdims=True)
        hinges = _above(trends) - self._knots * steps - lines * self._slopes
        scores = np.square([sums, steps, hinges]).sum(axis=1) * self._scales
        scores[-1] += np.square(lines).sum(axis=0) * self._line_scales
        return np.asarray(scores)


def _above(amounts: Array) -> Array:
    """For each bin, the sum over those that lie above it."""
    running = np.cumsum(amounts, axis=-1)
    return np.asarray(running[..., -1:] - running)


def highest(scores: Array, needed: float) -> Iterator[tuple[int, ...]]:
    """The places of the highest. A rough score may be too low, so half of what is needed will do."""
    places = np.flatnonzero(scores > needed / 2)
    places = places[np.argsort(-scores.flat[places], kind="stable")[: 2 * SHORTLIST]]
    return zip(*(each.tolist() for each in np.unravel_index(places, scores.shape)), strict=True)
