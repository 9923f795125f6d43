"""Whether a valid state would still pass `check sharp` if the graph had one more edge."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, lru_cache

from ...criteria import conditions
from ...criteria.censoring import Censoring
from ...criteria.checks import CENSORING, Finding, claim_of, finding_of
from ...criteria.conditions import SHARP, Condition
from ...criteria.judge import Judge
from ...criteria.process import Problem
from ...horizons.claim import Failure, Verdict
from ...horizons.folding import Folded, folded_questions
from ...model.extent import Extent
from ...model.model import State
from ...model.order import Losses, Order
from ...model.template import Template
from ...model.unrolling import unroll
from ...walks.search import Question
from .amending import Amendable
from .edges import MissingEdge
from .probes import Probe

_AT_RISK = (conditions.unconfounded, conditions.sharp_memoryless)
"""No missing edge changes when a variable is known, so the state stays nested."""


class Exposure:
    """Folding clears most edges for every horizon, and a short horizon convicts most others. The rest get a check."""

    def __init__(self, model: Amendable, state: State, depth: int) -> None:
        self.model = model
        self.template = template = model.template
        self.state = state
        self._selection = selection = model.selection
        extent = selection.problem(state).extent
        # An edge at a numbered variable makes the steps around it special.
        near = depth if template.numbered else 0
        extent |= Extent(depth, extent.head and extent.head + near, extent.tail and extent.tail + near)
        # A running process gets more of its past unrolled than any question names, so that the rest can be folded.
        self._named_past = extent.lag + extent.tail
        self.problem = Problem(template, selection.held_with(state), self._named_past + extent.reach, model.unroll)
        self.problem.extent = extent
        self._first_step = self.problem.at(template.horizon or 2 * extent.margin).timeline.first
        self._short_horizon = template.horizon if template.horizon and template.horizon <= 2 * extent.margin else None
        self._judge = lru_cache(1)(self._new_judge)
        self._probe: Callable[[Condition, int, int, bool], Probe] = cache(self._new_probe)
        self._folded_probes: Callable[[Condition], list[Probe]] = cache(self._new_folded_probes)

    def is_cleared(self, edge: MissingEdge) -> bool:
        """If so, the state passes. If not, it may yet."""
        if not all(self._folds_clear(each, edge) or self._each_step_clears(each, edge) for each in _AT_RISK):
            return False
        if not self._selection.is_censored or self._keeps_the_loan(edge):
            return True
        loan = self._judge(edge).criterion(CENSORING)
        return loan.holds and loan.complete

    def finding(self, edge: MissingEdge) -> Finding:
        """What `check sharp` would find."""
        scope = self.template.horizon
        if self.is_cleared(edge):
            return Finding(scope)
        for condition, horizon, t in self._moments():
            probe = self._probe(condition, horizon, t, False)
            if probe.is_opened_by(edge) and (walk := probe.shortest_walk(edge)):
                failure = Failure.of(self.template, horizon, t, probe.question, walk)
                told = self._selection.in_own_words(failure)
                return finding_of(condition, Verdict(scope, fails_at=horizon, failure=told))
        judge = self._judge(edge)
        return (
            loan
            if self._selection.is_censored and not (loan := judge.criterion(CENSORING)).holds
            else judge.meets(SHARP)
        )

    def _keeps_the_loan(self, edge: MissingEdge) -> bool:
        """Whether the proof for the graph as drawn survives. An edge can also change what is logged before a loss."""
        if not self._loan_probes or any(probe.is_opened_by(edge) for probe in self._loan_probes):
            return False
        return edge.arrow == "<->" or self._losses(edge.added_to(self._selection.unpaid)) == self._drawn_losses

    @cached_property
    def _loan_probes(self) -> list[Probe]:
        censoring = Censoring(self._selection, self.problem)
        claims = [] if isinstance(censoring.interims(), Failure) else censoring.proof
        return [Probe(self.model, self._fold_the_past(each)) for claim in claims for each in folded_questions(claim)]

    @cached_property
    def _drawn_losses(self) -> list[Losses]:
        return self._losses(self._selection.unpaid)

    def _losses(self, template: Template) -> list[Losses]:
        extent = self.problem.extent
        order = Order(unroll(template, horizon := template.horizon or 2 * extent.margin), self._selection.endings)
        return [order.losses(k) for k in (0, *sorted(extent.special_steps(horizon)))]

    def _new_judge(self, edge: MissingEdge) -> Judge:
        return Judge(self._selection.on(edge.added_to(self._selection.declared)), self.state)

    def _folds_clear(self, condition: Condition, edge: MissingEdge) -> bool:
        probes = self._folded_probes(condition)
        return bool(probes) and not any(probe.is_opened_by(edge) for probe in probes)

    def _each_step_clears(self, condition: Condition, edge: MissingEdge) -> bool:
        """Only for a short horizon. Steps in the middle come first: with both a past and a future, they fail most."""
        if not (horizon := self._short_horizon):
            return False
        steps = sorted(range(1, horizon + 1), key=lambda t: abs(2 * t - horizon))
        probes = (self._probe(condition, horizon, t, self.template.is_running) for t in steps)
        return not any(probe.is_opened_by(edge) for probe in probes)

    def _moments(self) -> Iterator[tuple[Condition, int, int]]:
        """Where a failure would be one at the model's horizon too, shortest first."""
        claim = claim_of(self.problem, _AT_RISK[0])
        declared = self.template.horizon
        horizons = [self._short_horizon] if self._short_horizon else []
        if declared is None or (not claim.extent.names_horizon and (claim.slides or claim.lasts)):
            horizons = [*range(1, min(claim.extent.margin, declared or claim.extent.margin) + 1), *horizons]
        elif claim.slides:
            horizons = horizons or list(range(1, claim.extent.margin + 1))
        return ((condition, T, t) for T in horizons for condition in _AT_RISK for t in range(1, T + 1))

    def _new_probe(self, condition: Condition, horizon: int, t: int, folds_the_past: bool) -> Probe:
        question = claim_of(self.problem, condition).ask(horizon, t)
        return Probe(self.model, self._fold_the_past(question) if folds_the_past else question)

    def _new_folded_probes(self, condition: Condition) -> list[Probe]:
        """Empty where it is less work to try each step: with very few steps, or with few and some of them special."""
        claim = claim_of(self.problem, condition)
        horizon = self._short_horizon
        if horizon and (horizon <= claim.extent.reach or not (claim.slides and claim.lasts)):
            return []
        return [Probe(self.model, self._fold_the_past(question)) for question in folded_questions(claim)]

    def _fold_the_past(self, question: Question) -> Question:
        """An added edge may need more of a running process's past than the graph as drawn does."""
        if not self.template.is_running:
            return question
        rows = range(self._first_step - 1, -self._named_past)
        return replace(question, graph=Folded(question.graph, self.template.width, [rows]))
