"""Far from the horizon, steps that share a node come to the same rule: the turnpike of dynamic programming.

Q goes on growing, but its differences between options do not (White 1963). A rule is kept while they stay about the
same. Once their last change would come to almost nothing over all the steps that are left, those need no fit either.
"""

from typing import Final

import numpy as np

from ..arrays import Array
from .menus import Menu

_NEGLIGIBLE: Final = 0.03
"""A share of what is at stake. The loss from so small a change in the values is of the order of its square."""


def are_alike(menu: Menu, other: Menu, times: int = 1) -> bool:
    """Whether two menus of one node call for the same rule, even if they differed so many times as much."""
    if not all(map(np.array_equal, menu.node.options.columns, other.node.options.columns)):
        return False
    return times * _stakes(menu.weights, menu.values - other.values) <= _NEGLIGIBLE * _stakes(menu.weights, menu.values)


def _stakes(weights: Array, values: Array) -> float:
    return float(weights @ np.ptp(np.ascontiguousarray(values.T), axis=0))
