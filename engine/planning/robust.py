"""The policy with the best worst case under confounding, by the robust Bellman equation with `null` as one more option:

    V_k(s) = max(E[f | s], max_a P(a | s) E[f | s, a] + (1 - P(a | s)) least mean of f)        f = R + discount V_{k+1}

The logs show what `null` leads to, whatever confounds it. So the worst case is never below the logs' own value.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from ..arrays import Array, ratio
from ..estimation.bounds.adversary import LOWER, Prospect, Worst, limit
from ..estimation.bounds.lasting import adversary_for
from ..estimation.bounds.losses import WholeStage
from ..estimation.bounds.switches import BehaviourPolicies
from ..estimation.data.nodes import Node
from ..estimation.data.options import ActionLevels
from ..estimation.nuisance.models import Models
from ..estimation.sweep import Continuation
from .menus import Menu, menu_of
from .policy_iteration import TIE


class WorstCaseMenus:
    """An action is worth its worst case, and a last option, of NaN, leaves the choice to `null`."""

    def __init__(self, models: Models, strength: float) -> None:
        self._plan = models.plan
        self._nuisance = cache(models.of)
        self._adversary = adversary_for(models, strength)
        self._behaviours = BehaviourPolicies(models)
        self.ranges = self._adversary.ranges

    def nodes(self, number: int) -> Sequence[Node]:
        return [self._behaviours.node(number)]

    def menu(self, decision: Node, continuation: Continuation) -> Menu:
        node = self._behaviours.node(decision.number)
        prospect = node.prospect(continuation, LOWER)
        outcomes, _ = node.completed(prospect.outcomes[:, None])
        menu = menu_of(self._plan, node, self._nuisance(node), outcomes, continuation)
        if not (node.options.actions and len(node.rows)):
            return menu._replace(can_abstain=True)

        chances = self._behaviours.of(node).chances
        worst = node.worst(self._adversary, prospect, LOWER)
        as_logged = np.where(chances.any(axis=1), (chances * menu.values).sum(axis=1), limit(prospect.limits, LOWER))
        values = menu.values + (1 - chances) * (worst.unseen - worst.seen)
        values -= TIE * (np.abs(prospect.outcomes).max() or 1) + self._caution(node, chances, prospect, worst)
        always = np.ones((node.points.size, 1), bool)
        return menu._replace(
            node=_with_null(node),
            values=np.column_stack([values, as_logged]),
            is_supported=np.hstack([menu.is_supported, always]),
            is_allowed=np.hstack([menu.is_allowed, always]),
            can_abstain=True,
        )

    def _caution(self, node: WholeStage, chances: Array, prospect: Prospect, worst: Worst) -> Array | float:
        """In a table, a gain over `null` must exceed its standard error. A regression's tree is pruned instead."""
        if not self._plan.sample or self._plan.method != "tables":
            return 0.0
        kept = node.kept
        cells = node.point[kept], node.option[kept]
        counts = np.zeros(chances.shape)
        np.add.at(counts, cells, node.counts[kept])
        # The gain is that of those who are switched: their worst case, less the outcome of their own actions.
        residuals = worst.pseudo_outcomes[kept] - worst.unseen[cells], prospect.outcomes[kept] - worst.seen[cells]
        freedom = max(1.0, counts.sum() - np.count_nonzero(counts))
        unseen, seen = (node.counts[kept] @ each**2 / freedom for each in residuals)
        others = counts.sum(axis=1, keepdims=True) - counts
        return np.asarray((1 - chances) * np.sqrt(ratio(unseen, counts) + ratio(seen, others)))


def _with_null(node: Node) -> Node:
    columns = [np.append(column, np.nan) for column in node.options.columns]
    return replace(node, options=ActionLevels(node.options.actions, columns, node.options.size + 1))
