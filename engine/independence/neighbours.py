"""Shows what a regression has missed: where it fits badly, rows with nearly the same conditions share their errors."""

from typing import Final

import numpy as np
from scipy.spatial import KDTree

from ..arrays import Array, normal_scores
from .residuals import Factor, Residuals

_NEIGHBOURS: Final = 8
_SHARED: Final = 2 / 3
"""About how much of a misfit is still there at a row's neighbours."""
_SLACK: Final = 2
"""Nearly the nearest rows will do. With many conditions, they are far quicker to find."""
_APART: Final = 1e6


def misfit(found: Residuals) -> Array:
    """For each row, how far off the fit of the right side seems, by the residuals of the closest rows in its cell."""
    points = np.column_stack([found.cells.ids * _APART, *map(_coordinates, found.regressors)])
    _, nearest = KDTree(points, balanced_tree=False).query(
        points, _NEIGHBOURS + 1, _SLACK, distance_upper_bound=_APART / 10
    )
    is_other = (nearest < len(points)) & (nearest != np.arange(len(points))[:, None])
    shares = is_other / _SHARED / np.maximum(is_other.sum(axis=1, keepdims=True), 1)
    return np.asarray(np.einsum("ij,ijk->ik", shares, found.right.residuals.take(nearest, axis=0, mode="clip")))


def _coordinates(levels: Factor) -> Array:
    """Distances should not depend on a variable's units or skew. A little noise breaks ties."""
    return np.asarray(
        normal_scores(levels.counts)[levels.ids] + np.random.default_rng(0).normal(0, 1e-6, len(levels.ids))
    )
