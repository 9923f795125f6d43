"""Rough scores for every step, hinge and level of every variable at once, from running sums over its bins."""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from ....arrays import Array
from .terms import Factor, Product, Variable

SHORTLIST: Final = 24
TINY: Final = 1e-12


class Candidate(NamedTuple):
    merit: float
    """Its rough score, less the score that it needs."""
    needed: float
    terms: tuple[Product, ...]
    """The ways in which it may enter."""


class Bins:
    """Each variable's values, cut at quantiles or at its levels. `values` are sorted, and `order` gives their rows."""

    def __init__(self, variables: Sequence[Variable], values: Array, order: Array, width: int) -> None:
        self._variables = variables
        count, size = values.shape
        self._knots, self._middles = np.zeros((2, count, width))
        """A bin's upper edge, or its level."""
        self._is_level, self._is_edge = np.zeros((2, count, width), bool)
        bins = np.empty((count, size), np.int32)
        for n, (variable, own) in enumerate(zip(variables, values, strict=True)):
            if levels := len(variable.levels):
                place = np.minimum(np.searchsorted(variable.levels, own), levels - 1)
                self._knots[n, :levels] = self._middles[n, :levels] = variable.levels
                self._is_level[n, :levels] = True
                self._is_edge[n, : levels - 1] = variable.shape == "curve"
                bins[n, order[n]] = np.where(self._knots[n, place] == own, place, levels)
                continue
            starts = np.unique(np.searchsorted(own, own[np.arange(1, width) * size // width], side="right"))
            starts = np.append(0, starts[starts < size])
            sizes = np.diff(starts, append=size)
            self._knots[n, : len(starts) - 1] = (own[starts[1:] - 1] + own[starts[1:]]) / 2
            self._middles[n, : len(starts)] = np.add.reduceat(own, starts) / sizes
            self._is_edge[n, : len(starts) - 1] = variable.shape == "curve"
            bins[n, order[n]] = np.repeat(np.arange(len(starts)), sizes)
        self._is_ordered = np.array([variable.shape != "none" for variable in variables])
        bins += width * np.arange(count, dtype=np.int32)[:, None]
        entries = np.ones(bins.size, np.float32), bins.T.ravel(), count * np.arange(size + 1, dtype=np.int32)
        self._summing = csc_array(entries, shape=(count * width, size))

    def candidates(self, parents: Sequence[Product], columns: Array, white: Array, needed: float) -> list[Candidate]:
        """For each parent and variable, the factor that scores best. `columns` are the parents' own."""
        amounts = np.vstack([columns**2, *(columns * each for each in white)])
        sums = (self._summing @ amounts.T).T.reshape(1 + len(white), len(parents), *self._knots.shape).astype(float)
        scores = self._scores(sums[0], sums[1:])
        best = scores.max(axis=(0, 3))
        found = []
        for p, n in highest(best, needed):
            kind, place = divmod(int(scores[:, p, n].argmax()), scores.shape[3])
            variable, knot, parent = self._variables[n], float(self._knots[n, place]), parents[p]
            ways = [Factor(variable, way, knot) for way in (["level"], ["step"], ["above", "below"])[kind]]  # type: ignore[arg-type]
            ways += [Factor(variable)] * bool(self._is_ordered[n])
            found.append(Candidate(best[p, n] - needed, needed, (parent, *((*parent, way) for way in ways))))
        return found

    def _scores(self, sizes: Array, sums: Array) -> Array:
        """Of levels, steps and hinges, by parent, variable and bin. A hinge is scored together with the line."""
        total = sizes.sum(axis=-1, keepdims=True) + TINY
        sums = sums - sizes * (sums.sum(axis=-1, keepdims=True) / total)
        mean = (sizes * self._middles).sum(axis=-1, keepdims=True) / total
        middles, knots = self._middles - mean, self._knots - mean
        count, first, second = (_above(each) for each in (sizes, sizes * middles, sizes * middles**2))
        spread = (sizes * middles**2).sum(axis=-1, keepdims=True) + TINY
        beyond, trend = _above(sums), (sums * middles).sum(axis=-1, keepdims=True)

        def score(moments: Array, size: Array) -> Array:
            return np.asarray(np.square(moments).sum(axis=0) / (np.maximum(size, 0) + 1e-6 * total))

        overlap = second - knots * first
        hinge = _above(sums * middles) - knots * beyond - trend * (overlap / spread)
        size = overlap - knots * (first - knots * count) - (first - knots * count) ** 2 / total - overlap**2 / spread
        levels = score(sums, sizes * (1 - sizes / total)) * self._is_level
        steps = score(beyond, count * (1 - count / total)) * self._is_edge
        hinges = score(hinge, size) * self._is_edge + score(trend, spread) * self._is_ordered[:, None]
        return np.array([levels, steps, hinges * (self._is_edge | ~self._is_edge.any(axis=1, keepdims=True))])


def _above(amounts: Array) -> Array:
    """For each bin, the sum over those that lie above it."""
    running = np.cumsum(amounts, axis=-1)
    return np.asarray(running[..., -1:] - running)


def highest(scores: Array, needed: float) -> Iterator[tuple[int, ...]]:
    """The places of the highest. A rough score may be too low, so half of what is needed will do."""
    places = np.flatnonzero(scores > needed / 2)
    places = places[np.argsort(-scores.flat[places], kind="stable")[: 2 * SHORTLIST]]
    return zip(*(each.tolist() for each in np.unravel_index(places, scores.shape)), strict=True)
