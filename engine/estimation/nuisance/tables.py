"""Nuisance models for states that recur: each cell, a state with an action, has a mean and a weight of its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Array, grouped, positions, ratio
from ..data.nodes import Node
from ..targets.target import Target


class CellMeans:
    """Q(s, a) is the mean outcome in the cell, and a row's weight is the policy's chance of its cell over the logs'."""

    def __init__(self, node: Node) -> None:
        self.node = node
        state = node.points.state[node.point]
        self.cell, examples = grouped([state, node.option], len(state))
        self.state = state[examples]
        self.option = node.option[examples]
        self.size = len(examples)
        self.weights = np.bincount(self.cell, node.weights, self.size)
        self.counts = np.bincount(self.cell, node.counts, self.size)
        self.averaging = _matrix(node.weights / self.weights[self.cell], self.cell, np.arange(len(state)), self.size)
        """Takes a value for each row to the mean of each cell."""
        self._policy = lru_cache(2)(self._policy_matrices)

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        return self._cells(point, option) >= 0

    def fit(self, outcomes: Array, target: Target, limits: tuple[Array, Array]) -> "TableFit":
        means = self.averaging @ outcomes
        to_points, to_cells = self._policy(target)
        return TableFit(self, to_points @ means, means, to_cells)

    def action_values(self, outcomes: Array, limits: tuple[Array, Array]) -> Array:
        values = np.zeros((self.node.points.state.max(initial=-1) + 1, self.node.options.size))
        values[self.state, self.option] = self.averaging @ outcomes[:, 0]
        return np.asarray(values[self.node.points.state])

    def propensities(self) -> Array:
        node = self.node
        state = node.points.state
        if node.role == "loss":
            state = grouped([state, np.asarray(node.points.natural)], len(state)).ids
        shown = np.bincount(self.cell, node.weights if node.role == "loss" else node.tally.weights[node.rows])
        return ratio(shown[self.cell], np.bincount(state, node.mass)[state[node.point]])

    @cached_property
    def inflation(self) -> Array:
        """A row lies closer to a mean that it is part of than to the truth, by the factor that this undoes."""
        return np.asarray(np.sqrt(ratio(self.counts, self.counts - 1))[self.cell])

    @cached_property
    def seen_once(self) -> Array:
        return np.flatnonzero(self.counts[self.cell] == 1)

    def _cells(self, point: Array, option: Array) -> Array:
        wanted = [self.node.points.state[point], option]
        return positions(wanted, [self.state, self.option], (len(point), self.size))

    def policy_matrix(self, target: Target) -> Any:
        """Takes a value for each cell to its mean under the policy at each point."""
        places = target.point, self._cells(target.point, target.option)
        return csr_array((target.chance, places), shape=(self.node.points.size, self.size))

    def _policy_matrices(self, target: Target) -> tuple[Any, Any]:
        to_points = self.policy_matrix(target)
        return to_points, csr_array(to_points.T.multiply(1 / self.weights[:, None]))


@dataclass
class TableFit:
    table: CellMeans
    values: Array
    means: Array
    to_cells: Any

    def residuals(self, outcomes: Array) -> Array:
        return np.asarray(outcomes - self.means.take(self.table.cell, axis=0))

    @property
    def inflation(self) -> Array:
        return self.table.inflation

    def weights(self, arriving: Array) -> Array:
        return np.asarray((self.to_cells @ arriving).take(self.table.cell))

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        """A cell that was seen once shows no spread of its own, so it is given the covariances of all the outcomes."""
        node, once = self.table.node, self.table.seen_once
        if not len(once):
            return 0.0
        total = node.weights.sum()
        gaps = outcomes - node.weights @ outcomes / total
        spread = gaps.T @ (node.weights[:, None] * gaps)
        within = node.tally.squares if node.pays.any() else 0.0
        return np.asarray(np.square(weights[once] * node.weights[once]).sum() * (spread + within) / total)

    def drift(self, arriving: Array) -> float:
        return 0.0


def _matrix(values: Array, rows: Array, columns: Array, height: int) -> Any:
    return csr_array((values, (rows, columns)), shape=(height, len(columns)))
