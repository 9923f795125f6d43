"""Gradient-boosted trees, cross-fitted: each point is predicted by trees that never saw its unit."""

from functools import cached_property
from typing import Any, Final

import numpy as np

from ....arrays import Array
from ....extras import needs_extra
from ....logs.units import FOLDS
from ...data.nodes import Node
from .features import Features

with needs_extra("logs"):
    import lightgbm

QUIET: Final = {
    "objective": "l2",
    "metric": "none",
    "verbose": -1,
    "num_threads": 1,
    "force_col_wise": True,
    "deterministic": True,
    "min_data_in_bin": 1,
    "min_data_in_leaf": 1,
    "feature_pre_filter": False,
}
_TREES: Final = QUIET | {"learning_rate": 0.25, "num_leaves": 12, "min_sum_hessian_in_leaf": 10, "lambda_l2": 5}
_ROUNDS_A_TRY: Final = 8
_MOST_TRIES: Final = 8
_WORTH_GOING_ON: Final = 0.01
"""The share of the held-out squared error that a try must remove."""
_MOST_ROWS: Final = 100_000


class Boosting:
    def __init__(self, features: Features, node: Node, weights: Array) -> None:
        assert node.points.folds is not None
        self.features = features
        self.node = node
        self.weights = weights
        self.folds = node.points.folds
        self._datasets: dict[int, Any] = {}

    def predictions(self, outcomes: Array, wanted: Array) -> Array | None:
        """By point and option, wherever `wanted`. None if trees do no better than 0 on rows that they did not see."""
        node = self.node
        scale = float(np.sqrt(np.average(outcomes**2, weights=self.weights)))
        is_held = self.folds[node.point] == 0
        if not (self.features.all and scale and np.bincount(self.folds[node.point], minlength=FOLDS).all()):
            return None
        labels = outcomes / scale
        booster = self._booster(0, labels)
        rounds = 0
        inputs = self._inputs[is_held]
        errors = labels[is_held]
        weights = self.weights[is_held]
        while rounds < _MOST_TRIES * _ROUNDS_A_TRY:
            _grow(booster, _ROUNDS_A_TRY)
            gains = booster.predict(inputs, start_iteration=rounds, num_threads=1)
            # Even trees that overshoot are of use, since the stack shrinks them.
            if weights @ (gains * errors) <= np.sqrt(_WORTH_GOING_ON * (weights @ gains**2) * (weights @ errors**2)):
                break
            rounds += _ROUNDS_A_TRY
            errors, before = errors - gains, errors
            if weights @ errors**2 > (1 - _WORTH_GOING_ON) * (weights @ before**2):
                break
        if not rounds:
            return None
        table = np.zeros(wanted.shape)
        for fold in range(FOLDS):
            booster = _grow(self._booster(fold, labels), rounds) if fold else booster
            point, option = np.nonzero(wanted & (self.folds == fold)[:, None])
            table[point, option] = booster.predict(self._matrix(point, option), num_iteration=rounds, num_threads=1)
        return scale * table

    @cached_property
    def _inputs(self) -> Array:
        return self._matrix(self.node.point, self.node.option)

    def _matrix(self, point: Array, option: Array) -> Array:
        return np.column_stack([self.features.for_trees[point], *(own[option] for own in self.node.options.columns)])

    def _booster(self, fold: int, labels: Array) -> Any:
        rows = np.flatnonzero(self.folds[self.node.point] != fold)
        rows = rows[:: 1 + len(rows) // _MOST_ROWS]
        if fold not in self._datasets:
            first = self._datasets.get(0)
            self._datasets[fold] = dataset(self._inputs[rows], self.weights[rows], self.features, first)
        return lightgbm.Booster(_TREES, self._datasets[fold].set_label(labels[rows]))


def dataset(inputs: Array, weights: Array, features: Features, binned_like: Any = None) -> Any:
    """`inputs` begin with `features.for_trees`."""
    texts = list(range(len(features.numbers), len(features.all)))
    params = QUIET | {"max_bin": 63}
    labels = np.zeros(len(inputs))
    return lightgbm.Dataset(inputs, labels, binned_like, weights, categorical_feature=texts, params=params).construct()


def leaves_of(params: dict[str, Any], labelled: Any, inputs: Array) -> Array:
    """The leaf of each input, in a single tree."""
    tree = _grow(lightgbm.Booster(params, labelled), 1)
    return np.ravel(tree.predict(inputs, pred_leaf=True, num_threads=1))


def _grow(booster: Any, rounds: int) -> Any:
    for _ in range(rounds):
        booster.update()
    return booster
