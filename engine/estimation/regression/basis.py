"""The functions of the state that the smooth learner combines, and that the weights balance."""

from collections.abc import Iterator, Sequence
from itertools import combinations_with_replacement
from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, ratio
from ..nodes import Node, has_fractions
from ..thresholds import MANY_LEVELS, MAX_NUMBERS
from .features import Feature, Features

FREE: Final = 1e-4
"""The relative penalty of a term that is hardly shrunk."""
MOST_CURVED: Final = 5
_MOST_KNOTS: Final = 8
_MOST_RIDGES: Final = 24
_MOST_SCREENED: Final = 20
_SIGNIFICANT: Final = 4
"""A z-score that the best of a few hundred useless terms will not reach."""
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
    count, numbers = float(node.counts.sum()), features.numbers
    lines = np.column_stack([np.ones(features.size), *(feature.tame for feature in numbers)])
    residuals = _residuals(lines[node.point], node, outcomes)
    curved = list(numbers)
    if len(numbers) > MOST_CURVED:
        scores = np.array([_dependence(*feature.bins(6), node, residuals, by_action=True) for feature in numbers])
        curved = [numbers[n] for n in np.argsort(-scores)[:MOST_CURVED] if scores[n] > _SIGNIFICANT - 1]
    bending = [feature for feature in curved if len(feature.levels) > 2]
    coded = [feature for feature in features.all if _has_levels(feature, node, residuals)]
    plain = [feature for feature in coded if len(feature.levels) <= MANY_LEVELS or _sways(feature, node, residuals)]
    first_levels = [level for feature in plain for level in feature.indicators().T]
    last_levels = [level for feature in coded if feature not in plain for level in feature.indicators().T]
    curves = _curves(features, curved, bending, node, residuals)

    line_penalty = FREE if count >= 8 * lines.shape[1] else _LEVEL
    groups = [(list(lines.T), line_penalty), (first_levels, _LEVEL), (curves, 1.0), (last_levels, _LEVEL)]
    most_terms = max(lines.shape[1], MAX_NUMBERS // 2 // features.size)
    matrix = np.array([term for terms, _ in groups for term in terms][:most_terms]).T
    penalties = np.concatenate([np.full(len(terms), penalty) for terms, penalty in groups])[:most_terms]
    penalties[0] = FREE**2
    own = _own_terms(lines.shape[1] + len(first_levels), node.options.size)
    return Basis(matrix, penalties, min(own, matrix.shape[1]), bending)


def _own_terms(plain: int, options: int) -> int:
    if options == 1:
        return 0
    return max(1, _OWN_TERMS // options, min(plain, _OWN_PLAIN_TERMS // options))


def _curves(
    features: Features, curved: Sequence[Feature], bending: Sequence[Feature], node: Node, residuals: Array
) -> list[Array]:
    count, numbers = float(node.counts.sum()), features.numbers
    knots = min(_MOST_KNOTS, int(count ** (1 / 3) / 2), 24 // max(1, len(bending)))
    levels = [
        level for each in features.categoricals if len(each.levels) <= MANY_LEVELS for level in each.indicators().T
    ]
    is_screened = len(numbers) > MOST_CURVED or levels
    factors = [*map(_bounded, numbers), *(level - level.mean() for level in levels)] if is_screened else []
    return [
        *(feature.standard for feature in numbers if feature.tame is not feature.standard),
        *_screened_products(factors, node, residuals),
        *(_product(a, b) for a, b in combinations_with_replacement(curved, 2) if a is not b or a in bending),
        *(hinge for feature in bending for hinge in _hinges(feature, knots)),
        *_ridges(curved, min(_MOST_RIDGES, int(count / 40), 8 * len(bending) * (len(curved) - 1))),
    ]


def _residuals(lines: Array, node: Node, outcomes: Array) -> Array:
    """What lines and a level for each action leave, scaled to a variance of 1."""
    design = np.column_stack([lines, node.option[:, None] == np.arange(1, node.options.size)])
    weighted = design.T * node.weights
    gram = weighted @ design
    gram[np.diag_indices_from(gram)] += 1e-6 * gram[0, 0]
    residuals = outcomes - design @ np.linalg.solve(gram, weighted @ outcomes)
    return ratio(residuals, np.sqrt(np.average(residuals**2, weights=node.counts)))


def _dependence(bins: Array, size: int, node: Node, residuals: Array, by_action: bool) -> float:
    """A z-score for the mean residual differing from bin to bin."""
    cells = bins[node.point] + size * node.option if by_action else bins[node.point]
    sums, counts = np.bincount(cells, node.counts * residuals), np.bincount(cells, node.counts)
    freedom = np.count_nonzero(counts)
    return float((ratio(sums**2, counts).sum() - freedom) / np.sqrt(2 * freedom))


def _has_levels(feature: Feature, node: Node, residuals: Array) -> bool:
    """Whole numbers may be codes. They get a level each where the outcome shows that they are."""
    if feature.is_categorical or 2 < len(feature.levels) <= MANY_LEVELS:
        return True
    if len(feature.levels) <= 2 or len(feature.levels) > node.counts.sum() / 8 or has_fractions(feature.levels):
        return False
    bins, size = feature.bins(MANY_LEVELS)
    bins = bins[node.point]

    def bin_means(values: Array) -> Array:
        return np.asarray(
            ratio(np.bincount(bins, node.counts * values, size), np.bincount(bins, node.counts, size))[bins]
        )

    # A line in each bin takes out whatever is smooth.
    offsets = feature.standard[node.point] - bin_means(feature.standard[node.point])
    rough = residuals - bin_means(residuals) - offsets * ratio(bin_means(offsets * residuals), bin_means(offsets**2))
    rough = ratio(rough, np.sqrt(np.average(rough**2, weights=node.counts)))
    return _dependence(feature.level, len(feature.levels), node, rough, by_action=False) > _SIGNIFICANT


def _sways(feature: Feature, node: Node, residuals: Array) -> bool:
    """Whether the effect of the action differs from level to level."""
    level = feature.level[node.point]
    means = ratio(np.bincount(level, node.counts * residuals), np.bincount(level, node.counts))
    cells = np.bincount(level + len(feature.levels) * node.option, node.counts)
    sums = np.bincount(level + len(feature.levels) * node.option, node.counts * (residuals - means[level]))
    freedom = np.count_nonzero(cells) - len(np.unique(level))
    return bool(freedom and ratio(sums**2, cells).sum() - freedom > (_SIGNIFICANT - 1) * np.sqrt(2 * freedom))


def _bounded(feature: Feature) -> Array:
    """A product of two outliers would throw a prediction far out, so products level off."""
    return np.clip(feature.tame, -4, 4)


def _product(one: Feature, other: Feature) -> Array:
    return np.asarray(_bounded(one) * _bounded(other))


def _hinges(feature: Feature, knots: int) -> Iterator[Array]:
    places = np.searchsorted(np.cumsum(feature.counts), np.linspace(0, feature.logged, knots + 2)[1:-1])
    by_level = np.empty(len(feature.levels))
    by_level[feature.level] = feature.tame
    for place in np.unique(places[(places > 0) & (places < len(by_level) - 1)]):
        yield np.abs(feature.tame - by_level[place])


def _ridges(features: Sequence[Feature], count: int) -> Iterator[Array]:
    """Bends along random directions, for shapes that no sum of one-variable curves gives."""
    if count > 0:
        random = np.random.default_rng(0)
        directions = random.normal(size=(len(features), count))
        lines = np.column_stack([_bounded(feature) for feature in features]) @ (
            directions / np.hypot.reduce(directions)
        )
        yield from np.sqrt((lines - random.normal(0, 0.8, count)) ** 2 + 0.1).T


def _screened_products(factors: Sequence[Array], node: Node, residuals: Array) -> Iterator[Array]:
    """Of all products of two factors, those that plainly predict the outcome."""
    if not factors:
        return
    columns = np.column_stack(factors)[node.point]
    sums = (columns.T * (node.counts * residuals)) @ columns
    squares = (columns.T**2 * (node.counts * residuals**2)) @ columns**2
    scores = np.triu(np.abs(ratio(sums, np.sqrt(squares))))
    for place in np.argsort(-scores, axis=None)[:_MOST_SCREENED]:
        if scores.flat[place] > _SIGNIFICANT:
            one, other = divmod(int(place), len(factors))
            yield factors[one] * factors[other]
