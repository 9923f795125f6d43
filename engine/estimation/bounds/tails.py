"""The least mean that an outcome can have, if its chances are each multiplied by something from 1 / Γ to Γ.

    least mean = max over c of E[c + min(Γ (f - c), (f - c) / Γ)]

The best c is the quantile of f at 1 / (1 + Γ), and any other c still gives a bound (Dorn, Guo and Kallus 2021).
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Array, ratio


class Tilt(NamedTuple):
    """For each row."""

    shortfall: Array
    """The outcome less its pseudo-outcome, whose mean is the least mean."""
    likelihood_ratio: Array
    """Q / P under the worst Q."""
    optimism: Array
    """About how much too high the least mean is, for having its quantile from the same rows."""


def worst_tilt(outcomes: Array, groups: Array, weights: Array, counts: Array, strength: float) -> Tilt:
    """Within each group. They are numbered from 0 with no gaps, and `counts` are the observations behind each row."""
    shares = weights / np.bincount(groups, weights)[groups]
    order = np.argsort(outcomes)
    order = order[np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0)))[order], kind="stable")]
    cumulative = np.cumsum(shares[order])
    sizes = np.bincount(groups)
    last = np.cumsum(sizes) - 1
    first = last - sizes + 1

    def means(values: Array) -> Array:
        return np.bincount(groups, shares * values)[groups]

    def excess_over(levels: Array | float) -> Array:
        places = np.searchsorted(cumulative, cumulative[last] - 1 + levels)
        return np.asarray(outcomes - outcomes[order[np.clip(places, first, last)]][groups])

    def shortfall(excess: Array) -> Array:
        return np.asarray(excess - np.minimum(strength * excess, excess / strength))

    level = 1 / (1 + strength)
    excess = excess_over(level)
    ratios = np.select([excess < 0, excess > 0], [strength, 1 / strength], 0.0)
    # Outcomes that equal the quantile take whatever chance is left.
    ratios = np.where(excess == 0, ratio(1 - means(ratios), means(excess == 0)), ratios)

    # Choosing the quantile gains about as much as missing it by a standard error would lose.
    error = np.sqrt(level * (1 - level) / np.maximum(np.bincount(groups, counts), 1))
    most = means(excess_over(0.0))
    missed = [np.minimum(means(shortfall(excess_over(level + miss))), most) for miss in (-error, error)]
    return Tilt(shortfall(excess), ratios, np.maximum(np.mean(missed, axis=0) - means(shortfall(excess)), 0))
