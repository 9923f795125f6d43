"""Penalised least squares on some terms and the effects of one grouping. It minimises

    Σ w (y - φ'β - u[group])² + Σ λ_j β_j² + λ Σ u²

The groups' part of the normal equations is diagonal, so they are eliminated first, and may be as many as the rows.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Final

import numpy as np
from scipy.sparse import csc_array

from ....arrays import Array
from .pairs import Pairs
from .terms import Product, Readings, readable

_BLOCK: Final = 1_000_000
"""Numbers."""
_ROUNDING: Final = 1e-12
"""A ridge, as a share of each term's size, that rounding cannot undo where terms are collinear."""


class Design:
    """The matrix Φ: at each pair the terms, and then a 1 for its group. Unless kept, it is made block by block."""

    def __init__(
        self, terms: Sequence[Product], pairs: Pairs, is_kept: bool, groups: Array | None = None, count: int = 0
    ) -> None:
        self.terms = terms
        self.pairs = pairs
        self.groups = groups
        self.count = count
        """That of the groups."""
        self._kept = list(self._made()) if is_kept else None

    def blocks(self) -> Iterator[tuple[slice, Array]]:
        """Some pairs, and their terms by term and pair."""
        return self._made() if self._kept is None else iter(self._kept)

    def times(self, coefficients: Array) -> Array:
        """Φ B, by pair and column."""
        width = len(self.terms)
        values = np.empty((len(self.pairs), coefficients.shape[1]))
        for rows, matrix in self.blocks():
            values[rows] = (coefficients[:width].T @ matrix).T
        if self.groups is not None:
            values += coefficients[width:].take(self.groups, axis=0)
        return values

    def moments(self, amounts: Array) -> Array:
        """Φ' A, for amounts by pair and column."""
        sums = np.zeros((len(self.terms), amounts.shape[1]))
        for rows, matrix in self.blocks():
            sums += matrix @ amounts[rows]
        return sums if self.groups is None else np.vstack([sums, group_sums(self.groups, amounts, self.count)])

    def _made(self) -> Iterator[tuple[slice, Array]]:
        for rows, pairs in self.pairs.blocks(max(4096, _BLOCK // max(1, len(self.terms)))):
            yield rows, Readings(pairs).matrix(self.terms)


class SplitDesign(Design):
    """For several actions at each point. The terms of the state alone are worked out once for them all."""

    def __init__(self, terms: Sequence[Product], pairs: Pairs, is_kept: bool, groups: Array | None, count: int) -> None:
        super().__init__(terms, pairs, False, groups, count)
        of_state = readable(terms, pairs.states)
        self._is_of_state = np.array([term in of_state for term in terms] + [False] * count)
        self._at_points = Design(of_state, pairs.all_points(), is_kept)
        self._at_pairs = Design([term for term in terms if term not in of_state], pairs, is_kept, groups, count)

    def times(self, coefficients: Array) -> Array:
        values = self._at_pairs.times(coefficients[~self._is_of_state])
        values += self._at_points.times(coefficients[self._is_of_state]).take(self.pairs.point, axis=0)
        return values

    def moments(self, amounts: Array) -> Array:
        sums, size = np.empty((len(self._is_of_state), amounts.shape[1])), len(self._at_points.pairs)
        by_point = group_sums(self.pairs.point, amounts, size)
        sums[self._is_of_state] = self._at_points.moments(by_point)
        sums[~self._is_of_state] = self._at_pairs.moments(amounts)
        return sums


class LeastSquares:
    """With G = Φ'WΦ + Λ."""

    def __init__(self, design: Design, weights: Array, penalties: Array, group_penalty: float = 1.0) -> None:
        self.design = design
        self.weights = weights
        self.penalties = np.append(penalties, np.full(design.count, group_penalty))
        width = len(design.terms)
        gram, sums = np.diag(penalties), np.zeros((design.count, width))
        for rows, matrix in design.blocks():
            rooted = matrix * np.sqrt(weights[rows])
            gram += rooted @ rooted.T
            if design.groups is not None:
                sums += group_sums(design.groups[rows], (matrix * weights[rows]).T, design.count)
        self._sizes = self.penalties[width:].copy()
        if design.groups is not None:
            self._sizes += np.bincount(design.groups, weights, design.count)
        self._means = sums / self._sizes[:, None]
        gram[np.diag_indices(width)] *= 1 + _ROUNDING
        self._root = np.linalg.inv(np.linalg.cholesky(gram - sums.T @ self._means).T)
        """R, with R R' the terms' part of G⁻¹."""

    def solve(self, moments: Array) -> Array:
        """G⁻¹ M."""
        of_terms, of_groups = moments[: len(self._root)], moments[len(self._root) :]
        slopes = self._root @ (self._root.T @ (of_terms - self._means.T @ of_groups))
        return np.vstack([slopes, of_groups / self._sizes[:, None] - self._means @ slopes])

    def inverse(self, terms: list[int]) -> Array:
        """The part of G⁻¹ that these positions share."""
        return np.asarray(self._root[terms] @ self._root[terms].T)

    def fit(self, outcomes: Array) -> Array:
        """The coefficients, for outcomes by row and column. The first term is the constant."""
        centre = self.weights @ outcomes / (self.weights.sum() or 1)
        coefficients = self.solve(self.design.moments(self.weights[:, None] * (outcomes - centre)))
        coefficients[0] += centre
        return coefficients

    @cached_property
    def leverages(self) -> Array:
        """How much of each row's fitted value comes from its own outcome."""
        groups, shares = self.design.groups, np.zeros(len(self.weights))
        for rows, matrix in self.design.blocks():
            whitened = self._root.T @ (matrix if groups is None else matrix - self._means[groups[rows]].T)
            shares[rows] = np.einsum("ij,ij->j", whitened, whitened)
        return np.asarray(self.weights * (shares if groups is None else shares + 1 / self._sizes[groups]))


def group_sums(groups: Array, amounts: Array, count: int) -> Array:
    size = len(groups)
    return np.asarray(csc_array((np.ones(size), groups, np.arange(size + 1)), shape=(count, size)) @ amounts)


def plain_fit(terms: Sequence[Product], pairs: Pairs, weights: Array, responses: Array) -> tuple[Array, Array]:
    """The coefficients and the residuals, with hardly a penalty. `responses` are by response and pair."""
    design = Design(terms, pairs, is_kept=len(pairs) * len(terms) < 10 * _BLOCK)
    coefficients = LeastSquares(design, weights, np.full(len(terms), 1e-6 * weights.mean())).fit(responses.T)
    return coefficients, responses - design.times(coefficients).T
