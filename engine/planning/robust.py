"""The policy with the best worst case under confounding, by the robust Bellman equation with `null` as one more option:

    V_k(s) = max(E[f | s], max_a P(a | s) E[f | s, a] + (1 - P(a | s)) least mean of f)        f = R + discount V_{k+1}

The logs show what `null` leads to, whatever confounds it. So the worst case is never below the logs' own value.
"""

from dataclasses import replace

import numpy as np

from ..arrays import Array, ratio
from ..errors import Error
from ..estimation.bounds.adversary import LOWER, Continuation, Worst, adversary_for, limit
from ..estimation.bounds.switches import BehaviourPolicies
from ..estimation.data.nodes import ActionLevels, Node
from ..estimation.nuisance.models import Models
from .fitted_q import Menu
from .policy_iteration import TIE


class WorstCaseMenus:
    """Revises each menu: an action is worth its worst case, and a last option, of NaN, leaves the choice to `null`."""

    def __init__(self, models: Models, strength: float) -> None:
        if any(nodes[1:] for nodes in models.nodes.by_stage):
            raise Error(
                "a robust policy is not learned from logs in which episodes are lost from view",
                help="learn one without `confounding`, and bound its gain with `sensitivity`",
            )
        self.models = models
        self.adversary = adversary_for(models, strength)
        self.habits = BehaviourPolicies(models)
        models.ranges = list(self.adversary.ranges)

    def __call__(self, menu: Menu, continuation: Continuation) -> Menu:
        node = menu.node
        if not (node.options.actions and len(node.rows)):
            return menu
        chances = self.habits[node].chances
        worst = self.adversary.worst(node, continuation, LOWER)
        as_logged = np.where(
            chances.any(axis=1), (chances * menu.values).sum(axis=1), limit(continuation.limits, LOWER)
        )
        values = menu.values + (1 - chances) * (worst.unseen - worst.seen)
        values -= TIE * (np.abs(continuation.outcomes).max() or 1) + self._caution(node, chances, continuation, worst)
        always = np.ones((node.points.size, 1), bool)
        return menu._replace(
            node=_with_null(node),
            values=np.column_stack([values, as_logged]),
            is_supported=np.hstack([menu.is_supported, always]),
            is_allowed=np.hstack([menu.is_allowed, always]),
        )

    def _caution(self, node: Node, chances: Array, continuation: Continuation, worst: Worst) -> Array | float:
        """In a table, a gain over `null` must exceed its standard error. A regression's tree is pruned instead."""
        if not self.models.sample or self.models.method != "tables":
            return 0.0
        rows = (node.point, node.option)
        counts = np.zeros(chances.shape)
        np.add.at(counts, rows, node.counts)
        # The gain is that of those who are switched: their worst case, less the outcome of their own actions.
        residuals = worst.pseudo_outcomes - worst.unseen[rows], continuation.outcomes - worst.seen[rows]
        freedom = max(1.0, counts.sum() - np.count_nonzero(counts))
        unseen, seen = (node.counts @ each**2 / freedom for each in residuals)
        others = counts.sum(axis=1, keepdims=True) - counts
        return np.asarray((1 - chances) * np.sqrt(ratio(unseen, counts) + ratio(seen, others)))


def _with_null(node: Node) -> Node:
    columns = [np.append(column, np.nan) for column in node.options.columns]
    return replace(node, options=ActionLevels(node.options.actions, columns, node.options.size + 1))
