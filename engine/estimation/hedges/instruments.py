"""An instrument at each decision of a plan: its backups, its strength, and the test of its inequalities."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, partial
from math import exp
from typing import Final

import numpy as np

from ...errors import Error
from ...model.terms import Term
from ..backups.following import following
from ..backups.instrument_bounds import BoundedValues, Responses, WorstKernel
from ..backups.two_stage import InstrumentedVisit, TwoStage, TwoStageValues
from ..bounds.adversary import Side, Unbounded
from ..data.nodes import Node
from ..nuisance.models import Models
from ..report import InstrumentReport
from ..sweep import Backed, Continuation
from ..targets.visits import Visit
from .clustering import design_effects, episodes_a_cluster
from .first_stage import FirstStage
from .margins import Margin
from .requirements import WithInstrument

_REFUTED: Final = 0.001
_WEAK: Final = 10
"""Staiger and Stock's (1997) rule for F."""


class Instrumented:
    def __init__(self, models: Models) -> None:
        plan = models.plan
        assert isinstance(plan.requirements, WithInstrument)
        self.plan = plan
        self.instrument = plan.requirements.instrument
        self.for_bounds = plan.requirements.for_bounds
        self.adversary = Unbounded(models)
        self._steps = {plan.nodes.number_of(span.stage): span.steps.start for span in reversed(plan.stages.spans)}
        self.first_stage = cache(self._first_stage)
        self.two_stage = cache(lambda node: TwoStage(self.first_stage(node), self._margin(node)))
        self.responses = cache(self._responses)
        self._visit = cache(self._instrumented)
        if self.for_bounds and any(len(nodes) > 1 for nodes in map(plan.nodes.of, self._steps) if decides(nodes[0])):
            message = "the bounds from an instrument are not computed where episodes are lost from view"
            raise Error(message, help="add `additive` if that holds, or bound the value with `confounding any`")
        for node in () if self.for_bounds else self._decisions:
            self.first_stage(node).require_enough_levels(self.instrument)
        if self._inequalities is not None and self._inequalities < _REFUTED:
            raise Error(
                f"the logs refute `{self.instrument}` as an instrument: they break the instrumental inequality "
                f"(p = {self._inequalities:.1g})",
                help="it bears on the outcome by a path that the graph lacks; log what would block that, and draw it",
            )

    def additive(self, visit: Visit, continuation: Continuation) -> Backed:
        if not decides(visit.node):
            return following(visit, continuation)
        return TwoStageValues(self.two_stage(visit.node), self._visit(visit), continuation)

    def worst(self, side: Side, visit: Visit, continuation: Continuation) -> Backed:
        if not decides(visit.node):
            return following(visit, continuation)
        return BoundedValues(WorstKernel(self.responses(visit.node), self.adversary, side, continuation), visit)

    def report(self) -> InstrumentReport:
        cells = [(node, cell) for node in self._decisions for cell in self.first_stage(node).cells if cell]
        strengths = np.array([cell.strength.f_statistic for _, cell in cells])
        weights = np.array([node.weights[cell.rows].sum() for node, cell in cells]) * np.isfinite(strengths)
        strength = None
        # With fewer values than there are actions, an instrument can narrow bounds and yet have no F.
        if self.plan.sample and weights.any():
            strength = float(np.quantile(strengths, 0.5, weights=weights, method="inverted_cdf")) or None
        return InstrumentReport(str(self.instrument), not self.for_bounds, strength, self._inequalities)

    def notes(self) -> Iterator[str]:
        strength = self.report().strength
        if self._inequalities is not None and self._inequalities < 0.05:
            yield f"the logs speak against the instrumental inequality, so `{self.instrument}` may be no instrument"
        if self.for_bounds:
            return
        if strength is not None and strength < _WEAK:
            yield f"`{self.instrument}` is a weak instrument, and the interval is widened to allow for that"
        stages = list(map(self.two_stage, self._decisions))
        if degrees := {cell.degree for stage in stages for cell in stage.first.cells if cell and cell.degree}:
            shape = "linear" if 1 in degrees else "at most quadratic"
            yield f"the effect is taken to be {shape} in the action" + ": the instrument shows no more" * (1 in degrees)

    @cached_property
    def _decisions(self) -> list[Node]:
        return [node for number in self._steps if decides(node := self.plan.nodes.of(number)[0])]

    @cached_property
    def _inequalities(self) -> float | None:
        """The p-value, by Bonferroni's rule over the states, the actions and the choices that each one made."""
        plan = self.plan
        if not (plan.sample and plan.method == "tables" and plan.requirements.keeps_law):
            return None
        types = (each for node in self._decisions for each in self.responses(node).types if each)
        effect = episodes_a_cluster(plan)
        tests = [chance + choices for each in types for chance, choices in each.evidence_against(effect)]
        return exp(min(0.0, min(tests) + float(np.log(len(tests))))) if tests else None

    def _first_stage(self, node: Node) -> FirstStage:
        fitted = partial(FirstStage, node, self._position(node.points.terms, node), self.plan.categorical)
        effects = design_effects(self.plan, first := fitted())
        return first if effects is None or (effects == 1).all() else fitted(effects)

    def _instrumented(self, visit: Visit) -> InstrumentedVisit:
        return InstrumentedVisit(
            visit.node, visit.target, visit.nuisance, self.two_stage(visit.node).choices(visit.target)
        )

    def _margin(self, node: Node) -> Margin:
        return Margin.of(self.plan, node, self._steps[node.number])

    def _responses(self, node: Node) -> Responses:
        ahead = self.plan.nodes.stages[node.number].following
        later = self._position(ahead.members, node, ahead=1) if ahead else None
        return Responses(node, self._position(node.points.terms, node), later)

    def _position(self, members: Sequence[Term], node: Node, ahead: int = 0) -> int | None:
        timeline, k = self.plan.stages.process.timeline, self._steps[node.number] + ahead
        own = list(timeline.select(self.instrument, k))
        return next((n for n, term in enumerate(members) if own and list(timeline.select(term, k)) == own), None)


def decides(node: Node) -> bool:
    return bool(node.role == "decision" and node.options.actions and len(node.rows))
