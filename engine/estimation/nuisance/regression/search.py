"""Forward selection of terms, for several responses at once.

A round scores every step, hinge and level of every variable from running sums over its bins: alone, and times the
terms that are already in. One matrix product scores every pair of lines. The best few are then tested exactly, against
all that is in. A term gets in if chance would not give its score to more than `luck` of its kind.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtri

from ....arrays import Array
from .candidates import SHORTLIST, TINY, Bins, Lines, Scan
from .pairs import Pairs, some_of
from .terms import CONSTANT, Factor, Product, Readings, Variable

MOST_ROWS: Final = 60_000
_MOST_NUMBERS: Final = 2_000_000
_FINE: Final = 256
"""Bins, for a variable alone: a jump must be placed exactly."""
_COARSE: Final = 32
_PLACES: Final = 12
"""About so many independent tests are in a scan of one variable."""
_PARENTS: Final = 12
_MOST_FACTORS: Final = 4
_MOST_IN_TRIPLES: Final = 20
"""Variables."""
_MOST_ROUNDS: Final = 10
_MOST_TERMS: Final = 200
_ROWS_A_TERM: Final = 10
_NEW: Final = 1e-4
"""The share of a term that the others must leave unexplained."""
_EXACT: Final = 1e-9
"""A response is fitted exactly once this share of its variance is left."""
_DISTINCT: Final = 0.1
"""Responses that differ by less than this share of their variance count as one."""
_FEW: Final = 2
"""A round that adds no more terms, and none clearly, is the last."""
_CLEAR: Final = 2
"""A term got in clearly if it had so many times the score that it needed."""


class Found(NamedTuple):
    terms: list[Product]
    doubtful: set[Product]
    """Those that only just got in, and bend or jump in several variables at once. Such terms piece together a shape
    that none of them has, so more of their kind were too faint to get in."""


def searched_rows(count: int, variables: int) -> Array | slice:
    return some_of(count, min(MOST_ROWS, _MOST_NUMBERS // max(1, variables)))


class Search:
    """`weights` are those of the pairs, and `counts` how many transitions each stands for.

    One that `is_polynomial` tries only lines, and products of two or three.
    """

    def __init__(
        self, variables: Sequence[Variable], pairs: Pairs, weights: Array, counts: Array, is_polynomial: bool = False
    ) -> None:
        self._is_polynomial = is_polynomial
        self._rows = searched_rows(len(pairs), len(variables))
        self._readings = Readings(pairs[self._rows])
        self._variables = [each for each in variables if len(pairs) and np.ptp(self._readings[each])]
        self._counts = counts[self._rows].astype(np.float32)
        self._size = float(self._counts.sum())
        weights = weights[self._rows]
        self._roots = np.sqrt(weights * (self._size / (weights.sum() or 1))).astype(np.float32)

    def extended(
        self, terms: Sequence[Product], responses: Array, luck: float, parents: Sequence[Product] = ()
    ) -> Found:
        """The terms that are wanted beside these. `responses` are by response and pair. `parents` are always tried."""
        if not self._variables:
            return Found([], set())
        chosen, doubtful = list(terms), set[Product]()
        most = len(terms) + int(min(_MOST_TERMS, self._size / _ROWS_A_TERM, len(self._counts) / 4))
        responses = responses[:, self._rows]
        responses = responses - responses.mean(axis=1, keepdims=True)
        scales = np.abs(responses).max(axis=1, keepdims=True)
        residuals = (responses / np.where(scales > 0, scales, 1) * self._roots).astype(np.float32)
        floor = _EXACT * float(np.square(residuals).sum(axis=1).max())
        axes = _orthonormal(self._columns(chosen))
        residuals -= (residuals @ axes.T) @ axes
        for round_ in range(_MOST_ROUNDS):
            white = _whitened(residuals, floor) * np.float32(np.sqrt(self._size))
            if not len(white) or len(chosen) >= most:
                break
            shortlist = self._shortlist(white, parents, _parents(chosen, round_), luck, chosen)
            added, new = self._tested(shortlist, axes, white, most - len(chosen))
            if not added:
                break
            chosen += added
            doubtful.update(term for term, margin in added.items() if margin < _CLEAR and _is_piece(term))
            if len(added) <= _FEW and max(added.values()) < _CLEAR:
                break
            axes = np.vstack([axes, new])
            residuals -= (residuals @ new.T) @ new
        return Found(chosen[len(terms) :], doubtful)

    def _columns(self, terms: Sequence[Product]) -> Array:
        columns = self._readings.matrix(terms, np.float32)
        columns *= self._roots
        return columns

    def _shortlist(
        self, white: Array, given: Sequence[Product], parents: Sequence[Product], luck: float, chosen: Sequence[Product]
    ) -> dict[Product, float]:
        """Each with the score that it needs."""

        def needed(tests: float) -> float:
            return float(chdtri(len(white), min(0.05, luck / tests)))

        count, parents = len(self._variables), list(dict.fromkeys([*given, *parents]))
        found = list(self._lines.alone(white, needed(count)))
        found += self._lines.in_pairs(white, needed(count * (count + 1) / 2))
        for parent, column in zip(given, self._columns(given), strict=True):
            found += self._lines.in_pairs_times(parent, column, white, needed(len(given) * count * (count + 1) / 2))
        if self._is_polynomial:
            found += self._lines.in_triples(white, needed(count**3)) if count <= _MOST_IN_TRIPLES else ()
        else:
            alone, coarse = self._bins
            found += alone.candidates(white, needed(count * _PLACES))
            if parents:
                scan = Scan(coarse, parents, self._columns(parents))
                found += scan.candidates(white, needed(count * _PLACES * len(parents)))
        found.sort(key=lambda candidate: -candidate.merit)
        shortlist: dict[Product, float] = {}
        for candidate in found[: SHORTLIST + len(chosen) // 4]:
            for term in candidate.terms:
                shortlist[term] = min(candidate.needed, shortlist.get(term, np.inf))
        return shortlist

    def _tested(
        self, shortlist: dict[Product, float], axes: Array, white: Array, room: int
    ) -> tuple[dict[Product, float], Array]:
        """The terms that get in, one at a time, with their scores over what they needed; and the axes that they add."""
        offered, needed = list(shortlist), np.array(list(shortlist.values()))
        columns = self._columns(offered)
        whole, along = np.einsum("ij,ij->i", columns, columns), columns @ axes.T
        least = _NEW * whole + TINY
        sizes = whole - np.square(along).sum(axis=1)
        scores = (columns @ white.T).astype(float)
        kept = np.flatnonzero(sizes > least)
        if not (np.square(scores).sum(axis=1) > needed * sizes)[kept].any():
            return {}, axes[:0]
        terms, needed, least, scores = [offered[n] for n in kept], needed[kept], least[kept], scores[kept]
        columns = columns[kept]
        columns -= along[kept] @ axes
        gram = (columns @ columns.T).astype(float)
        # Where the noise is larger than usual, or a few rows make the whole score, it counts for less.
        noise = np.square(columns) @ (np.square(white).mean(axis=0) / self._counts)
        noise = np.maximum(noise / np.maximum(gram.diagonal(), least), 1)
        added: dict[int, float] = {}
        while terms and len(added) < room:
            sizes = gram.diagonal()
            gains = np.square(scores).sum(axis=1) / np.maximum(sizes, least) * (sizes > least)
            best = int(np.argmax(gains - needed * noise))
            if gains[best] < needed[best] * noise[best]:
                break
            added[best] = gains[best] / (needed[best] * noise[best])
            slopes = gram[:, best] / sizes[best]
            scores -= np.outer(slopes, scores[best])
            gram -= np.outer(slopes, gram[best])
        new = columns[list(added)]
        return {terms[n]: margin for n, margin in added.items()}, _orthonormal(new - (new @ axes.T) @ axes)

    @cached_property
    def _lines(self) -> Lines:
        factors = [Factor(variable) for variable in self._variables if variable.shape != "none"]
        return Lines(factors, self._readings.matrix([(factor,) for factor in factors], np.float32), self._roots)

    @cached_property
    def _bins(self) -> tuple[Scan, Bins]:
        """The scan of each variable alone, and the bins for products."""
        values = np.array([self._readings[variable] for variable in self._variables])
        order = np.argsort(values, axis=1)
        values = np.take_along_axis(values, order, axis=1)
        finest = min(_FINE, max(_COARSE, values.shape[1]))
        fine, coarse = (Bins(self._variables, values, order, width) for width in (finest, _COARSE))
        return Scan(fine, [CONSTANT], self._roots[None]), coarse


def _is_piece(term: Product) -> bool:
    return len({factor.variable for factor in term}) > 1 and any(factor.kind != "line" for factor in term)


def _whitened(residuals: Array, floor: float) -> Array:
    """Uncorrelated rows of length 1. A response with no more than `floor` left is done with."""
    squares = np.square(residuals).sum(axis=1)
    residuals = residuals[squares > floor] / np.sqrt(squares[squares > floor, None])
    sizes, directions = np.linalg.eigh(residuals @ residuals.T)
    return np.asarray((directions[:, sizes > _DISTINCT] / np.sqrt(sizes[sizes > _DISTINCT])).T @ residuals)


def _parents(chosen: Sequence[Product], round_: int) -> list[Product]:
    """The terms that are in, and their factors. Where there are many: the latest, and others in turn."""
    pool = [term for term in chosen if 0 < len(term) < _MOST_FACTORS]
    pool = list(dict.fromkeys([*((factor,) for term in chosen for factor in term if len(term) > 1), *pool]))
    if len(pool) <= _PARENTS:
        return pool
    earlier = np.random.default_rng([round_, len(pool)]).permutation(len(pool) - _PARENTS // 3)
    return [*(pool[n] for n in earlier[: _PARENTS - _PARENTS // 3]), *pool[-(_PARENTS // 3) :]]


def _orthonormal(columns: Array) -> Array:
    """Rows that span the same as these."""
    if not len(columns):
        return columns
    precise = columns.astype(float)
    gram = precise @ precise.T
    scales = 1 / np.sqrt(gram.diagonal() + TINY)
    sizes, axes = np.linalg.eigh(gram * scales * scales[:, None])
    is_spanned = sizes > 1e-9
    return np.asarray((axes[:, is_spanned] * scales[:, None] / np.sqrt(sizes[is_spanned])).T @ precise, np.float32)
