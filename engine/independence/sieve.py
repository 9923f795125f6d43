"""Clears most of the many earlier variables of a wide graph by one product, without a regression for each.

A residual of the later variable is orthogonal to the fit, so its product with an earlier one is the same whether or
not that is regressed too. The regression would only lower the variance, and by little unless the conditions explain
much. So a variable is cleared if they explain little of it, and all its products are well short of notable.
"""

from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtri, ndtr, ndtri

from ..arrays import Array, grouped, ratio
from ..model.terms import Term
from .factors import Grouping
from .residuals import Partialling, Residuals
from .sample import TestedRows

_MOST_EXPLAINED: Final = 0.2
"""The share of its variance within cells that the conditions may explain in a variable that is cleared."""
_SLACK: Final = 0.75
"""The share of a notable z-score from which a variable is kept."""
_ROUNDING: Final = 1e-10


class Sifted(NamedTuple):
    is_kept: Array
    """By left term."""
    varies: Array
    """By left term and cell."""


def sifted(sample: TestedRows, lefts: list[Term], regression: Partialling, right: Residuals, notable: float) -> Sifted:
    """Sets each column of `lefts` against each of `right`: over all rows, and by a chi-square for each grouping."""
    cells = Grouping(regression.cells)
    groupings = regression.groupings
    ids, examples = grouped([cells.ids, *groupings], len(cells.ids))
    pieces = Grouping(ids)
    homes = Grouping(cells.ids[examples])
    weights = np.column_stack([np.ones(len(ids)), right.residuals])
    owners, sums, squares = sample.features.sums(lefts, sample.places(lefts[0], regression.rows), pieces, weights)
    means = homes.sums(sums[:, 0]) / cells.counts[:, None]
    variances = homes.sums(squares) / cells.counts[:, None] - means**2
    variances *= variances > _ROUNDING * (1 + means**2)
    sums -= pieces.sums(weights)[:, :, None] * means[homes.ids, None]
    # The floor of the first weight, which is 1, is a column's own sum of squares.
    floors = pieces.sums(weights**2)[:, :, None] * variances[homes.ids, None]
    chance = 2 * ndtr(_SLACK * ndtri(notable / 4))
    is_kept = np.zeros(len(owners), bool)
    for groups in map(Grouping, (0 * examples, *(each[examples] for each in groupings))):
        totals, scales = (
            groups.sums(each.reshape(len(each), -1)).reshape(-1, *each.shape[1:]) for each in (sums, floors)
        )
        chi_squares = ratio(totals**2, scales).sum(axis=0)
        degrees = np.count_nonzero(groups.counts)
        is_kept |= (chi_squares[1:] > chdtri(degrees, chance)).any(axis=0)
        is_kept |= chi_squares[0] - degrees > _MOST_EXPLAINED * len(ids)
    by_term = Grouping(owners)
    return Sifted(by_term.sums(is_kept) > 0, by_term.sums(variances.T) > 0)
