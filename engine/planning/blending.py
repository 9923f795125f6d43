"""Blends a regression's action values with those of a kernel ridge regression, by stacking (Breiman 1996).

A few chosen terms find kinks, and ignore idle columns. But they miss the many small bends of a smooth value function,
which decide between actions that are nearly as good. The kernel is Gaussian, on a few centres (Nyström):

    k((s, a), (s', a')) = exp(-|s - s'|² / 2h²) (1 + c² 1(a = a'))
"""

from typing import Final

import numpy as np
from scipy.spatial.distance import cdist

from ..arrays import Array, ratio
from ..estimation.data.nodes import Node
from ..estimation.nuisance.models import Models

_MOST_COLUMNS: Final = 8
_MOST_OPTIONS: Final = 8
_FEWEST_ROWS: Final = 200
_MOST_ROWS: Final = 20_000
_MOST_POINTS: Final = 200_000
_CENTRES: Final = 60
_WIDTH: Final = 1.0
"""h, in standard deviations of each column."""
_OWN: Final = 0.1
"""c: how far the actions differ, against what they share."""
_PENALTIES: Final = np.logspace(-5, 4, 19)


def blend_for(models: Models, node: Node) -> "Blend | None":
    """None where a kernel has no chance, or the user has chosen the regressor."""
    plan, options = models.plan, node.options
    if plan.method != "regression" or plan.study.learners.regressor is not None or options.is_continuum:
        return None
    if not (1 < options.size <= _MOST_OPTIONS and len(node.rows) >= _FEWEST_ROWS and node.points.size <= _MOST_POINTS):
        return None
    features = models.features(node.points)
    width = sum(len(each.commonest) if each.is_text else 1 for each in features.all)
    return Blend(node, features.one_hot) if 0 < width <= _MOST_COLUMNS else None


class Blend:
    """It serves any number of outcomes at one node. `states` are by point and column."""

    def __init__(self, node: Node, states: Array) -> None:
        self._rows = rows = np.arange(0, len(node.rows), 1 + len(node.rows) // _MOST_ROWS)
        self._cells = point, option = node.point[rows], node.option[rows]
        self._roots = np.sqrt(node.weights[rows] / node.weights[rows].mean())
        self._of_states = _kernel_terms(states)
        self._of_options = np.linalg.cholesky(1 + _OWN**2 * np.eye(node.options.size))
        self._design = self._roots[:, None] * self._of_states[point]
        """By row, the terms of the state. Those of a pair are these times each of its option's."""
        parts = (self._design[option == n] for n in range(node.options.size))
        gram = sum(
            np.kron(np.outer(own, own), part.T @ part) for own, part in zip(self._of_options, parts, strict=True)
        )
        sizes, self._axes = np.linalg.eigh(gram)
        self._sizes = np.maximum(sizes, 0)

    def __call__(self, values: Array, outcomes: Array) -> Array:
        """`values` are by point and option. The blend is the one with the least error, by Mallows' Cp."""
        outcomes = outcomes[self._rows]
        smooth, freedom = self._fitted(outcomes)
        errors = self._roots * (outcomes - values[self._cells])
        change = self._roots * (smooth - values)[self._cells]
        share = np.clip(ratio(errors @ change - freedom * np.mean(errors**2), change @ change), 0, 1)
        return np.asarray(values + share * (smooth - values))

    def _fitted(self, outcomes: Array) -> tuple[Array, float]:
        """By point and option, with its degrees of freedom. Generalised cross-validation chooses the penalty."""
        mean = np.average(outcomes, weights=self._roots**2)
        centred = self._roots * (outcomes - mean)
        moments = self._axes.T @ ((centred * self._of_options[self._cells[1]].T) @ self._design).ravel()
        ridged = self._sizes + _PENALTIES[:, None]
        left = centred @ centred - (moments**2 * (ridged + _PENALTIES[:, None]) / ridged**2).sum(axis=1)
        freedoms = (self._sizes / ridged).sum(axis=1)
        best = np.argmin(left / np.maximum(len(centred) - 1 - freedoms, 1e-9) ** 2)
        coefficients = (self._axes @ (moments / ridged[best])).reshape(self._of_options.shape[1], -1)
        return mean + self._of_states @ (self._of_options @ coefficients).T, float(freedoms[best])


def _kernel_terms(states: Array) -> Array:
    scaled = ratio(states - states.mean(axis=0), states.std(axis=0) * _WIDTH * np.sqrt(2 * states.shape[1]))
    centres = scaled[np.random.default_rng(0).choice(len(scaled), _CENTRES, replace=False)]
    sizes, axes = np.linalg.eigh(np.exp(-cdist(centres, centres, "sqeuclidean")))
    is_spanned = sizes > 1e-8
    return np.asarray(
        np.exp(-cdist(scaled, centres, "sqeuclidean")) @ (axes[:, is_spanned] / np.sqrt(sizes[is_spanned]))
    )
