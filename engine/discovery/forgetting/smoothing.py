"""A nuisance model for a long window of discrete members, of which few states recur often enough for a table.

Q is linear: each level of each member has an effect, alone and with each level of an action, and so has each cell of
the actions' causes. That shape does not bias a value, since the weights invert the chances b in those cells:

    w(s, a) = r(s) (1 + Σ_j [g(a_j | s) / b(a_j | s) - 1])

Here j runs over the actions that add up, and r is the ratio of the policy's law of the state to the logs'. It is linear
too, and moves towards a table as far as the residuals show states to differ (Fay and Herriot 1979). Last, w is
calibrated to balance the terms of Q (Deville and Särndal 1992).
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Final

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.sparse import csr_array

from ...arrays import Array, grouped, ratio
from ...estimation.data.nodes import Node
from ...estimation.nuisance.protocol import Limits
from ...estimation.nuisance.tables import CellMeans
from ...estimation.targets.target import Target
from ...estimation.thresholds import MANY_LEVELS
from ...model.terms import Term

_MOST_TERMS: Final = 1_000
_RIDGE: Final = 0.5
"""In rows that show no effect."""
_MOST_LEVERAGE: Final = 0.9
_UNLUCKY: Final = 300
"""An action with a chance of 2% would show among so many rows."""
_MOST_BRIDGED: Final = 0.1
"""Smaller cells of its causes may lack it by chance, unless they hold this share of all rows."""
_ROUNDS: Final = 5


def can_smooth(node: Node, causes: Collection[Term], adds_up: bool) -> bool:
    states = sum(map(_count, _state_levels(node, causes)))
    is_discrete = all(len(np.unique(column)) <= MANY_LEVELS for column in node.points.columns)
    return is_discrete and states * (1 + sum(map(_count, _factors(node, adds_up)))) <= _MOST_TERMS


def _state_levels(node: Node, causes: Collection[Term]) -> list[Array]:
    """By point: a constant, the cell of the causes, and the level of each member."""
    points = node.points
    parents = [column for term, column in zip(points.terms, points.columns, strict=True) if term in causes]
    return [grouped(columns, points.size).ids for columns in ([], parents, *([c] for c in points.columns))]


def _factors(node: Node, adds_up: bool) -> list[Array]:
    """For each action that adds to the others, its level in each option."""
    options = node.options
    return [grouped([c], options.size).ids for c in options.columns] if adds_up else [np.arange(options.size)]


class SmoothedTables:
    """For a decision. Weights are scaled to count rows, and a cell is a point with an option."""

    def __init__(self, node: Node, causes: Collection[Term], adds_up: bool) -> None:
        self.node, points = node, node.points
        self.factors = _factors(node, adds_up)
        self.scale = node.counts.sum() / node.weights.sum()
        self.cell, examples = grouped([node.point, node.option], len(node.rows))
        self.point, self.option = node.point[examples], node.option[examples]
        self.sizes = np.bincount(self.cell, node.weights) * self.scale
        self._point_sizes = np.bincount(self.point, self.sizes, points.size)
        self._levels = _state_levels(node, causes)
        self._parents = self._levels[1]
        self.design = self.terms(self.point, self.option)
        self.gram = (self.design.T @ self.design.multiply(self.sizes[:, None])).toarray()

    def terms(self, point: Array, option: Array) -> Any:
        """By pair and term. Each pair has one term of each block."""
        return _one_hot([levels[point] * width + action[option] for levels, action, width in self._blocks], self.widths)

    @cached_property
    def everywhere(self) -> Any:
        """The terms of every option at every point."""
        return self.terms(*np.indices((self.node.points.size, self.node.options.size)).reshape(2, -1))

    @cached_property
    def widths(self) -> list[int]:
        """Of each block of terms."""
        return [_count(levels) * width for levels, _, width in self._blocks]

    @cached_property
    def _blocks(self) -> list[tuple[Array, Array, int]]:
        size = self.node.options.size
        pairs = [(levels, action) for action in (np.zeros(size, int), *self.factors) for levels in self._levels]
        pairs += [(self._levels[0], np.arange(size))] * (len(self.factors) > 1)
        return [(levels, action, _count(action)) for levels, action in pairs]

    def sums(self, outcomes: Array) -> Array:
        """By cell and column."""
        weights = self.node.weights * self.scale
        return np.column_stack([np.bincount(self.cell, weights * column) for column in outcomes.T])

    def solve(self, moments: Array) -> Array:
        return np.asarray(cho_solve(self._factored, moments, check_finite=False))

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        return np.asarray((option >= 0) & self._support[self._parents[point], option])

    def fit(self, outcomes: Array, target: Target, limits: Limits) -> "SmoothedFit":
        mean = np.average(outcomes, axis=0, weights=self.node.weights)
        coefficients = self.solve(self.design.T @ self.sums(outcomes - mean))
        size, places = self.node.points.size, (target.point, np.arange(len(target.point)))
        to_points = csr_array((target.chance, places), shape=(size, len(target.point)))
        chosen = self.terms(target.point, target.option)
        values = to_points @ np.clip(mean + chosen @ coefficients, *limits)
        fitted = np.clip(mean + self.design @ coefficients, *limits)
        left = outcomes[:, -1] - fitted[self.cell, -1]
        sums = np.bincount(self.point, self.sums(left[:, None])[:, 0], size)
        return SmoothedFit(self, target, chosen, values, fitted, _trust(sums, self._point_sizes, self.noise(left)))

    def noise(self, residuals: Array) -> float:
        """The variance of one transition's outcome."""
        node = self.node
        within = node.tally.squares if node.pays.any() else 0.0
        return float((node.weights @ (residuals * self.inflation) ** 2 + within) / node.weights.sum())

    def action_values(self, outcomes: Array, limits: Limits) -> Array:
        size = self.node.points.size
        return np.asarray((self.everywhere @ self.solve(self.design.T @ self.sums(outcomes))).reshape(size, -1))

    def propensities(self) -> Array:
        return CellMeans(self.node).propensities()

    def inverse_chances(self, target: Target) -> Array:
        """For each cell, the bracket of w."""
        size = self.node.points.size
        total = (1.0 - len(self.factors)) * np.bincount(target.point, target.chance, size)[self.point]
        for levels, chances in zip(self.factors, self._chances, strict=True):
            wanted = _table(target.point, levels[target.option], target.chance, chances.shape)
            total += (wanted / chances)[self.point, levels[self.option]]
        return np.asarray(total)

    def state_ratios(self, arriving: Array, trust: Array) -> Array:
        """For each point, r over the number of rows."""
        states, factored = self._states
        smooth = states @ cho_solve(factored, states.T @ arriving, check_finite=False)
        return np.asarray(smooth + trust * (arriving - smooth * self._point_sizes))

    @cached_property
    def inflation(self) -> Array:
        spreads = self.design.multiply(self.design @ self.solve(np.eye(len(self.gram)))).sum(axis=1)
        leverages = spreads[self.cell] * self.scale * self.node.weights / self.node.counts
        return np.asarray(1 / np.sqrt(1 - np.minimum(leverages, _MOST_LEVERAGE)))

    @cached_property
    def _factored(self) -> Any:
        return cho_factor(self.gram + _RIDGE * np.eye(len(self.gram)))

    @cached_property
    def _states(self) -> tuple[Any, Any]:
        states = _one_hot(self._levels, [_count(levels) for levels in self._levels])
        gram = (states.T @ states.multiply(self._point_sizes[:, None])).toarray()
        return states, cho_factor(gram + _RIDGE * np.eye(len(gram)))

    @cached_property
    def _taken(self) -> list[Array]:
        """For each factor, the rows by cell of the causes and by level."""
        shapes = ((_count(self._parents), _count(levels)) for levels in self.factors)
        return [
            _table(self._parents[self.point], levels[self.option], self.sizes, shape)
            for levels, shape in zip(self.factors, shapes, strict=True)
        ]

    @cached_property
    def _chances(self) -> list[Array]:
        """For each factor, b by point and level."""
        padded = (taken + 1 / taken.shape[1] for taken in self._taken)
        return [(each / each.sum(axis=1, keepdims=True))[self._parents] for each in padded]

    @cached_property
    def _support(self) -> Array:
        """By cell of the causes, and option."""
        found = []
        for levels, taken in zip(self.factors, self._taken, strict=True):
            sizes, is_absent = taken.sum(axis=1), taken == 0
            by_chance = (sizes @ is_absent < _MOST_BRIDGED * sizes.sum()) & (sizes < _UNLUCKY)[:, None]
            found.append((~is_absent | by_chance)[:, levels])
        return np.asarray(np.all(found, axis=0))


@dataclass
class SmoothedFit:
    tables: SmoothedTables
    target: Target
    chosen: Any
    """The terms of the target's entries."""
    values: Array
    fitted: Array
    """By cell."""
    trust: Array
    """By point, in its own residuals."""

    @property
    def inflation(self) -> Array:
        return self.tables.inflation

    def residuals(self, outcomes: Array) -> Array:
        return np.asarray(outcomes - self.fitted[self.tables.cell])

    def weights(self, arriving: Array) -> Array:
        tables, target = self.tables, self.target
        weights = tables.state_ratios(arriving, self.trust)[tables.point] * tables.inverse_chances(target)
        wanted = self.chosen.T @ (arriving[target.point] * target.chance)
        weights += tables.design @ tables.solve(wanted - tables.design.T @ (tables.sizes * weights))
        return np.asarray(weights[tables.cell] * tables.scale)

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> float:
        return 0.0

    def drift(self, arriving: Array) -> float:
        return 0.0


class ShrunkValues:
    """Q by point and option, for a rule that reads the members at some positions.

    Each block of terms is shrunk by as much as its evidence asks (MacKay 1992), so a member that tells nothing moves no
    rule. What is left in each cell of the rule's own table is added, shrunk likewise.
    """

    def __init__(self, tables: SmoothedTables, readable: Collection[int]) -> None:
        self._tables = tables
        points = tables.node.points
        self._read = grouped([points.columns[n] for n in readable], points.size).ids
        self._block = np.repeat(np.arange(len(tables.widths)), tables.widths)
        self._penalties = np.ones(len(tables.widths))
        self._uses = 0
        self._inverse = np.zeros(0)

    def __call__(self, outcomes: Array) -> Array:
        tables, node = self._tables, self._tables.node
        mean = np.average(outcomes[:, 0], weights=node.weights)
        sums = tables.sums(outcomes - mean)[:, 0]
        moments = tables.design.T @ sums
        noise = tables.noise(outcomes[:, 0] - mean - (tables.design @ tables.solve(moments))[tables.cell])
        self._uses += 1
        # The outcomes of steps that share a node differ less and less, so the penalties are renewed ever more rarely.
        for _ in range(_ROUNDS * (self._uses.bit_count() == 1)):
            self._renew(moments, noise)
        coefficients = self._inverse @ moments
        values = mean + (tables.everywhere @ coefficients).reshape(node.points.size, -1)
        sums = sums - tables.sizes * (tables.design @ coefficients)
        for levels in (np.zeros(node.options.size, int), *tables.factors):
            cells = self._read[tables.point], levels[tables.option]
            shape = _count(self._read), _count(levels)
            totals = _table(*cells, sums, shape)
            effects = totals * _trust(totals, _table(*cells, tables.sizes, shape), noise)
            sums = sums - tables.sizes * effects[cells]
            values += effects[self._read][:, levels]
        return np.asarray(values)

    def _renew(self, moments: Array, noise: float) -> None:
        penalties = self._penalties[self._block]
        self._inverse = np.linalg.inv(self._tables.gram + np.diag(penalties))
        freedoms = np.bincount(self._block, 1 - penalties * self._inverse.diagonal())
        squares = np.bincount(self._block, (self._inverse @ moments) ** 2)
        self._penalties = np.clip(noise * freedoms / np.maximum(squares, 1e-300), 1e-3, 1e9)


def _trust(sums: Array, sizes: Array, noise: float) -> Array:
    """What turns the sums of some groups into their empirical Bayes means. Their spread is estimated by moments."""
    spread = max(0, ratio(sums**2, sizes).sum() - noise * np.count_nonzero(sizes)) / sizes.sum()
    return ratio(spread * (sizes > 0), spread * sizes + noise)


def _count(levels: Array) -> int:
    return int(levels.max(initial=0)) + 1


def _table(rows: Array, columns: Array, amounts: Array, shape: tuple[int, ...]) -> Array:
    return np.bincount(rows * shape[1] + columns, amounts, shape[0] * shape[1]).reshape(shape).astype(float)


def _one_hot(levels: Sequence[Array], widths: Sequence[int]) -> Any:
    """Side by side, the indicators of each of some columns."""
    places = (np.array(levels).T + np.cumsum([0, *widths[:-1]])).ravel()
    starts = len(levels) * np.arange(len(levels[0]) + 1)
    return csr_array((np.ones(len(places)), places, starts), shape=(len(levels[0]), sum(widths)))
