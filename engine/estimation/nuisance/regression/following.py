"""The rows that a policy's regression is fitted on: those that follow it. A fit's weights are 0 on all the others.

Where too few do, or no row can, all rows serve. A term for following the policy then keeps the weights near it.
"""

from dataclasses import dataclass, field
from typing import Final

import numpy as np

from ....arrays import Array, ratio
from ...data.nodes import Node
from ...targets.target import Target
from .pairs import Pairs, Source
from .terms import Factor, Product, Variable, line_in

_NEARNESS: Final = "nearness"
_NEAR: Final = 5
"""Of n rows with a continuous action, the nearest 5 n^(2/3) count as near a rule."""
_WIDTHS: Final = 1, 2, 4
_DEPARTURE: Final = 4
"""The penalty of the term for following. Those who follow may differ from the rest by about half the noise."""


@dataclass(frozen=True, eq=False)
class Following:
    rows: Array
    """Of the node."""
    shares: Array
    """What the weight of each is multiplied by."""
    logged: Pairs
    """Those of the rows."""
    chosen: Pairs
    """Those of the target."""
    variables: list[Variable] = field(default_factory=list)
    penalties: dict[Product, float] = field(default_factory=dict)
    probe: Array | None = None
    """Where no row follows the policy: the weights of a local linear fit at distance 0, which assumes no shape."""


def following(node: Node, target: Target) -> Following:
    chosen = Pairs.at(node, target.point, target.actions)
    if (shares := target.shares(node)) is not None:
        rows = np.flatnonzero(node.weights * shares)
        return Following(rows, shares[rows], _logged(node, rows), chosen)
    rows = np.flatnonzero(node.weights * target.reached_rows(node))
    logged, chances = _logged(node, rows), target.at_rows(node)[rows]
    if target.moves_actions or (chances == 1).all():
        return Following(rows, np.ones(len(rows)), logged, chosen)
    if node.options.is_continuum:
        return _near(node, target, logged, chosen, rows)
    logged = logged.with_columns({_NEARNESS: chances})
    chosen = chosen.with_columns({_NEARNESS: target.own_chances})
    return Following(rows, np.ones(len(rows)), logged, chosen, penalties={(Factor(line_in(_NEARNESS)),): _DEPARTURE})


def _logged(node: Node, rows: Array) -> Pairs:
    return Pairs.of_options(node, node.point[rows], node.option[rows])


def _near(node: Node, target: Target, logged: Pairs, chosen: Pairs, rows: Array) -> Following:
    """No row follows a rule for a continuous action, so its value leans on the shape of the regression.

    Peaks of a few widths at the rule are more variables to choose from.
    """
    natural = Target.as_logged(node).actions
    squares = sum(
        np.square((wanted - own[target.point]) / (np.nanstd(own) or 1))
        for wanted, own in zip(target.actions, natural, strict=True)
    )
    distances = np.full(node.points.size, np.inf)
    np.fmin.at(distances, target.point, np.sqrt(squares))
    distances = distances[node.point[rows]]
    is_set = np.isfinite(distances) & (distances > 0)
    if not is_set.any():
        return Following(rows, np.ones(len(rows)), logged, chosen)
    distances = np.minimum(distances, distances[is_set].max())
    reach = float(np.quantile(distances[is_set], min(1, _NEAR * np.count_nonzero(is_set) ** (-1 / 3))))
    distances = distances / reach
    near = node.weights[rows] * (distances <= 1)
    mean = np.average(distances, weights=near)
    probe = near * (1 - ratio(mean * (distances - mean), np.average((distances - mean) ** 2, weights=near)))
    peaks: dict[Source, Array] = {(_NEARNESS, width): np.maximum(1 - distances / width, 0) for width in _WIDTHS}
    logged, chosen = logged.with_columns(peaks), chosen.with_columns(dict.fromkeys(peaks, np.ones(len(chosen))))
    return Following(rows, np.ones(len(rows)), logged, chosen, list(map(line_in, peaks)), probe=probe / near.sum())
