"""What joins the linear model of one node to that of the next, as sums over blocks of rows.

With Φ⁺ the next node's terms where each row leads, averaged over the policy's actions, the moments of an outcome
r + Φ⁺β⁺ are Φ'Wr + (Φ'WΦ⁺)β⁺. Once those two sums are known, a step of the recursion reads no rows.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import block_array, csr_array

from ....arrays import Array, spread
from ....chunks import map_chunks
from ...data.nodes import OVER
from .fits import Linear
from .pairs import Pairs, joined
from .terms import Product, Readings

_BLOCK: Final = 1_000_000
"""Numbers."""

Done = TypeVar("Done")


class _Side(NamedTuple):
    """Φ or Φ⁺ at a block of rows, before it is worked out. It holds copies, so it can be sent to another process."""

    terms: Sequence[Product]
    pairs: Pairs
    groups: Array | None
    group_count: int
    averaging: Any = None
    """Takes the pairs to the rows, if they are not the same."""

    def matrices(self) -> tuple[Array, Any]:
        """By row: the terms, and the sparse marks of the groups."""
        size, terms = len(self.pairs), Readings(self.pairs).matrix(self.terms).T
        marks = csr_array((size, 0))
        if self.groups is not None:
            marks = csr_array((np.ones(size), self.groups, np.arange(size + 1)), shape=(size, self.group_count))
        return (terms, marks) if self.averaging is None else (self.averaging @ terms, self.averaging @ marks)


class _Block(NamedTuple):
    own: _Side
    following: _Side
    weights: Array
    rewards: Array


class RegressionLink:
    def __init__(self, own: Linear, following: Linear, executor: Executor | None) -> None:
        self.own = own
        self._following = following
        self._executor = executor
        self.node, self.rows, self.weights = own.node, own.rows, own.model.solver.weights
        self.rewards = self.row_moments(own.node.rewards[own.rows, None])
        self.transitions: Any = sum(self._mapped(_transitions, len(own.model.terms)))

    @property
    def inflation(self) -> Array:
        return self.own.model.inflation

    def solve(self, moments: Array) -> Array:
        return self.own.model.solver.solve(moments)

    def at_rows(self, coefficients: Array) -> Array:
        return self.own.model.solver.design.times(coefficients)

    def row_moments(self, amounts: Array) -> Array:
        return self.own.model.solver.design.moments(self.weights[:, None] * amounts)

    def values(self, coefficients: Array) -> Array:
        return self.own.values(coefficients)

    def moments(self, arriving: Array) -> Array:
        return self.own.moments(arriving)

    def stiffened(self, stiffness: float) -> "RegressionLink":
        """With no smaller penalty than this. The sums stay the same."""
        link = copy(self)
        link.own = replace(self.own, model=replace(self.own.model, stiffness=stiffness))
        return link

    def weighted_residuals(self, weights: Array, counts: Array, own: Array, later: Array) -> Array:
        """Σ_k Φθ_k (c_k r + Φ⁺β⁺_k - Φβ_k), by row and column.

        The θ are by coefficient and k, the c by k and column, and the β by coefficient, k and column.
        """
        task = partial(_weighted_residuals, weights, counts, later, own)
        return np.vstack(list(self._mapped(task, len(self.own.model.terms) + counts.size)))

    def _mapped(self, task: Callable[[_Block], Done], width: int) -> Iterator[Done]:
        blocks = self._blocks(max(256, _BLOCK // width))
        return map_chunks(task, blocks, self._executor) if self._executor else map(task, blocks)

    def _blocks(self, size: int) -> Iterator[_Block]:
        node, rows, model = self.own.node, self.own.rows, self.own.model
        design, target, wanted = model.solver.design, self._following.target, self._following.model.at_wanted
        starts = np.searchsorted(target.point, np.arange(self._following.node.points.size + 1))
        for start in range(0, len(rows), size):
            block = slice(start, start + size)
            point = node.following[rows[block]]
            row, position = spread(np.where(point == OVER, 0, starts[point + 1] - starts[point]))
            entry = starts[point[row]] + position
            averaging = csr_array((target.chance[entry], (row, np.arange(len(row)))), shape=(len(point), len(row)))
            yield _Block(
                _Side(design.terms, joined([design.pairs[block]]), _at(design.groups, block), design.count),
                _Side(wanted.terms, joined([wanted.pairs[entry]]), _at(wanted.groups, entry), wanted.count, averaging),
                model.solver.weights[block],
                node.rewards[rows[block]],
            )


def _at(groups: Array | None, places: Array | slice) -> Array | None:
    return None if groups is None else groups[places]


def _transitions(block: _Block) -> Any:
    (terms, marks), following = block.own.matrices(), block.following.matrices()
    terms, marks = terms.T * block.weights, marks.T * block.weights
    if not (block.own.group_count or block.following.group_count):
        return terms @ following[0]
    return block_array([[csr_array(left @ right) for right in following] for left in (terms, marks)], format="csr")


def _weighted_residuals(weights: Array, counts: Array, later: Array, own: Array, block: _Block) -> Array:
    def times(matrices: tuple[Array, Any], coefficients: Array) -> Array:
        (terms, marks), flat = matrices, coefficients.reshape(len(coefficients), -1)
        product = terms @ flat[: terms.shape[1]]
        if marks.shape[1]:
            product += marks @ flat[terms.shape[1] :]
        return np.asarray(product.reshape(len(terms), *coefficients.shape[1:]))

    here = block.own.matrices()
    shares = times(here, weights)
    changes = times(block.following.matrices(), later)
    changes -= times(here, own)
    return np.asarray(block.rewards[:, None] * (shares @ counts) + np.einsum("ik,ikc->ic", shares, changes))
