"""How much of a fit's residuals is no noise, but a shape that its terms miss."""

from typing import Final

import numpy as np

from ....arrays import Array, ratio
from .fits import Linear
from .pairs import some_of
from .terms import Factor, Readings

_ASKED: Final = 2_000
_SEARCHED: Final = 12_000
_PLAIN: Final = 4
"""A z-score."""


def misfit_share(linear: Linear, residuals: Array) -> float:
    """The correlation of a row's residual with that of the nearest row of another fold, or 0 if noise could give it."""
    model, folds = linear.model, linear.node.points.folds
    assert folds is not None
    used = dict.fromkeys(factor.variable for term in model.found for factor in term)
    fold = folds[model.rows.pairs.point]
    asked, searched = np.flatnonzero(fold == 0), np.flatnonzero(fold != 0)
    if not (used and len(asked) and len(searched)):
        return 0.0
    asked, searched = asked[some_of(len(asked), _ASKED)], searched[some_of(len(searched), _SEARCHED)]
    lines = [(Factor(variable),) for variable in used]
    here, there = (Readings(model.rows.pairs[rows]).matrix(lines) for rows in (asked, searched))
    sizes = np.square(there).sum(axis=0) / 2
    nearest = [(part @ there - sizes).argmax(axis=1) for part in np.array_split(here.T, 40)]
    own, other = residuals[asked], residuals[searched[np.concatenate(nearest)]]
    share = float(ratio(2 * own @ other, own @ own + other @ other))
    return share if share * np.sqrt(len(own)) > _PLAIN else 0.0
