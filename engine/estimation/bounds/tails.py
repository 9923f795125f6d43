"""The least mean that an outcome can have, if its chances are each multiplied by something from 1 / Γ to Γ.

    least mean = max over c of E[c + min(Γ (f - c), (f - c) / Γ)]

The best c is the quantile of f at 1 / (1 + Γ), and any other c still gives a bound (Dorn, Guo and Kallus 2021).
"""

from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, ratio

SLACK: Final = 1e-9
"""A chance that meets a level exactly then does so whatever the rounding."""


class Tilt(NamedTuple):
    """For each row."""

    shortfall: Array
    """The outcome less its pseudo-outcome, whose mean is the least mean."""
    likelihood_ratio: Array
    """Q / P under the worst Q."""
    optimism: Array
    """About how much too high the least mean is, for having its quantile from the same rows."""


def quantile_levels(counts: Array, strength: float) -> Array:
    """For groups of so many observations, the level of the best quantile, and those a standard error to each side.

    Choosing the quantile gains about as much as missing it by so much would lose.
    """
    level = 1 / (1 + strength)
    return np.asarray(level + np.outer([0, -1, 1], np.sqrt(level * (1 - level) / np.maximum(counts, 1))))


def worst_tilt(outcomes: Array, groups: Array, weights: Array, counts: Array, strength: float) -> Tilt:
    """Within each group. They are numbered from 0 with no gaps, and `counts` are the observations behind each row."""
    shares = weights / np.bincount(groups, weights)[groups]
    order = np.argsort(outcomes)
    order = order[np.argsort(groups.astype(np.min_scalar_type(groups.max(initial=0)))[order], kind="stable")]
    ordered, own = outcomes[order], shares[order]
    cumulative = np.cumsum(own)
    sizes = np.bincount(groups)
    last = np.cumsum(sizes) - 1
    first = last - sizes + 1

    def places(levels: Array) -> Array:
        """Of each group's quantile."""
        return np.asarray(np.searchsorted(cumulative, cumulative[last] - 1 + levels - SLACK).clip(first, last))

    level, *misses = quantile_levels(np.bincount(groups, counts), strength)
    excess = outcomes - ordered[places(level)][groups]
    ratios = np.where(excess < 0, strength, 1 / strength)
    shortfall = excess * (1 - ratios)
    # Outcomes that equal the quantile take whatever chance is left.
    ties = np.flatnonzero(excess == 0)
    ratios[ties] = 0
    left = ratio(1 - np.bincount(groups, shares * ratios), np.bincount(groups[ties], shares[ties], len(sizes)))
    ratios[ties] = left[groups[ties]]

    ordered = ordered - np.repeat(ordered[first], sizes)
    sums = np.cumsum(own * ordered)

    def mean_shortfall(levels: Array) -> Array:
        place = places(levels)
        below = ordered[place] * (cumulative[place] - cumulative[last] + 1) - (sums[place] - sums[first])
        above = sums[last] - sums[place] - ordered[place] * (cumulative[last] - cumulative[place])
        return np.asarray((strength - 1) * below + (1 - 1 / strength) * above)

    missed = [np.minimum(mean_shortfall(miss), sums[last] - sums[first]) for miss in misses]
    return Tilt(shortfall, ratios, np.maximum(np.mean(missed, axis=0) - mean_shortfall(level), 0)[groups])
