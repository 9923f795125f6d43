"""Which rows follow a policy, and which points it can reach. After one treatment, only those who took it."""

import numpy as np

from ...arrays import Array, grouped
from ..data.nodes import OVER, Node
from ..thresholds import FEWEST_FOLLOWING


def effective_size(weights: Array, counts: Array) -> float:
    """Kish's number of transitions."""
    is_used = weights > 0
    return float(weights.sum() ** 2 / (weights[is_used] ** 2 / counts[is_used]).sum()) if is_used.any() else 0.0


def are_enough(node: Node, shares: Array) -> bool:
    """Whether a regression can do with these shares of the rows' weights."""
    return effective_size(node.weights * shares, node.counts) >= FEWEST_FOLLOWING


def reached(earlier: Node, shares: Array, node: Node, shown: list[Array] | None) -> Array | None:
    """For each point of a node, whether the policy can be there. None if it can be anywhere, or too few rows are left.

    `shares` are 0 for the rows of the earlier node that went against it. The state forgets that, but for the columns
    `shown`. They are None if it forgets nothing.
    """
    is_reached = np.zeros(node.points.size, bool)
    is_reached[earlier.following[(shares > 0) & (earlier.following != OVER)]] = True
    if shown is not None:
        group, examples = grouped(shown, node.points.size)
        is_reached = (np.bincount(group, is_reached, len(examples)) > 0)[group]
    return is_reached if not is_reached.all() and are_enough(node, is_reached[node.point]) else None
