"""The terms of variables whose values are names or codes, such as regions and shops."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import Final, NamedTuple

import numpy as np

from ....arrays import Array, grouped, ratio
from ...data.nodes import Node, has_fractions
from ...thresholds import MANY_LEVELS
from .features import Feature, Features
from .screening import SIGNIFICANT, Screen

_MOST_CROSSED: Final = 250
"""Terms, over all products with levels."""
_MOST_MEANS: Final = 20
"""Of actions, and of numbers."""


class LevelTerms(NamedTuple):
    plain: list[Array]
    """Those that should differ from one action to the next."""
    others: list[Array]
    means: list[Array]


def level_terms(features: Features, screen: Screen) -> LevelTerms:
    coded = [feature for feature in features.all if _has_levels(feature, screen)]
    plain = [feature for feature in coded if len(feature.levels) <= MANY_LEVELS or _sways(feature, screen)]
    return LevelTerms(
        [*(level for feature in plain for level in feature.indicators().T), *_crossed(features, screen)],
        [level for feature in coded if feature not in plain for level in feature.indicators().T],
        [
            mean
            for each in coded
            if len(each.levels) > MANY_LEVELS
            for mean in _level_means(each, features, screen.node)
        ],
    )


def _has_levels(feature: Feature, screen: Screen) -> bool:
    """Whole numbers may be codes. They get a level each where the outcome shows that they are."""
    if feature.is_categorical or 2 < len(feature.levels) <= MANY_LEVELS:
        return True
    if not 2 < len(feature.levels) <= screen.node.counts.sum() / 8 or has_fractions(feature.levels):
        return False
    # A line in each bin takes out whatever is smooth.
    bins = feature.bins(MANY_LEVELS)
    values = feature.standard[screen.node.point]
    offsets = values - screen.means(bins, values)
    slopes = ratio(screen.means(bins, offsets * screen.residuals), screen.means(bins, offsets**2))
    return screen.score(feature.level, screen.within(bins) - slopes * offsets) > SIGNIFICANT


def _sways(feature: Feature, screen: Screen) -> bool:
    """Whether the effect of the action differs from level to level. For a number, the curves show that."""
    if not feature.is_categorical:
        return False
    residuals = screen.within(feature.level)
    lost = np.sqrt(len(feature.levels) / (2 * screen.node.options.size))  # Each level's own mean is gone.
    return bool(screen.score(feature.level, residuals, by_action=True) + lost > SIGNIFICANT - 1)


def _crossed(features: Features, screen: Screen) -> Iterator[Array]:
    """A slope for each level, or a level for each pair of levels, where the outcome plainly calls for them."""
    candidates = []
    for category, number in product(features.categoricals, features.numbers):
        score = screen.score(category.level, screen.within(category.level), factor=number.bounded)
        candidates.append((score, category.level, number.bounded))
    for one, other in combinations(features.categoricals, 2):
        pairs = grouped([one.level, other.level], features.size).ids
        candidates.append((screen.score(pairs, screen.within(one.level, other.level)), pairs, np.ones(features.size)))
    room = _MOST_CROSSED
    for score, groups, factor in sorted(candidates, key=lambda each: -each[0]):
        if score > SIGNIFICANT and (size := int(groups.max()) + 1) <= room:
            room -= size
            yield from (factor * (groups == group) for group in range(size))


def _level_means(feature: Feature, features: Features, node: Node) -> Iterator[Array]:
    """Each action's share of the rows in a point's level, and the mean there of each number.

    A level's own term is shrunk, and a rare one has none. Adjusting for these means still removes their confounding
    (Mundlak 1978). Where steps are pooled there are none, since they would hold what an action goes on to cause.
    """
    assert node.tally.origins
    if np.ptp(node.tally.origins.steps):
        return
    arrived = np.bincount(feature.level, node.mass)
    taken = (node.option == option for option in np.argsort(-np.bincount(node.option))[:_MOST_MEANS])
    numbers = (number.tame[node.point] for number in features.numbers[-_MOST_MEANS:] if number is not feature)
    for values in (*taken, *numbers):
        sums = np.bincount(feature.level[node.point], node.weights * values, len(arrived))
        yield ratio(sums, arrived)[feature.level]
