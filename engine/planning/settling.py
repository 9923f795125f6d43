"""Far from the horizon, steps that share a node come to the same rule: the turnpike of dynamic programming.

Q goes on growing, but its differences between options do not. No earlier step changes those by more than the span of
what this step added to V (Odoni 1969). Once that comes to almost nothing, the steps that are left need no fit.
"""

from typing import Final

import numpy as np

from ..arrays import Array
from .menus import Menu

_NEGLIGIBLE: Final = 0.03
"""A share of what is at stake. The loss from so small a change in the values is of the order of its square."""


def are_alike(menu: Menu, other: Menu) -> bool:
    """Whether two menus of one node call for the same rule."""
    if not all(map(np.array_equal, menu.node.options.columns, other.node.options.columns)):
        return False
    return _stakes(menu, menu.values - other.values) <= _NEGLIGIBLE * _stakes(menu, menu.values)


def has_settled(menu: Menu, growth: Array, steps_left: int, may_end: bool) -> bool:
    """`growth` is what the step added to V, at each point. To an episode that is over it adds nothing."""
    span = np.ptp(np.append(growth, [0] * may_end))
    return bool(steps_left * span <= _NEGLIGIBLE * _stakes(menu, menu.values))


def _stakes(menu: Menu, values: Array) -> float:
    return float(np.average(np.ptp(np.ascontiguousarray(values.T), axis=0), weights=menu.weights))
