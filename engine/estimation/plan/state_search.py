"""Which state an estimate or a learner uses."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from ...criteria.process import Problem
from ...errors import Error
from ...identification.deciding.policies import PolicyQuery
from ...model.expressions import Number, terms_in
from ...model.model import State
from ...model.template import Template
from ...model.terms import Term
from ...model.unrolling import unroll
from ...search.states import Wish, state_if_any
from .frontier import Frontier
from .requirements import Adjustment, Flaw, Informative, Requirements, Uncovered

Goal = Literal["sufficient", "sharp"]
"""A sufficient state loses nothing, and holds the predictors that cut the variance. A sharp one may be smaller."""


@dataclass(frozen=True)
class Refusal:
    """No state was found that the graph allows."""

    requirements: Requirements
    required: State
    state: State | None
    """The one that was given, or else the first that was tried."""
    flaw: Flaw | None
    was_given: bool = False
    better: State | None = None


class StateSearch:
    """For states of logged variables that hold `required`: what the policies read."""

    def __init__(self, requirements: Requirements, required: State) -> None:
        self.requirements = requirements
        self.required = required

    def first(self, goal: Goal) -> Adjustment | Refusal:
        """Where a loan fails the state is enlarged. Products of propensities are the last resort."""
        tried: dict[State, Adjustment | Flaw] = {}
        for state in map(self._own, self._candidates(goal)):
            if state not in tried:
                tried[state] = found = self.requirements.adjustment(state)
                if isinstance(found, Adjustment) and not found.needs_products:
                    return self._pooling(found)
        for found in tried.values():
            if isinstance(found, Adjustment):
                return found
        misses = ((state, flaw) for state, flaw in tried.items() if not isinstance(flaw, Adjustment))
        return Refusal(self.requirements, self.required, *next(misses, (None, None)))

    def given(self, state: State) -> Adjustment | Refusal:
        """The state itself; or a larger one, if the graph was learned or it only fails to show what `null` would do."""
        if isinstance(found := self.requirements.adjustment(state), Adjustment):
            return self._with_all_causes(found) if self.requirements.template.model.discovery else found
        is_too_small = isinstance(found, Uncovered) or self._serves_but_for_null(state, found)
        required = state.joined(self.required) if is_too_small else replace(self.required, name=state.name)
        other = StateSearch(self.requirements, required).first("sharp")
        if isinstance(other, Adjustment) and is_too_small:
            return other
        better = other.state if isinstance(other, Adjustment) else None
        return Refusal(self.requirements, self.required, state, found, was_given=True, better=better)

    def _with_all_causes(self, found: Adjustment) -> Adjustment:
        larger = StateSearch(self.requirements, found.state).first("sufficient")
        return larger if isinstance(larger, Adjustment) and {*larger.state.terms} != {*found.state.terms} else found

    def _serves_but_for_null(self, state: State, flaw: Flaw) -> bool:
        if not (isinstance(flaw, Informative) and self.requirements.needs_null):
            return False
        return isinstance(replace(self.requirements, policies=None).adjustment(state), Adjustment)

    def _pooling(self, found: Adjustment) -> Adjustment:
        """If no steps are alike given this state, they may be given the state of parents."""
        if self.requirements.may_pool and not found.pooled:
            for state in map(self._own, self._frontier(shows_null=self.requirements.needs_null)):
                if isinstance(larger := self.requirements.adjustment(state), Adjustment) and larger.pooled:
                    return larger
        return found

    def _own(self, state: State) -> State:
        return replace(self.requirements.selection.without(state), name=self.required.name)

    def _candidates(self, goal: Goal) -> Iterator[State]:
        """A way of finding states that does not apply to this graph, or passes its limits, gives none."""
        selection, template = self.requirements.selection, self._template
        if template.model.discovery:
            yield from self._frontier(shows_null=True)
            yield from self._searched("sufficient", self._with_suspects.holding(causes_of_actions(template)))
        # With no hidden cause the parents are enough, and finding them needs no search.
        is_plain = not template.latents and not any(edge.arrow == "<->" for edge in template.model.edges)
        if is_plain and goal == "sufficient":
            yield from self._frontier(shows_null=False)
            yield from self._frontier(shows_null=True)
        if self.requirements.unlogged_steps is not None and goal == "sharp":
            yield self.required
        other: Goal = "sharp" if goal == "sufficient" else "sufficient"
        goals: list[str] = [goal, other]
        if self.requirements.natural_policies and not self.requirements.for_bounds:
            goals = ["sufficient", "natural"] if goal == "sufficient" else ["natural"]
        with_latest = [self.required.holding([selection.latest])] if selection.latest else []
        for required in (self.required, *with_latest):
            for each in goals:
                yield from self._searched(each, required)
        yield from self._frontier(shows_null=False)
        yield from self._frontier(shows_null=True)
        if self.requirements.needs_null and (causes := causes_of_actions(template)):
            yield from self._searched(goals[0], self.required.holding(causes))
        if self.requirements.unlogged_steps is not None:
            yield self.required
        # A minimal one comes last, since it counts even the logged confounders among the hidden ones.
        for required in (self.required, *with_latest) if self.requirements.for_bounds else ():
            yield from self._searched("transient", required)
        with suppress(Error):
            yield from (problem.state for _, problem in PolicyQuery(template, self.required).larger_states())

    def _searched(self, goal: str, required: State) -> Iterator[State]:
        if state := state_if_any(self._template, Wish(goal, required=required)):
            yield state

    @cached_property
    def _template(self) -> Template:
        """With what the logs lack as latent, unless something reads it: the error then names the missing column."""
        template = self.requirements.selection.template
        read = {term.name for term in (*self.required.terms, *terms_in(template.model.reward or Number(0)))}
        return template.hiding(self.requirements.hidden - read)

    @cached_property
    def _with_suspects(self) -> State:
        found, logged = self._template.model.discovery, self._template.observed_names
        return self.required.holding(term for term in found.suspects if term.name in logged) if found else self.required

    def _frontier(self, shows_null: bool) -> Iterator[State]:
        """A learned graph may lack edges. With the causes of the action too, that costs a product of faint effects."""
        shows_null |= self._template.model.discovery is not None
        with suppress(Error):
            frontier = Frontier(Problem(self._template, self._with_suspects), self.requirements, shows_null)
            for state in frontier.states():
                Problem(self._template, state)
                yield state


def causes_of_actions(template: Template) -> list[Term]:
    """The observed parents of an ordinary decision's actions, as it sees them."""
    k = template.extent.margin
    timeline = unroll(template, 2 * k)
    actions = timeline.actions(k)
    parents = {parent for action in actions for parent in timeline.neighbours(action, "<-")}.difference(actions)
    named = map(template.vertex, filter(timeline.is_observed, sorted(parents)))
    is_recent = range(k - template.extent.lag, k + 1).__contains__
    return [Term.at(v.name, "t", v.step - k) if v.step and is_recent(v.step) else v.term for v in named]
