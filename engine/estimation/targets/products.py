"""Where no state is valid, products of logged propensities turn the logs into those of the policy.

    w_k = w_{k-1} g(a_k | s_k) / P_k

With the logger's true chances P_k, the rows so weighted follow the policy whatever the logger read (Precup 2000). The
sweep then only has to carry their law past the losses, as it does for `null` in plain logs.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ...arrays import Array
from ..data.nodes import Node, Nodes
from ..nuisance.protocol import Nuisance
from .target import Target
from .targets import Targets

Nuisances = Callable[[Node], Nuisance]


class WeightedByProducts(Targets):
    """The same targets, at nodes whose rows have those weights. The rows are listed, and each step has its own."""

    def __init__(self, plain: Targets, nuisance: Nuisances) -> None:
        super().__init__(plain.rules.policy, plain.stages, plain.nodes, plain.vocabulary, plain.sees_null)
        self._weights: dict[int, tuple[Array, Array]] = {}
        carried: Array = np.ones(plain.at(0)[0][0].points.size)
        for k in range(self.stages.horizon + 1):
            number = self.number_at(k)
            node, target = next(pair for pair in plain.at(k) if pair[0].role == "decision")
            arriving = carried[self.nodes.point_of(number)]
            inverse = inverse_propensities(self.nodes, node, target, nuisance)
            self._weights[number] = arriving, inverse
            going = arriving * inverse
            going[node.rows] *= target.at_rows(node)
            size = self.nodes.following_size(number)
            carried = np.bincount(self.nodes.reached_by(number) + 1, going, size + 1)[1:]

    def _nodes_of(self, number: int) -> list[Node]:
        return self.nodes.weighted(number, *self._weights[number])


def inverse_propensities(nodes: Nodes, node: Node, target: Target, nuisance: Nuisances) -> Array:
    """For each row of a decision's tally, 1 / P where the policy sets the action, or else 1. Blanks are fitted."""
    inverse = np.ones(len(node.tally))
    if (logged := node.tally.rows.propensities) is None or target.is_natural.all():
        return inverse
    if not logged[node.rows].all():
        plain = nodes.untilted(node.number)[0]
        acted = replace(plain, mass=np.bincount(plain.point, plain.weights, plain.points.size))
        logged = logged.copy()
        logged[plain.rows] = np.where(logged[plain.rows] > 0, logged[plain.rows], nuisance(acted).propensities())
    is_set = np.bincount(target.only(~target.is_natural).point, minlength=node.points.size)[node.point] > 0
    inverse[node.rows] = np.where(is_set, 1 / logged[node.rows], 1)
    return inverse


def importance_ratios(node: Node, target: Target, inverse: Array) -> Array:
    """For each row, g(A | S) / P, given 1 / P. The share that is left to `null` is as the logs have it."""
    set_to, left = (target.only(target.is_natural == kind).at_rows(node) for kind in (False, True))
    return np.asarray(set_to * inverse + left)
