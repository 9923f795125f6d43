"""Orders of a name's levels, along which one cut of a tree parts a whole set of them from the rest.

With two options, the best such split keeps the levels in the order of their mean gain (Fisher 1958).
"""

from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, ratio
from ..estimation.data.options import has_fractions
from ..estimation.nuisance.regression.features import Feature
from ..estimation.nuisance.regression.levels import SIGNIFICANT, spread_between
from ..estimation.thresholds import MANY_LEVELS

_FEWEST_ROWS: Final = 10
"""The mean of fewer tells of those rows' other columns, and not of their level."""
_MOST_LEVELS: Final = 2_000
"""A rule lists them, and compares each row with each."""
_MOST_OPTIONS: Final = 8


class NameOrder(NamedTuple):
    ranks: Array
    """For each level."""
    usual: int
    """The rank of the rare levels, and of any that the logs lack."""


def name_orders(name: Feature, features: Sequence[Feature], regrets: Array, weights: Array) -> Iterator[NameOrder]:
    """One for each of the options that are most often best, if its gain differs by level. `regrets` are by point.

    A name must not stand in for the numbers that come with it, so their lines are taken out of the gain first.
    """
    if len(name.levels) <= MANY_LEVELS or (has_fractions(name.levels) and not name.is_text):
        return
    sizes = np.bincount(name.level, weights)
    is_common = sizes >= _FEWEST_ROWS
    is_common[np.argsort(-sizes, kind="stable")[_MOST_LEVELS:]] = False
    wins = np.bincount(regrets.argmax(axis=1), weights)
    options = np.argsort(-wins, kind="stable")[: min(np.count_nonzero(wins), _MOST_OPTIONS)]
    if is_common.sum() < 2 or len(options) < 2:
        return
    numbers = [each.level / len(each.levels) for each in features if each is not name and not each.is_text]
    lines = np.array([np.ones(len(weights)), *numbers])
    gains = regrets[:, options] - regrets[:, options].mean(axis=1, keepdims=True)
    gains -= lines.T @ np.linalg.lstsq((lines * weights) @ lines.T, (lines * weights) @ gains)[0]
    for gain in gains.T[: 1 if len(options) == 2 else None]:
        means = ratio(np.bincount(name.level, weights * gain), sizes) * is_common
        # Neighbouring values of a quantity gain alike, and its own order serves.
        is_name = name.is_text or np.mean(np.diff(means[is_common]) ** 2) > means[is_common].var()
        if is_name and spread_between(name.level, gain, weights, np.maximum(weights, 1)).score > SIGNIFICANT:
            ranks = np.unique(np.append(means, 0), return_inverse=True)[1]
            yield NameOrder(ranks[:-1], int(ranks[-1]))
