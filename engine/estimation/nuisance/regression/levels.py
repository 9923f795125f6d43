"""Variables whose values are names, such as shops, or whole numbers that may be names.

Their levels enter a fit as random effects, which are shrunk as far as the logs allow.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np

from ....arrays import Array, grouped, ratio
from .pairs import Pairs, Source

SIGNIFICANT: Final = 3
"""A z-score."""
_MOST_CROSSED: Final = 8
"""Variables, whose pairs are tried."""
_LEAST_PENALTY: Final = 0.01


class Grouping(NamedTuple):
    """The pairs that agree on some columns share an effect."""

    sources: tuple[Source, ...]
    penalty: float
    """The variance of the noise over that of the effects."""


class Spread(NamedTuple):
    """How much of some residuals' variance lies between their groups."""

    share: float
    score: float
    """The z-score for its not being 0."""
    gain: float
    """About what the groups add to the log-likelihood."""


def spread_between(groups: Array, residuals: Array, weights: Array, counts: Array) -> Spread:
    """From the products of two residuals of one group, which have a mean of 0 if the groups do not matter."""
    variance = np.average(residuals**2, weights=weights)
    if not variance:
        return Spread(0, 0, 0)
    amounts = weights * residuals / np.sqrt(variance)
    squares = amounts**2 / counts
    sizes, own = np.bincount(groups, weights), np.bincount(groups, squares)
    products = ratio(np.bincount(groups, amounts) ** 2 - own, sizes).sum()
    couples = ratio(sizes**2 - np.bincount(groups, weights**2 / counts), sizes).sum()
    noise = 2 * ratio(own**2 - np.bincount(groups, squares**2 / counts), sizes**2).sum()
    if products <= 0 or min(couples, noise) < 1e-9:
        return Spread(0, 0, 0)
    share = min(products / couples, 1 / (1 + _LEAST_PENALTY))
    size = np.bincount(groups, counts)
    size = size[size > 0]
    gain = -((size - 1) * np.log1p(-share) + np.log1p((size - 1) * share)).sum() / 2
    return Spread(float(share), float(products / np.sqrt(noise)), float(gain))


def best_grouping(
    columns: Sequence[Source], pairs: Pairs, residuals: Array, weights: Array, counts: Array
) -> Grouping | None:
    """Of these columns of names and whole numbers: one alone, two together, or all, which makes the fit a table."""
    codes = {source: grouped([pairs.column(source)], len(pairs)).ids for source in columns}
    varying = [source for source, own in codes.items() if own.any()]
    best, most = None, 0.0
    for sources in dict.fromkeys(_groupings(varying)):
        groups = grouped([codes[source] for source in sources], len(pairs)).ids
        spread = spread_between(groups, residuals, weights, counts)
        if spread.score > SIGNIFICANT and spread.gain > most:
            best, most = Grouping(sources, 1 / spread.share - 1), spread.gain
    return best


def _groupings(sources: Sequence[Source]) -> Iterator[tuple[Source, ...]]:
    yield from ((source,) for source in sources)
    yield from combinations(sources[:_MOST_CROSSED], 2)
    yield from [tuple(sources)] * bool(sources)
