"""Whether whole numbers are a quantity, such as an age, or only name things, such as shops."""

from typing import Final

import numpy as np

from ...arrays import Array, ratio
from ..thresholds import ZIGZAG

_MOST_BEND: Final = 9
"""A quantity may jump here and there, so no one place counts for more than this χ²."""


def zigzags(level: Array, values: Array, weights: Array, counts: Array, within: float = 0.0) -> bool:
    """Whether the means at neighbouring levels differ too much for a quantity.

    `within` is the variance that merged rows hide.
    """
    sizes = np.bincount(level, weights)
    means = ratio(np.bincount(level, weights * values), sizes)
    freedom = counts.sum() - np.count_nonzero(sizes)
    if np.count_nonzero(sizes) < 3 or freedom < 1:
        return False
    variance = (within + np.average((values - means[level]) ** 2, weights=weights)) * counts.sum() / freedom
    if variance <= 1e-12 * np.ptp(values) ** 2:
        return False
    noise = variance * ratio(np.bincount(level, ratio(weights**2, counts)), sizes**2)[sizes > 0]
    bends = np.minimum(np.diff(means[sizes > 0], 2) ** 2 / (noise[:-2] + 4 * noise[1:-1] + noise[2:]), _MOST_BEND)
    # Each bend shares its means with four others, which about doubles the variance of their sum.
    spread = np.sqrt(4 / len(bends) + 2 / freedom)
    return bool(bends.mean() - 1 > ZIGZAG * spread)
