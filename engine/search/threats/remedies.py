"""A state that survives each threat, or the proof that none does."""

from bisect import insort
from contextlib import suppress
from functools import cache, cached_property
from typing import Final, Literal, NamedTuple

from ...errors import Error
from ...horizons.claim import Failure
from ...model.model import State
from ...model.terms import Term
from ..obstacles import whole_history
from ..slots import Slots
from ..states import QUICK, WORK, Wish, any_state
from .amending import Amendable
from .edges import MissingEdge
from .exposure import Exposure

_GIVE_UP_AFTER: Final = WORK // QUICK
"""How many searches may run out of work before no more are begun."""

Outlook = Literal["no state", "whole history", "unknown", "another state", "larger state"]


class Remedy(NamedTuple):
    outlook: Outlook
    state: State | None = None
    added: tuple[Term, ...] = ()
    """What a larger state holds in addition, if it is the same at every step."""


class Remedies:
    """One addition to the state usually survives many threats, so those already found are tried before a search."""

    def __init__(self, model: Amendable, state: State, depth: int) -> None:
        self.model = model
        self.template = model.template
        self.state = state
        self.depth = depth
        self._slots = slots = Slots(model.selection).for_state(state)
        self._members: tuple[Term, ...] | None = None
        """Those of the least finite state that holds this one. None if this one grows."""
        with suppress(Error):
            self._members = slots.members(slots.depths(slots.needs(state)))
        self._additions: dict[frozenset[Term], Exposure] = {}
        self._useful: list[frozenset[Term]] = []
        self._held = cache(self._vertices)
        self._unfinished = 0

    def remedy(self, edge: MissingEdge, failure: Failure) -> Remedy:
        on_path = {
            self.template.number(v) for v in (*failure.path.vertices, *failure.unfixing) if v not in failure.given
        }
        for added in self._useful:
            if self._survives(added, edge, failure, on_path):
                # Without its oldest member, a variable's memory is still nested.
                for term in sorted(added, key=lambda term: (term.offsets(), str(term))):
                    is_oldest = not term.moves or term.shifted(-1) not in added
                    if is_oldest and self._survives(added - {term}, edge, failure, on_path):
                        added -= {term}
                return self._larger(added)
        return Remedy("unknown") if self._unfinished >= _GIVE_UP_AFTER else self._search(edge)

    def _survives(self, added: frozenset[Term], edge: MissingEdge, failure: Failure, on_path: set[int]) -> bool:
        # A state that holds no more of the path cannot close it.
        may_close = not on_path.isdisjoint(self._held(added, failure.horizon, failure.step))
        return may_close and self._exposure(added).is_cleared(edge)

    def _vertices(self, added: frozenset[Term], horizon: int, t: int) -> set[int]:
        timeline = self._slots.problem.at(horizon).timeline
        return {vertex for term in added for vertex in timeline.select(term, t)}

    def _exposure(self, added: frozenset[Term]) -> Exposure:
        if added not in self._additions:
            assert self._members is not None
            members = sorted([*sorted(added, key=str), *self._members], key=lambda term: (term.moves, term.offsets()))
            self._additions[added] = Exposure(self.model, State(self.state.name, tuple(members)), self.depth)
        return self._additions[added]

    def _larger(self, added: frozenset[Term]) -> Remedy:
        if added not in self._useful:
            insort(self._useful, added, key=len)
        state = self._exposure(added).state
        return Remedy("larger state", state, tuple(term for term in state.members if term in added))

    def _search(self, edge: MissingEdge) -> Remedy:
        selection = self.model.selection
        slots = Slots(selection.on(edge.added_to(selection.declared)))
        if self._members is not None:
            for state in any_state(slots, Wish("sharp", required=self.state), polish=0).states:
                if slots.is_regime:
                    return Remedy("larger state", state)
                return self._larger(frozenset(state.members).difference(self._members))
        found = any_state(slots, Wish("sharp"), polish=0)
        if found.states:
            return Remedy("another state", found.states[0])
        if not found.is_complete:
            self._unfinished += 1
            return Remedy("unknown")
        if self._history and (finding := self._history.finding(edge)).holds:
            return Remedy("whole history", self._history.state) if finding.complete else Remedy("unknown")
        return Remedy("no state")

    @cached_property
    def _history(self) -> Exposure | None:
        history = whole_history(self._slots, Wish("sharp"))
        return Exposure(self.model, history, self.depth) if history else None
