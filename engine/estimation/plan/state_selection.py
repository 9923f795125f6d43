"""Which state an estimate or a learner uses."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Literal

from ...criteria.process import Problem
from ...errors import Error
from ...identification.policies import PolicyQuery
from ...model.expressions import Number, terms_in
from ...model.model import State
from ...model.template import Template
from ...search.slots import Slots
from ...search.states import Wish, any_state
from .frontier import Frontier
from .validity import Adjustment, Flaw, Requirements, Uncovered

Goal = Literal["sufficient", "sharp"]
"""A sufficient state loses nothing, and holds the predictors that cut the variance. A sharp one may be smaller."""


class NoValidState(Error):
    def __init__(self, search: "StateSearch", state: State | None, flaw: Flaw | None) -> None:
        """`state` is the one that was given, or else the first that was tried."""
        super().__init__("no valid state was found")
        self.requirements = search.requirements
        self.required = search.required
        self.state = state
        self.flaw = flaw
        self.was_given = False
        self.better: State | None = None


class StateSearch:
    """For states of logged variables that hold `required`: what the policies read."""

    def __init__(self, requirements: Requirements, required: State) -> None:
        self.requirements = requirements
        self.required = required

    def first(self, goal: Goal) -> Adjustment:
        """Products of propensities are the last resort."""
        tried: dict[State, Adjustment | Flaw] = {}
        for state in self._candidates(goal):
            state = replace(self.requirements.selection.without(state), name=self.required.name)
            if state not in tried:
                tried[state] = found = self.requirements.adjustment(state)
                if isinstance(found, Adjustment) and not found.needs_trajectories:
                    return found
        for found in tried.values():
            if isinstance(found, Adjustment):
                return found
        misses = ((state, flaw) for state, flaw in tried.items() if not isinstance(flaw, Adjustment))
        raise NoValidState(self, *next(misses, (None, None)))

    def given(self, state: State) -> Adjustment:
        """The state itself or, if it only fails to show what `null` would do, a larger one."""
        if isinstance(found := self.requirements.adjustment(state), Adjustment):
            return found
        is_too_small = isinstance(found, Uncovered)
        refusal = NoValidState(self, state, found)
        refusal.was_given = True
        with suppress(NoValidState):
            required = state.joined(self.required) if is_too_small else replace(self.required, name=state.name)
            better = StateSearch(self.requirements, required).first("sharp")
            if is_too_small:
                return better
            refusal.better = better.state
        raise refusal

    def _candidates(self, goal: Goal) -> Iterator[State]:
        selection, template = self.requirements.selection, self._template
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
                with suppress(Error):
                    yield from any_state(Slots(template), Wish(each, required=required)).states
        yield from self._frontier(shows_null=False)
        yield from self._frontier(shows_null=True)
        # A minimal one comes last, since it counts even the logged confounders among the hidden ones.
        for required in (self.required, *with_latest) if self.requirements.for_bounds else ():
            with suppress(Error):
                yield from any_state(Slots(template), Wish("transient", required=required)).states
        with suppress(Error):
            yield from (problem.state for _, problem in PolicyQuery(template, self.required).larger_states())

    @cached_property
    def _template(self) -> Template:
        """With what the logs lack as latent, unless something reads it: the error then names the missing column."""
        template = self.requirements.selection.template
        read = {term.name for term in (*self.required.terms, *terms_in(template.model.reward or Number(0)))}
        return template.hiding(self.requirements.hidden - read)

    def _frontier(self, shows_null: bool) -> Iterator[State]:
        with suppress(Error):
            frontier = Frontier(Problem(self._template, self.required), self.requirements, shows_null)
            for state in frontier.states():
                Problem(self._template, state)
                yield state
