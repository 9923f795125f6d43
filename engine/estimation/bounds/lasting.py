"""Bounds on what is followed up after the last decision. What confounds that decision may bear on every step.

With q the mean of the total, w the worst that it can be and b the best:

    worst mean = whichever is better of w + (q - w) / Γ and b + Γ (q - b)

Both are linear in q, and either is a bound. For a total with two values, such as a risk, this is Tan's (2006) model
exactly. For any other it is wider, since the law of the total is not known from its mean.
"""

from math import inf

import numpy as np

from ...model.model import Model
from ..data.nodes import Node
from ..nuisance.models import Models
from ..plan.plan import Plan
from .adversary import LOWER, UPPER, Adversary, Bounded, Means, Prospect, Side, Unbounded, Worst, limit


def adversary_for(models: Models, strength: float) -> Adversary:
    transient = Unbounded(models) if strength == inf else Bounded(models, strength)
    return Lasting(models, strength, transient) if lasting_decision(models.plan) else transient


def lasting_decision(plan: Plan) -> int | None:
    """The last decision, if steps follow it and the graph does not say what its hidden causes reach."""
    if _draws_confounding(plan.study.template.model, set(plan.template.action_names)):
        return None
    last = max((span.steps[-1] for span in plan.stages.spans if span.stage.decision.actions), default=None)
    return last if last and last < plan.stages.horizon else None


def _draws_confounding(model: Model, actions: set[str]) -> bool:
    hidden = {term.name for term in model.latents}
    return any(
        bool({edge.source.name, edge.target.name} & actions)
        if edge.arrow == "<->"
        else edge.source.name in hidden and edge.target.name in actions
        for edge in model.edges
        if edge.pairings
    )


class Lasting:
    """Earlier decisions are left to the transient adversary."""

    def __init__(self, models: Models, strength: float, transient: Adversary) -> None:
        plan = models.plan
        last = lasting_decision(plan)
        assert last
        self.strength = strength
        self.transient = transient
        self.ranges = transient.ranges
        self._number = plan.nodes.number_of(plan.stages[last])
        self._means = Means(models)

    def worst(self, node: Node, prospect: Prospect, side: Side) -> Worst:
        if node.number != self._number:
            return self.transient.worst(node, prospect, side)
        seen = self._means(node, prospect.outcomes)
        worse, better = limit(prospect.limits, side), limit(prospect.limits, UPPER if side == LOWER else LOWER)
        # Past this mean, the chance of the worse value can be multiplied by Γ and stay a chance.
        is_near_better = side * (seen - better) < abs(worse - better) / (1 + self.strength)
        is_near_better &= self.strength < inf
        pivots = np.where(is_near_better, better, worse)
        slopes = np.where(is_near_better, self.strength, 1 / self.strength)
        pivot, slope = pivots[node.point, node.option], slopes[node.point, node.option]
        pseudo_outcomes = pivot + slope * (prospect.outcomes - pivot)
        return Worst(seen, pivots + slopes * (seen - pivots), pseudo_outcomes, slope, np.zeros(len(slope)))
