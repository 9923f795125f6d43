"""Whether a valid state would still pass `check sharp` if the graph had one more edge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property

from ...criteria import conditions
from ...criteria.checks import Checker, Finding, claim_of, finding_of
from ...criteria.conditions import SHARP, Condition
from ...criteria.process import Problem
from ...horizons.claim import Failure, Verdict
from ...horizons.folding import Folded, folded_questions
from ...model.extent import Extent
from ...model.model import State
from ...model.template import Template
from ...walks.search import Question
from .edges import MissingEdge
from .probes import Probe, timeline_of

_AT_RISK = (conditions.unconfounded, conditions.sharp_memoryless)
"""No missing edge changes when a variable is known, so the state stays nested."""


class Exposure:
    """Folding clears most edges for every horizon, and a short horizon convicts most others. The rest get a check."""

    def __init__(self, template: Template, state: State, depth: int) -> None:
        self.template, self.state = template, state
        extent = Problem(template, state).extent
        # An edge at a numbered variable makes the steps around it special.
        near = depth if template.numbered else 0
        extent |= Extent(depth, extent.head and extent.head + near, extent.tail and extent.tail + near)
        # A running process gets more of its past unrolled than any question names, so that the rest can be folded.
        self._named_past = extent.lag + extent.tail
        self.problem = Problem(template, state, depth=self._named_past + extent.reach)
        self.problem.extent = extent
        self._is_short = bool(template.horizon and template.horizon <= 2 * extent.margin)
        self._probe: Callable[[Condition, int, int], Probe] = cache(self._new_probe)

    def is_cleared(self, edge: MissingEdge) -> bool:
        """If so, the state passes. If not, it may yet."""
        return not any(probe.is_opened_by(edge) for probe in self._clearing)

    def finding(self, edge: MissingEdge) -> Finding:
        """What `check sharp` would find."""
        scope = self.template.horizon
        if self.is_cleared(edge):
            return Finding(scope)
        for condition, horizon, t in self._moments():
            probe = self._probe(condition, horizon, t)
            if probe.is_opened_by(edge) and (walk := probe.shortest_walk(edge)):
                failure = Failure.of(self.template, horizon, t, probe.question, walk)
                return finding_of(condition, Verdict(scope, fails_at=horizon, failure=failure))
        return Checker(Problem(edge.added_to(self.template), self.state)).criteria(SHARP)

    @cached_property
    def _clearing(self) -> list[Probe]:
        claims = [claim_of(self.problem, condition) for condition in _AT_RISK]
        if self._is_short and (horizon := self.template.horizon):
            questions = [claim.ask(horizon, t) for claim in claims for t in claim.steps(horizon)]
        else:
            questions = [question for claim in claims for question in folded_questions(claim)]
        return [Probe(self._fold_the_past(question)) for question in questions]

    def _moments(self) -> Iterator[tuple[Condition, int, int]]:
        """Where a failure would be one at the model's horizon too, shortest first."""
        claim, declared = claim_of(self.problem, _AT_RISK[0]), self.template.horizon
        horizons = [declared] if declared and self._is_short else []
        if declared is None or (not claim.extent.names_horizon and (claim.slides or claim.lasts)):
            horizons = [*range(1, min(claim.extent.margin, declared or claim.extent.margin) + 1), *horizons]
        elif claim.slides:
            horizons = horizons or list(range(1, claim.extent.margin + 1))
        return ((condition, T, t) for T in horizons for condition in _AT_RISK for t in range(1, T + 1))

    def _new_probe(self, condition: Condition, horizon: int, t: int) -> Probe:
        return Probe(condition(self.problem.at(horizon), t))

    def _fold_the_past(self, question: Question) -> Question:
        """An added edge may need more of a running process's past than the graph as drawn does."""
        if not self.template.is_running:
            return question
        rows = range(timeline_of(question.graph).first - 1, -self._named_past)
        return replace(question, graph=Folded(question.graph, self.template.width, [rows]))
