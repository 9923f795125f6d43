"""Ridge regression with a shape that all actions share, and a departure from it for each."""

from functools import lru_cache
from typing import Final

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from .basis import MOST_CURVED, Basis, choose_basis
from .features import Features

PENALTIES: Final = np.logspace(-2, 6, 17)
_CAUTION: Final = 1.4
"""Cross-validation tends to smooth too little, unless each degree of freedom counts a little more (Kim and Gu)."""
_DEPARTURE: Final = 2
"""How much more an action's own curves are shrunk than the shared ones."""
_FEW_COLUMNS: Final = 3


class Ridge:
    """Minimises Σ w (y - b(s)·(β + β_a))² + λ β'Λβ. One eigendecomposition serves every y and λ, and the weights too.

    Functions are held as tables by point, option and column.
    """

    def __init__(self, basis: Basis, node: Node, weights: Array) -> None:
        self.basis = basis
        self.node = node
        self.weights = weights
        (matrix, penalties, own, _), options = basis, node.options.size
        self._terms = terms = matrix.shape[1]
        self._rows = [np.flatnonzero(node.option == option) for option in range(options)]
        gram = np.zeros((terms + own * options,) * 2)
        for option, rows in enumerate(self._rows):
            rooted = matrix[node.point[rows]] * np.sqrt(weights[rows, None])
            block = rooted.T @ rooted
            place = slice(terms + option * own, terms + (option + 1) * own)
            gram[:terms, :terms] += block
            gram[place, :terms] = block[:own]
            gram[place, place] = block[:own, :own]
        scales = np.concatenate([penalties, *[_departures(penalties[:own], node)] * options]) ** -0.5
        sizes, axes = np.linalg.eigh(gram * scales * scales[:, None])
        is_spanned = sizes > 1e-15 * sizes[-1]
        self.sizes = sizes[is_spanned]
        self._axes = (axes * scales[:, None])[:, is_spanned]
        self.leverages = lru_cache(4)(self._leverages)

    def moments(self, point: Array, option: Array, values: Array) -> Array:
        """The sum of values times terms, along each axis. No pair of a point and an option may come twice."""
        table = np.zeros((len(self.basis.matrix), self.node.options.size, values.shape[1]))
        table[point, option] = values
        sums = _product(self.basis.matrix.T, table)
        own = sums[: self.basis.own].swapaxes(0, 1).reshape(-1, values.shape[1])
        return np.asarray(self._axes.T @ np.vstack([sums.sum(axis=1), own]))

    def solve(self, moments: Array, penalty: float) -> Array:
        """The function with these moments, shrunk."""
        coefficients = self._by_option(self._axes @ (moments / (self.sizes + penalty)[:, None]))
        return _product(self.basis.matrix, coefficients)

    def row_moments(self, outcomes: Array) -> Array:
        return self.moments(self.node.point, self.node.option, self.weights[:, None] * outcomes)

    def best_penalty(self, outcomes: Array, moments: Array) -> float:
        """By generalised cross-validation, for one column."""
        shrunk = 1 / (self.sizes + PENALTIES[:, None])
        squares = self.weights @ outcomes**2 - (shrunk * (2 - self.sizes * shrunk)) @ moments**2
        room = self.weights.sum() - _CAUTION * shrunk @ self.sizes
        if room[-1] <= 0:
            return float(PENALTIES[-1])
        return float(PENALTIES[room > 0][(np.maximum(squares, 0)[room > 0] / room[room > 0] ** 2).argmin()])

    def _by_option(self, coefficients: Array) -> Array:
        """By term, option and column: the shared coefficient plus the option's own."""
        own, options = self.basis.own, self.node.options.size
        whole = np.repeat(coefficients[: self._terms, None], options, axis=1)
        whole[:own] += coefficients[self._terms :].reshape(options, own, coefficients.shape[1]).swapaxes(0, 1)
        return whole

    def _leverages(self, penalty: float) -> Array:
        """How much of each row's fitted value comes from one of its own transitions."""
        roots = self._by_option(self._axes / np.sqrt(self.sizes + penalty))
        leverages = np.zeros(len(self.weights))
        for option, rows in enumerate(self._rows):
            terms = self.basis.matrix[self.node.point[rows]]
            leverages[rows] = np.einsum("ij,ij->i", terms @ (roots[:, option] @ roots[:, option].T), terms)
        return np.asarray(leverages * self.weights / self.node.counts)


class Ridges:
    """Fits share one ridge. Where its terms are a choice among many variables, it is made again as the fits double."""

    def __init__(self, features: Features, node: Node, weights: Array) -> None:
        self._features = features
        self._node = node
        self._weights = weights
        self._latest: Ridge | None = None
        self._fits = 0

    def next(self, outcomes: Array) -> Ridge:
        if self._latest is None or (self._fits.bit_count() == 1 and len(self._features.numbers) > MOST_CURVED):
            self._latest = Ridge(choose_basis(self._features, self._node, outcomes), self._node, self._weights)
        self._fits += 1
        return self._latest


def _product(matrix: Array, table: Array) -> Array:
    """BLAS copies the matrix before a product with another, which does not pay for a few columns."""
    columns = table.reshape(len(table), -1)
    product = (
        matrix @ columns if columns.shape[1] > _FEW_COLUMNS else np.column_stack([matrix @ c for c in columns.T.copy()])
    )
    return product.reshape(len(matrix), *table.shape[1:])


def _departures(penalties: Array, node: Node) -> Array:
    """An action's own level is free. Its own slopes are too, if it has the rows for them."""
    departures = penalties * _DEPARTURE
    is_line = (penalties < 0.01) & (np.arange(len(penalties)) > 0)
    departures[is_line] = 0.01 if node.counts.sum() > 100 * node.options.size * is_line.sum() else 0.3
    return departures
