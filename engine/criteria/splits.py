"""Which actions a d-SWIG splits, and what the halves that are set then read."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple, Protocol

from ..model.expressions import Table
from ..model.mechanisms import Policy, reads, rule_at
from ..model.model import Mechanism
from ..model.terms import Term
from ..model.timeline import Timeline
from ..walks.graph import reachable
from .process import Process


class Split(Protocol):
    """A natural half that is read has the number of `Template.half`."""

    @property
    def timeline(self) -> Timeline: ...

    def sets(self, action: int) -> bool: ...

    def reads(self, action: int) -> Iterable[int]: ...

    def readers(self, vertex: int) -> Iterable[int]: ...


class ByState(NamedTuple):
    """Any policy that reads the state, from step `start` on."""

    process: Process
    start: int = 1

    @property
    def timeline(self) -> Timeline:
        return self.process.timeline

    def sets(self, action: int) -> bool:
        return self.timeline.step(action) >= self.start

    def reads(self, action: int) -> Iterable[int]:
        return self.process.state(self.timeline.step(action))

    def readers(self, vertex: int) -> Iterable[int]:
        process = self.process
        return (action for t in process.holders(vertex, self.start, process.horizon) for action in process.actions(t))


class ByNothing(NamedTuple):
    """Every decision is set, and reads nothing. The d-SWIG of this is the split graph."""

    timeline: Timeline

    def sets(self, action: int) -> bool:
        return self.timeline.step(action) >= 1

    def reads(self, action: int) -> Iterable[int]:
        return ()

    def readers(self, vertex: int) -> Iterable[int]:
        return ()


class ByRules:
    """A named policy, from step `start` on. An action with no rule is not split."""

    def __init__(self, timeline: Timeline, policy: Policy, start: int = 1) -> None:
        self.timeline = timeline
        self.policy = policy
        self.start = start
        self._rule = cache(self._rule_for)
        self._terms = {id(rule): self._terms_of(rule) for rule in policy.rules}

    def sets(self, action: int) -> bool:
        return self._rule(action) is not None

    def may_leave(self, action: int) -> bool:
        """Whether it has no rule, or one that is a table, which may lack rows."""
        rule = self._rule(action)
        return rule is None or isinstance(rule.expression, Table)

    def reads(self, action: int) -> Iterable[int]:
        timeline = self.timeline
        rule = self._rule(action)
        terms = self._terms[id(rule)] if rule else ()
        return [vertex for term in terms for vertex in timeline.select_halves(term, timeline.step(action))]

    def readers(self, vertex: int) -> Iterable[int]:
        candidates = (action for t in set(self._steps_that_may_read(vertex)) for action in self.timeline.actions(t))
        return [action for action in candidates if vertex in self.reads(action)]

    def _rule_for(self, action: int) -> Mechanism | None:
        timeline = self.timeline
        name = timeline.template.vertex(action).name
        step = timeline.step(action)
        return rule_at(self.policy.rules, name, step, timeline.horizon) if step >= self.start else None

    def _terms_of(self, rule: Mechanism) -> list[Term]:
        """Where a table has no row, the action takes its natural value."""
        template = self.timeline.template
        terms = reads(rule, template.model.params, template.is_running)
        own = Term(rule.target.name, rule.target.index, is_natural=True)
        return [*terms, own] if isinstance(rule.expression, Table) else terms

    def _steps_that_may_read(self, vertex: int) -> Iterator[int]:
        horizon = self.timeline.horizon
        name, step, _ = self.timeline.template.vertex(vertex)
        for rule in self.policy.rules:
            for term in (term for term in self._terms[id(rule)] if term.name == name):
                if rule.step:
                    yield rule.step.at(0, horizon)
                elif term.moves and step is not None:
                    yield step - term.offsets()[0]
                elif self.timeline.template.whole(vertex) in self.timeline.select(term):
                    yield from range(self.start, horizon + 1)


def follows_a_set_action(process: Process, policy: Policy) -> tuple[int, int] | None:
    """An action that the policy sets, and one of the same step that follows from it and whose natural value counts.

    The logs show that natural value only after the first action's own, so `natural` does not give its law.
    """
    timeline = process.timeline
    rules = ByRules(timeline, policy)
    read = {term.name for term in policy.natural_terms}
    for t in sorted(process.problem.extent.special_steps(process.horizon)):
        for first in filter(rules.sets, timeline.actions(t)):
            for later in filter(timeline.is_action, reachable([first], timeline.children_within_step)):
                is_read = timeline.template.vertex(later).name in read or rules.may_leave(later)
                if later != first and is_read:
                    return first, later
    return None
