"""Rough scores for many terms at once. A term f scores (Σ f e)² / Σ f² on the residuals e, summed over the responses.

Lines and their products are scored by matrix products, and steps, hinges and levels by running sums over bins. Columns
and residuals are already multiplied by the roots of the rows' weights.
"""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ....arrays import Array
from .terms import CONSTANT, Factor, Kind, Product, Variable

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


class Lines:
    """The variables that have an order. `values` are by factor and row, and not yet weighted."""

    def __init__(self, factors: Sequence[Factor], values: Array, roots: Array) -> None:
        self._factors = factors
        self._values = values - values.mean(axis=1, keepdims=True)
        self._roots = roots
        self._sizes: dict[Product, Array] = {}

    def alone(self, white: Array, needed: float) -> Iterator[Candidate]:
        sizes = np.square(self._values) @ self._roots**2
        scores = np.square((white * self._roots) @ self._values.T).sum(axis=0) / (sizes + TINY)
        for (n,) in highest(scores, needed):
            yield Candidate(scores[n] - needed, needed, ((self._factors[n],),))

    def in_pairs(self, white: Array, needed: float) -> Iterator[Candidate]:
        scores = np.triu(self._paired(CONSTANT, self._roots, self._values, white))
        for m, n in highest(scores, needed):
            one, other = self._factors[m], self._factors[n]
            yield Candidate(scores[m, n] - needed, needed, ((one,), (other,), (one, other)))

    def in_pairs_times(self, parent: Product, column: Array, white: Array, needed: float) -> Iterator[Candidate]:
        """An action may pay where two numbers agree, and then neither shows alone."""
        centred = column - self._roots * (column @ self._roots / (self._roots @ self._roots))
        scores = np.triu(self._paired(parent, centred, self._values, white))
        for m, n in highest(scores, needed):
            pair = self._factors[m], self._factors[n]
            yield Candidate(scores[m, n] - needed, needed, (pair, (*parent, *pair)))

    def in_triples(self, white: Array, needed: float) -> Iterator[Candidate]:
        for n, first in enumerate(self._factors[:-2]):
            others, column = self._factors[n + 1 :], self._values[n] * self._roots
            scores = np.triu(self._paired((first,), column, self._values[n + 1 :], white), 1)
            for second, third in highest(scores, 2 * needed):
                yield Candidate(scores[second, third] - needed, needed, ((first, others[second], others[third]),))

    def _paired(self, parent: Product, column: Array, values: Array, white: Array) -> Array:
        """The scores of a parent times each two of these values."""
        if parent not in self._sizes:
            squares = np.square(values) * column
            self._sizes[parent] = squares @ squares.T + TINY
        return np.asarray(sum(np.square((values * (column * each)) @ values.T) for each in white) / self._sizes[parent])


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

    Each is centred first. A hinge is also freed of the line, and scored together with it.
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
