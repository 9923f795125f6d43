"""Chooses between tables and regression by the value of their policies, on a part of the training episodes alone."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Final

import numpy as np

from ..arrays import Array, grouped, scrambled
from ..estimation import thresholds
from ..estimation.analysis import analyse
from ..estimation.data.nodes import Node
from ..estimation.holdout.split import HoldoutSplit
from ..estimation.plan.designing import design_for
from ..estimation.plan.method import regression_obstacle
from ..estimation.plan.plan import Design, Plan
from ..estimation.plan.planner import continuous_variable, plan_for
from ..estimation.study import Estimand, NuisanceMethod, Reason
from ..model.mechanisms import Policy

_FEWEST_EPISODES: Final = 200
"""A quarter of fewer cannot tell two policies apart."""
_RECURRING: Final = 0.5
"""Tables stand no chance unless this share of the decisions lies in cells that are seen more than once."""
_THIN: Final = 0.1
"""Regression stands none unless this share lies in rare cells."""


@dataclass(frozen=True)
class _InnerSplit:
    """A quarter of the training side, or with `is_training` the rest of it."""

    outer: HoldoutSplit
    is_training: bool

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        own = self.outer.weights(first, weights, stretches)
        identities = scrambled(self.outer.identities[first : first + len(weights)] + np.uint64(1))
        threshold = round(thresholds.HELD_OUT * 2**64)
        inner = replace(self.outer, identities=identities, threshold=threshold, is_training=self.is_training)
        return inner.weights(0, own[0], stretches)


def best_plan(design: Design, learned: Callable[[Plan, str], Policy]) -> Plan:
    """The plan of an estimate, unless the other method's policy is better by more than a standard error."""
    training, where = design.estimand, design.estimand.where
    plan = plan_for(design, where)
    if not isinstance(outer := training.share, HoldoutSplit) or training.stretch or not (other := _rival(plan)):
        return plan
    fitting = replace(training, share=_InnerSplit(outer, is_training=True))
    policies = tuple(learned(plan_for(_by(method, design, fitting), where), method) for method in (other, plan.method))
    options = replace(training.options, state=plan.adjustment.state, method="regression")
    judging = replace(training, options=options, policies=policies, share=_InnerSplit(outer, is_training=False))
    if not isinstance(judge := design_for(judging), Design):
        return plan
    theirs, ours = (each.curve[-1] for each in analyse(plan_for(judge, where)).evaluations.values())
    gain = theirs - ours
    if gain.se is None or gain.value <= gain.se:
        return plan
    better = plan_for(_by(other, design, training), where)
    why = Reason("method", f"the policy by {other} did better, on a quarter of the training episodes")
    return replace(better, reasons=(*(reason for reason in better.reasons if reason.topic != "method"), why))


def _rival(plan: Plan) -> NuisanceMethod | None:
    options, sample = plan.estimand.options, plan.sample
    if options.method or options.confounding or not sample or sample.size < _FEWEST_EPISODES:
        return None
    decisions = [node for node in plan.nodes.decisions if node.options.actions and len(node.rows)]
    if not decisions or continuous_variable(plan) or any(node.options.is_continuum for node in decisions):
        return None
    cells = np.concatenate(list(map(_cell_counts, decisions)))
    if plan.method == "regression":
        return "tables" if cells[cells > 1].sum() >= _RECURRING * cells.sum() else None
    is_thin = cells[cells < thresholds.RARE_CELL].sum() >= _THIN * cells.sum()
    is_possible = max(node.options.size for node in decisions) <= thresholds.MAX_REGRESSION_ACTIONS
    return "regression" if is_thin and is_possible and not regression_obstacle(plan, sample) else None


def _cell_counts(node: Node) -> Array:
    keys = [*(column[node.point] for column in node.points.columns), node.option]
    return np.bincount(grouped(keys, len(node.rows)).ids, node.counts)


def _by(method: NuisanceMethod, design: Design, estimand: Estimand) -> Design:
    """The same design, with its state, for other rows or another method."""
    return replace(design, estimand=replace(estimand, options=replace(estimand.options, method=method)))
