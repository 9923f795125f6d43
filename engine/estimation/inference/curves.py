"""What holds of a whole curve: that a risk never falls, and a band for all its steps at once."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Final

import numpy as np
from scipy.special import ndtr

from ...arrays import Array, ratio
from .confidence import UPPER_END, Z_95
from .estimate import Estimate, Interval

_DRAWS: Final = 10_000
_NEGLIGIBLE: Final = 1e-9


def never_falling(curve: Sequence[Estimate]) -> list[Estimate]:
    """The nearest rising curve with the same end, so that the headline is the same with or without its curve.

    The truth is such a curve too, so the projection brings the estimate no further from it, and to first order it keeps
    its influence values (Westling, van der Laan and Carone 2020).
    """
    values = np.array([point.value for point in curve])
    if (np.diff(values) >= 0).all() or curve[-1].limits[0] < 0:
        return list(curve)
    from scipy.optimize import isotonic_regression

    rising = np.minimum(isotonic_regression(values[:-1]).x, values[-1])
    return [*(replace(point, value=value) for point, value in zip(curve, rising.tolist(), strict=False)), curve[-1]]


def band(curve: Sequence[Estimate]) -> list[Interval | None]:
    """The sup-t band: each step's own interval, at the level at which all of them hold together 95% of the time.

    That level is the quantile of max |Z_k|, for normal Z with the steps' correlations.
    """
    known = [point for point in curve if point.se is not None]
    if not known:
        return [None] * len(curve)
    sizes, directions = np.linalg.eigh(_correlations(known))
    # The steps of a long curve span few directions.
    is_felt = sizes > _NEGLIGIBLE
    noise = np.random.default_rng(0).standard_normal((_DRAWS, np.count_nonzero(is_felt)))
    root = directions[:, is_felt] * np.sqrt(sizes[is_felt])
    largest = np.abs(noise.astype(np.float32) @ root.T.astype(np.float32)).max(axis=1)
    quantile = max(Z_95, float(np.quantile(largest, 2 * UPPER_END - 1))) if known[1:] else Z_95
    return [point.interval_up_to(float(ndtr(quantile))) for point in curve]


def _correlations(curve: Sequence[Estimate]) -> Array:
    """What no unit shows of a step's variance is taken to be its own."""
    influence = np.array([point.root_influence for point in curve])
    covariances = influence @ influence.T + np.diag([sum(point.unshown_variance) / 2 for point in curve])
    spreads = np.sqrt(np.diag(covariances))
    return ratio(covariances, np.outer(spreads, spreads))
