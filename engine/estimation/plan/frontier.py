"""The state of parents: all that is known and still has a reward, an ending, or a cause of one ahead of it.

It is valid in any graph without hidden causes, and finding it takes no search.
"""

from collections.abc import Iterator
from functools import cached_property

from ...criteria.process import Problem
from ...model.expressions import Number, terms_in
from ...model.model import State
from ...model.order import Order
from ...model.terms import Step, Term
from ...walks.graph import reachable
from ..thresholds import MAX_STATE_BY_STEP
from .requirements import Requirements


class Frontier:
    """With `shows_null`, the causes of the logged actions count too."""

    def __init__(self, problem: Problem, requirements: Requirements, shows_null: bool) -> None:
        self.template = template = problem.template
        self.horizon = requirements.horizon
        self.process = problem.at(self.horizon)
        self.order = Order(self.process.timeline, requirements.endings)
        self.extent = problem.extent | self.order.extent
        marks = self.order.censored.names if self.order.censored else set()
        self._marks = {template.numbers[name] for name in marks}
        self._set = set() if shows_null else set(template.actions)
        parents: dict[int, set[int]] = {variable: set() for variable in range(len(template.names))}
        for edge in template.model.edges:
            if edge.arrow == "->" and edge.pairings and template.numbers[edge.target.name] not in self._set:
                parents[template.numbers[edge.target.name]].add(template.numbers[edge.source.name])
        paid = [term for term in terms_in(template.model.reward or Number(0)) if term.name not in template.model.params]
        fixed = (term for term in (*problem.state.members, *paid) if term.is_fixed)
        self._numbered = {vertex for term in fixed for vertex in self.process.timeline.select(term)}
        ends = {term.name for term in (*problem.state.terms, *paid)}
        ends.update(*(condition.names for condition in self.order.conditions))
        self._relevant = set(
            reachable({*map(template.numbers.__getitem__, ends), *template.actions}, parents.__getitem__)
        )

    def states(self) -> Iterator[State]:
        """One that is the same at every step if that will do, then one with its first steps apart, then one by step."""
        extent, horizon = self.extent, self.horizon
        steps = sorted(extent.special_steps(horizon))
        by_step = {k: self._members(k, k - extent.reach) for k in steps}
        general = tuple(dict.fromkeys(self._term(vertex, k) for k in steps for vertex in by_step[k]))
        general = tuple(sorted(general, key=lambda term: (term.moves, term.offsets())))

        def known(k: int) -> tuple[Term, ...]:
            timeline = self.process.timeline
            return tuple(term for term in general if all(timeline.known(v) <= k for v in timeline.select(term, k)))

        if self.template.periodic:
            # A numbered member joins once it is known, so its early steps need no line of their own.
            actions = self.template.action_names
            prompt = {term for term in general if not term.index or term.moves or term.name in actions}
            yield State("S", general, {Step("", k): known(k) for k in steps if not prompt.issubset(known(k))})
        if horizon <= MAX_STATE_BY_STEP:
            first = self.process.timeline.first_named
            members = {k: tuple(self._term(v, None) for v in self._members(k, first)) for k in range(1, horizon + 1)}
            yield (
                State("S", members[1]) if horizon == 1 else State("S", (), {Step("", k): m for k, m in members.items()})
            )

    def _members(self, k: int, first: int) -> list[int]:
        timeline = self.process.timeline
        steps = range(max(first, timeline.first_named), k + 1)
        variables = sorted(filter(timeline.is_observed, self._relevant))
        vertices = {vertex for variable in variables for vertex in timeline.copies(variable, steps)}
        vertices.update(
            vertex
            for variable in variables
            for vertex in timeline.copies(variable, range(1, 1 + min(k, self.extent.head)))
        )
        return [v for v in sorted(vertices) if timeline.known(v) <= k and self._matters(v, k)]

    def _matters(self, vertex: int, k: int) -> bool:
        process = self.process
        timeline = self.process.timeline
        variable_of = self.template.variable_of
        if process.payments.is_read(vertex, k, self.horizon) or any(process.holders(vertex, k, self.horizon)):
            return True
        if variable_of(vertex) in self._marks and len(self._marks) == 1:
            return False  # Nobody who is still in view was censored.
        ahead = range(k, min(k + self.extent.reach, self.horizon) + 1)
        if any(vertex in condition.reads(j) for condition in self.order.conditions for j in ahead):
            return True

        def is_caused_later(child: int) -> bool:
            variable = variable_of(child)
            is_due = timeline.known(child) <= self.horizon or timeline.is_action(child) or child in self._last_causes
            return variable in self._relevant - self._set and timeline.known(child) > k and is_due

        return any(map(is_caused_later, timeline.neighbours(vertex, "->")))

    @cached_property
    def _last_causes(self) -> set[int]:
        """What the last decision leads to that matters. Nothing but its reward, and a loss of that, is left by then."""
        timeline, horizon = self.process.timeline, self.horizon
        ends = self.process.payments.reads(horizon).union(
            self.order.censored.news(horizon) if self.order.censored else ()
        )
        return set(reachable(ends, lambda v: [p for p in timeline.neighbours(v, "<-") if timeline.known(p) > horizon]))

    def _term(self, vertex: int, k: int | None) -> Term:
        """A vertex as decision k sees it. One that is held for its own sake, and not for its lag, keeps its number."""
        template = self.template
        named = self.template.vertex(vertex)
        if k is None or named.step is None or template.numbers[named.name] not in template.periodic:
            return named.term
        if vertex in self._numbered or (0 < named.step <= template.extent.head and self._lasts(vertex, named.step)):
            return named.term
        return Term.at(named.name, "t", named.step - k)

    def _lasts(self, vertex: int, step: int) -> bool:
        """Whether it matters past every lag. If the horizon comes first, its lag must not matter a step earlier too."""
        if (later := step + self.extent.reach + 1) <= self.horizon:
            return self._matters(vertex, later)
        is_lag = step > 1 and self._matters(self.template.shifted(vertex, -1), self.horizon - 1)
        return not is_lag and self._matters(vertex, self.horizon)
