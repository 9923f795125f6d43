"""Which part of the reward follows which decision."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import Error
from .expressions import Expression, Operation, summands, terms_in, total
from .extent import Extent
from .mechanisms import named_params, with_params
from .template import Template, extent_of
from .terms import Term
from .timeline import Timeline
from .unrolling import unroll


@dataclass(frozen=True, kw_only=True)
class Deferred(Operation):
    """A recurring term that reads a numbered step, and is paid from decision `first` on. It is 1 times the term."""

    first: int


@dataclass(frozen=True)
class AtHorizon(Operation):
    """A term that is paid after the last decision, though it is known sooner. It is 1 times the term."""


class Reward:
    """A declared reward, split into what every decision earns and what is paid once.

    An additive term is paid once if it does not move with `t` and reads something that follows a decision.
    Terms that are known from the start go with the rest: to every step, or else to the last payment.
    """

    def __init__(self, template: Template, expression: Expression) -> None:
        self.template = template
        expression = with_params(expression, named_params(template.model.params))
        terms = terms_in(expression)
        for term in terms:
            template.variable(term)
            template.require_observed(term, "part of the reward")
        offsets = [offset for term in terms for offset in term.offsets()]
        self.extent = extent_of(term.index for term in terms if term.index)
        self.extent |= Extent(lag=max(offsets) - min(offsets) + 1 if offsets else 0)

        timeline = unroll(template, template.horizon or 2 * (template.extent | self.extent).margin)
        for term in terms:
            _require_vertex(timeline, term)
        parts = summands(expression)
        self.once = [
            part for part in parts if not any(term.moves for term in terms_in(part)) and decision_of(timeline, part) > 0
        ]
        self.rest = [part for part in parts if part not in self.once]
        self.recurs = bool(offsets)
        self.shift = -max((lateness(timeline, term) for term in terms if term.moves), default=0)
        """The reward after decision k is the expression at t = k + shift."""
        if not self.recurs and not self.once:
            raise Error(
                "this reward is known before the first decision, so no policy can change it",
                terms[0].place if terms else None,
                "reward something that follows the action, or add the missing edge from the action",
            )


class Payment(NamedTuple):
    expression: Expression
    t: int
    """The value of `t` in the expression."""


class Payments:
    """The rewards at one horizon. With no reward declared, each observed non-action variable counts as one."""

    def __init__(self, timeline: Timeline, reward: Reward | None) -> None:
        self.timeline = timeline
        self.reward = reward
        self._once: dict[int, list[Expression]] = defaultdict(list)
        self._lags: dict[int, list[int]] = defaultdict(list)
        self._fixed: dict[int, list[range]] = defaultdict(list)
        if reward is None:
            return
        for part in reward.once:
            if (decision := decision_of(timeline, part)) > 0:
                self._once[decision].append(part)
        if reward.recurs:
            for part in reward.rest:
                if decisions := range(_first_paid(part), timeline.horizon + 1):
                    self._index([part], decisions, reward.shift)
        elif self._once:
            self._once[max(self._once)] += reward.rest
        for decision, parts in self._once.items():
            self._index(parts, range(decision, decision + 1), 0)

    def after(self, decision: int) -> Payment | None:
        """What a declared reward pays after this decision."""
        assert self.reward
        recurring = [part for part in self.reward.rest if self.reward.recurs and _first_paid(part) <= decision]
        parts = (*recurring, *self._once.get(decision, ()))
        if not parts or decision < 1:
            return None
        return Payment(total(parts), decision + self.reward.shift)

    def reads(self, decision: int) -> set[int]:
        """The paper's R_{decision+1}."""
        timeline = self.timeline
        if self.reward is None:
            near = timeline.numbers(decision, decision + 1)
            candidates = (vertex for vertex in (*near, *timeline.settled) if vertex in timeline)
            return {vertex for vertex in candidates if self.is_read(vertex, decision, decision)}
        payment = self.after(decision)
        return (
            {v for term in terms_in(payment.expression) for v in timeline.select(term, payment.t)} if payment else set()
        )

    def is_read(self, vertex: int, first: int, last: int) -> bool:
        """Whether the reward after one of the decisions `first..last` reads this vertex."""
        timeline = self.timeline
        first = max(first, 1)
        if self.reward is None:
            plain = timeline.is_observed(vertex) and not timeline.is_action(vertex)
            return plain and first < timeline.known(vertex) <= last + 1
        step = timeline.step(vertex)
        variable = timeline.template.variable_of(vertex)
        return any(first <= step + lag <= last for lag in self._lags.get(variable, ())) or any(
            max(first, decisions.start) <= min(last, decisions[-1]) for decisions in self._fixed.get(vertex, ())
        )

    def _index(self, parts: list[Expression], decisions: range, shift: int) -> None:
        for term in (term for part in parts for term in terms_in(part)):
            if term.moves:
                self._lags[self.timeline.template.numbers[term.name]].append(-term.offsets()[0] - shift)
            else:
                for vertex in self.timeline.select(term):
                    self._fixed[vertex].append(decisions)


def _first_paid(part: Expression) -> int:
    return part.first if isinstance(part, Deferred) else 1


def decision_of(timeline: Timeline, part: Expression) -> int:
    """The decision after which a part with no `t` is known. 0 if it is known from the start, or is cut off."""
    if isinstance(part, AtHorizon):
        return timeline.horizon
    terms = terms_in(part)
    cut_off = any(t.index and t.index.first.at(0, timeline.horizon) > 0 and not timeline.select(t) for t in terms)
    known = (timeline.known(vertex) for term in terms for vertex in timeline.select(term))
    return 0 if cut_off else min(max(known, default=1) - 1, timeline.horizon)


def lateness(timeline: Timeline, term: Term) -> int:
    """How many decisions after decision t the term becomes known."""
    template = timeline.template
    variable = template.numbers[term.name]
    steps = range(1, timeline.horizon + 2)
    if all(each in template.periodic for each in (variable, *template.actions)):
        # An ordinary step decides, though a short horizon may have only special ones.
        typical = template.extent.margin
        timeline = Timeline(template, 2 * typical)
        steps = range(typical, typical + 1)
    elif variable in template.periodic:
        steps = range(1, min(timeline.horizon, template.extent.margin) + 1)
    copies = timeline.copies(variable, steps)
    precedes_action = all(timeline.known(vertex) == timeline.step(vertex) for vertex in copies)
    return term.offsets()[0] - 1 if precedes_action else term.offsets()[0]


def _require_vertex(timeline: Timeline, term: Term) -> None:
    copies = timeline.copies(timeline.template.numbers[term.name], range(1, timeline.horizon + 2))
    if copies and (term.moves or timeline.select(term)):
        return
    where = f" at horizon {timeline.horizon}" if timeline.template.horizon else ""
    fix = "choose a longer `horizon`"
    if copies:
        last = timeline.template.step_of(copies[-1]) or 0
        is_at_end = term.index and term.index.mentions("T") and last >= timeline.horizon
        latest = Term.at(term.name, "T", last - timeline.horizon) if is_at_end else Term.at(term.name, "", last)
        fix = f"the last one is `{latest}`"
    raise Error(f"the reward reads `{term}`, which does not exist{where}", term.place, fix)
