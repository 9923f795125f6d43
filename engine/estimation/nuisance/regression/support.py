"""Where the logs never take an action, or never follow it up. A regression must not reach into such a gap."""

from functools import cache, cached_property
from typing import Any, Final

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node
from ...thresholds import EXPECTED_IN_CATEGORY, EXPECTED_IN_GAP, SMALLEST_GAP, WIDE_GAP
from .boosting import QUIET, dataset, leaves_of
from .features import Features

_TREE: Final = QUIET | {"num_leaves": 12, "min_sum_hessian_in_leaf": 10, "min_data_per_group": 10, "cat_smooth": 1}
_MOST_SCORES: Final = 4


class Overlap:
    """A tree looks for regions with no such row. One is a gap only if chance does not explain it."""

    def __init__(self, features: Features, node: Node) -> None:
        self.features = features
        self.node = node
        self._arrived = np.flatnonzero(node.mass)
        counts = np.ones(node.points.size) if node.tally.counts.max(initial=0) <= 1 else node.mass
        self._counts = counts[self._arrived]
        taken = np.full(node.points.size, -1)
        taken[node.point] = node.option
        self._taken = taken[self._arrived]
        self.of = cache(self._supported)

    def _supported(self, option: int) -> Array:
        """For each point, whether the logs show the option's outcome in such states."""
        node, is_taken = self.node, self._taken == option
        # A loss is judged only among those who took the action.
        at_stake = np.ones(len(is_taken), bool)
        if node.role == "loss" and node.points.natural is not None:
            at_stake = node.points.natural[self._arrived] == option
        supported = np.full(node.points.size, is_taken.any())
        counts = self._counts * at_stake
        if not is_taken.any() or not self.features.all or counts @ ~is_taken < EXPECTED_IN_CATEGORY:
            return supported
        rate = counts @ is_taken / counts.sum()
        for feature in (each for each in self.features.all if each.is_text or len(each.levels) == 2):
            sizes, events = self._tallied(feature.level, counts, is_taken)
            supported &= ~((events == 0) & (sizes * rate >= EXPECTED_IN_CATEGORY))[feature.level]
        if counts @ ~is_taken >= SMALLEST_GAP:
            leaves = leaves_of(_TREE, self._dataset.set_label(is_taken * 1.0).set_weight(counts), self._inputs)
            supported &= ~_gaps(*self._tallied(leaves, counts, is_taken))[leaves]
        return supported

    def _tallied(self, groups: Array, counts: Array, is_taken: Array) -> tuple[Array, Array]:
        own = groups[self._arrived]
        size = groups.max() + 1
        return np.bincount(own, counts, size), np.bincount(own, counts * is_taken, size)

    @cached_property
    def _inputs(self) -> Array:
        """The features, and linear scores for the commonest actions, which show a gap whose edge runs aslant."""
        matrix, numbers = self.features.for_trees, self.features.numbers
        if len(numbers) < 2:
            return matrix
        lines = np.column_stack([feature.tame for feature in numbers])
        commonest = np.argsort(-np.bincount(self.node.option))[:_MOST_SCORES]
        own = lines[self._arrived] - lines[self._arrived].mean(axis=0)
        moments = own.T @ (self._taken[:, None] == commonest)
        return np.column_stack([matrix, lines @ np.linalg.solve(own.T @ own + np.eye(len(numbers)), moments)])

    @cached_property
    def _dataset(self) -> Any:
        return dataset(self._inputs[self._arrived], self._counts, self.features)


def _gaps(sizes: Array, events: Array) -> Array:
    """The leaves with no event, although many were to be expected even at the lowest rates seen elsewhere."""
    is_gap = np.zeros(len(sizes), bool)
    others = np.flatnonzero(events)
    others = others[np.argsort(ratio(events, sizes)[others])]
    for leaf in np.flatnonzero((events == 0) & (sizes >= SMALLEST_GAP)):
        lowest = others[: np.searchsorted(np.cumsum(sizes[others]), 2 * sizes[leaf]) + 1]
        compared = others if sizes[leaf] >= WIDE_GAP else lowest
        is_gap[leaf] = sizes[leaf] * events[compared].sum() / sizes[compared].sum() >= EXPECTED_IN_GAP
    return is_gap
