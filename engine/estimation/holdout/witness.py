"""Held-out episodes may lack an action in some states by chance. The whole logs show whether the gap is real.

Only what the logger did is read from them, and no outcome of theirs enters the value.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...arrays import Array, positions
from ..data.nodes import Node
from ..nuisance.models import Models
from ..nuisance.protocol import Witness
from ..plan.plan import Plan
from ..plan.planner import plan_for
from ..thresholds import HELD_OUT, SHARD_NUMBERS


def witness_for(plan: Plan) -> Witness | None:
    """None for whole logs, for tables, which bridge no gap, and for logs too large to hold."""
    if not (plan.estimand.share and plan.sample and plan.method == "regression"):
        return None
    return None if plan.shard or plan.sample.numbers > HELD_OUT * SHARD_NUMBERS[0] else _WholeLogs(plan)


class _WholeLogs:
    """They are read only once a gap is found."""

    def __init__(self, held_out: Plan) -> None:
        self._held_out = held_out

    def __call__(self, node: Node, point: Array, option: Array) -> Array:
        nodes, stage = self._models.plan.nodes, self._held_out.nodes.stages[node.number]
        whole = nodes.of(nodes.number_of(stage))[0]
        if whole.options.is_continuum or whole.options.actions != node.options.actions:
            return np.zeros(len(point), bool)
        states = [column[point] for column in node.points.columns]
        actions = [column[option] for column in node.options.columns]
        same = positions(states, whole.points.columns, (len(point), whole.points.size))
        option = np.where(same < 0, -1, whole.options.find(actions, len(point)))
        return self._models.of(whole).supports(same, option)

    @cached_property
    def _models(self) -> Models:
        plan = self._held_out
        assert plan.sample
        options = replace(plan.estimand.options, method="regression")
        design = replace(plan.design, estimand=replace(plan.estimand, options=options, share=None))
        return Models(plan_for(design, plan.sample.cohort.subgroup))
