"""`confounding any`: for those who did not take an action, each new variable may have any of its logged values."""

from collections.abc import Collection, Iterator
from functools import cache, cached_property
from math import prod
from typing import NamedTuple

import numpy as np

from ...arrays import Array, positions
from ...errors import Error
from ...expressions.compiling import evaluate, inputs_of
from ...logs.sheet import Sheet
from ...model.expressions import Time, terms_in
from ...model.terms import Term
from ..data.exact import exact_levels
from ..data.nodes import Node
from ..data.rewards import RewardRange
from ..nuisance.models import Models
from ..targets.targets import reader
from ..thresholds import MAX_LISTED_OUTCOMES


class Outcomes(NamedTuple):
    """By point, option and combination of values."""

    rewards: Array
    following: Array
    """The point at the next node, or -1 if the logs never show that state."""


class Anything:
    """Lists all that each decision could lead to. Where that cannot be done, only the range of the rewards is known."""

    def __init__(self, models: Models) -> None:
        self.models = models
        self.stages = models.plan.stages
        self._steps = {
            models.plan.nodes.number_of(span.stage): span.steps.start for span in reversed(self.stages.spans)
        }
        self.outcomes = cache(self._outcomes)

    @cached_property
    def ranges(self) -> list[RewardRange]:
        """Values that the logs never show together may pay more or less than any logged reward."""
        ranges = list(self.models.plan.ranges)
        for number, node in self._decisions():
            if outcomes := self.outcomes(node):
                low, high = ranges[number].going
                going = min(low, float(outcomes.rewards.min())), max(high, float(outcomes.rewards.max()))
                ranges[number] = ranges[number]._replace(going=going)
        return ranges

    @property
    def is_listed(self) -> bool:
        return all(self.outcomes(node) for _, node in self._decisions())

    def _decisions(self) -> Iterator[tuple[int, Node]]:
        nodes = ((number, self.models.plan.nodes.of(number)[0]) for number in self._steps)
        return ((number, node) for number, node in nodes if node.options.actions and len(node.rows))

    def _outcomes(self, node: Node) -> Outcomes | None:
        stages = self.stages
        k = self._steps[node.number]
        plan = self.models.plan
        if self.models.plan.method != "tables" or plan.study.endings or stages.order.final_outcome:
            return None
        stage, timeline = stages[k], stages.process.timeline
        known = (*node.points.terms, *node.options.actions)
        reached = [term.shifted(1) for term in stage.following.members] if stage.following else []
        wanted = (*reached, *(terms_in(stage.payment) if stage.payment else ()))
        held = {vertex for term in known for vertex in timeline.select(term, k)}
        new = {vertex: term for term in wanted for vertex in timeline.select(term, k) if vertex not in held}.values()
        levels = [self._levels[term.name] for term in new]
        shape = (node.points.size, node.options.size, *map(len, levels))
        if not 0 < (size := prod(shape)) <= MAX_LISTED_OUTCOMES:
            return None

        point, option, *chosen = np.unravel_index(np.arange(size), shape)
        columns = [column[point] for column in node.points.columns]
        columns += (column[option] for column in node.options.columns)
        columns += (own[level] for own, level in zip(levels, chosen, strict=True))
        read = reader(stages, k, dict(zip((*known, *new), columns, strict=True)))
        rewards = np.zeros(size)
        following = np.full(size, -1)
        if stage.payment:
            values = {leaf: k if isinstance(leaf, Time) else read(leaf) for leaf in inputs_of(stage.payment)}
            try:
                rewards += evaluate(stage.payment, values, plan.vocabulary, "the reward")
            except Error:
                return None
        if k < stages.horizon:
            ahead = self.models.plan.nodes.of(self.models.plan.nodes.number_of(stages[k + 1]))[0].points
            states = [np.broadcast_to(read(term), size) for term in reached]
            following = positions(states, ahead.columns, (size, ahead.size))
        return Outcomes(rewards.reshape(*shape[:2], -1), following.reshape(*shape[:2], -1))

    @cached_property
    def _levels(self) -> dict[str, Array]:
        plan = self.models.plan
        if not plan.study.logs:
            return exact_levels(plan.template, self.stages, plan.study.progress)
        return self._logged_levels({term.name: bool(term.index) for term in self.stages.terms()}.items())

    def _logged_levels(self, variables: Collection[tuple[str, bool]]) -> dict[str, Array]:
        plan, logs = self.models.plan, self.models.plan.study.logs
        assert logs
        levels = {name: np.zeros(0) for name, _ in variables}
        for block in logs.blocks(list(levels)):
            sheet = Sheet(block, plan.vocabulary, self.stages.horizon, 0)
            steps = range(1, logs.steps + 1)
            for name, is_timed in variables:
                term = Term.at(name, "t") if is_timed else Term(name)
                is_shown = ~sheet.is_missing(term, steps) & (block.weights is None or block.weights > 0)
                levels[name] = np.union1d(levels[name], sheet.cells(term, steps, is_shown)[is_shown])
        return levels
