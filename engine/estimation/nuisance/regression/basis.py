"""The functions of the state that the smooth learner combines, and that the weights balance."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Final, NamedTuple

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from ...thresholds import MAX_NUMBERS
from .features import Feature, Features
from .levels import level_terms
from .screening import SIGNIFICANT, Screen

FREE: Final = 1e-4
"""The relative penalty of a term that is hardly shrunk."""
MOST_CURVED: Final = 5
_MOST_KNOTS: Final = 8
_MOST_RIDGES: Final = 24
_MOST_SCREENED: Final = 20
_OWN_TERMS: Final = 160
"""Over all actions."""
_OWN_PLAIN_TERMS: Final = 480
"""The same for lines and levels."""
_LEVEL: Final = 0.1
"""The relative penalty of a level."""


class Basis(NamedTuple):
    matrix: Array
    """By point and term, with each term's numbers together in memory."""
    penalties: Array
    own: int
    """So many of the first terms may differ from one action to the next."""
    curved: list[Feature]


def choose_basis(features: Features, node: Node, outcomes: Array) -> Basis:
    """Every variable enters as a line, or by its levels. Those that matter most also get curves and products.

    With many actions, only the first terms can differ between them. So the plainest come first.
    """
    numbers = features.numbers
    lines = [np.ones(features.size), *(feature.tame for feature in numbers)]
    screen = Screen(np.column_stack(lines), node, outcomes)
    curved = list(numbers)
    if len(numbers) > MOST_CURVED:
        scores = np.array([screen.score(feature.bins(6), screen.residuals, by_action=True) for feature in numbers])
        curved = [numbers[n] for n in np.argsort(-scores)[:MOST_CURVED] if scores[n] > SIGNIFICANT - 1]
    bending = [feature for feature in curved if len(feature.levels) > 2]
    levels = level_terms(features, screen)
    lines += levels.means

    groups = [
        (lines, FREE if node.counts.sum() >= 8 * len(lines) else _LEVEL),
        (levels.plain, _LEVEL),
        (_curves(numbers, curved, bending, screen), 1.0),
        (levels.others, _LEVEL),
    ]
    most_terms = max(len(lines), MAX_NUMBERS // 2 // features.size)
    matrix = np.array([term for terms, _ in groups for term in terms][:most_terms]).T
    penalties = np.concatenate([np.full(len(terms), penalty) for terms, penalty in groups])[:most_terms]
    penalties[0] = FREE**2
    own = _own_terms(len(lines), len(levels.plain), node.options.size)
    return Basis(matrix, penalties, min(own, matrix.shape[1]), bending)


def _own_terms(lines: int, levels: int, options: int) -> int:
    """Levels have room of their own, so that they do not crowd out the curves."""
    if options == 1:
        return 0
    room = max(1, _OWN_PLAIN_TERMS // options)
    return max(_OWN_TERMS // options + min(levels, room), min(lines + levels, room))


def _curves(
    numbers: Sequence[Feature], curved: Sequence[Feature], bending: Sequence[Feature], screen: Screen
) -> list[Array]:
    count = float(screen.node.counts.sum())
    knots = min(_MOST_KNOTS, int(count ** (1 / 3) / 2), 24 // max(1, len(bending)))
    return [
        *(feature.standard for feature in numbers if feature.tame is not feature.standard),
        *(_screened_products(numbers, screen) if len(numbers) > MOST_CURVED else ()),
        *(_bent_scores(numbers, screen, knots) if len(numbers) > MOST_CURVED else ()),
        *(a.bounded * b.bounded for a, b in combinations_with_replacement(curved, 2) if a is not b or a in bending),
        *(hinge for feature in bending for hinge in _hinges(feature, knots)),
        *_ridges(curved, min(_MOST_RIDGES, int(count / 40), 8 * len(bending) * (len(curved) - 1))),
    ]


def _hinges(feature: Feature, knots: int) -> Iterator[Array]:
    places = np.searchsorted(np.cumsum(feature.counts), np.linspace(0, feature.logged, knots + 2)[1:-1])
    by_level = np.empty(len(feature.levels))
    by_level[feature.level] = feature.tame
    for place in np.unique(places[(places > 0) & (places < len(by_level) - 1)]):
        yield np.abs(feature.tame - by_level[place])


def _bent_scores(features: Sequence[Feature], screen: Screen, knots: int) -> Iterator[Array]:
    """Many variables often act through one score. It gets a spline if the outcome plainly bends along it."""
    for values in (screen.trend, screen.most_curved(np.column_stack([feature.bounded for feature in features]))):
        if np.ptp(values[: features[0].logged]):
            score = Feature(-1, values, is_text=False, logged=features[0].logged)
            # The direction was chosen for its bend, which chance alone makes look larger.
            if screen.score(score.bins(6), screen.residuals) > SIGNIFICANT + len(features):
                yield from _hinges(score, knots)


def _ridges(features: Sequence[Feature], count: int) -> Iterator[Array]:
    """Bends along random directions, for shapes that no sum of one-variable curves gives."""
    if count > 0:
        random = np.random.default_rng(0)
        directions = random.normal(size=(len(features), count))
        lines = np.column_stack([feature.bounded for feature in features]) @ (directions / np.hypot.reduce(directions))
        yield from np.sqrt((lines - random.normal(0, 0.8, count)) ** 2 + 0.1).T


def _screened_products(features: Sequence[Feature], screen: Screen) -> Iterator[Array]:
    """Of all products of two variables, those that plainly predict the outcome."""
    scores = screen.product_scores(np.column_stack([feature.bounded for feature in features]))
    for place in np.argsort(-scores, axis=None)[:_MOST_SCREENED]:
        if scores.flat[place] > SIGNIFICANT:
            one, other = divmod(int(place), len(features))
            yield features[one].bounded * features[other].bounded
