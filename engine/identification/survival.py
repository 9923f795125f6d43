"""A `terminal` condition in a formula: each decision is reached only by the episodes that have not met it.

The state must hold what the condition reads. A valid one then screens off all earlier survival, so the laws in the
formula are the same among the episodes that are still logged.
"""

from collections.abc import Callable, Sequence
from typing import Protocol

from ..model.expressions import Expression, terms_in
from ..model.extent import Extent
from ..model.model import State
from ..model.terms import Term
from ..model.timeline import Timeline


class Judge(Protocol):
    """The condition at one horizon. After decision k, its `t` is k + `shift`."""

    @property
    def condition(self) -> Expression: ...

    @property
    def shift(self) -> int: ...

    @property
    def extent(self) -> Extent: ...

    def after(self, decision: int) -> Expression | None: ...


Terminal = Callable[[Timeline], Judge]


def watching(state: State, judge: Judge) -> State | None:
    """The state with all that the condition reads before each decision. None if that is not the same at each."""
    terms = terms_in(judge.condition)
    is_regular = all(term.moves for term in terms)
    return holding(state, [term.shifted(judge.shift - 1) for term in terms]) if is_regular else None


def holding(state: State, terms: Sequence[Term]) -> State:
    def more(members: tuple[Term, ...]) -> tuple[Term, ...]:
        return (*members, *(term for term in dict.fromkeys(terms) if term not in members))

    return State(state.name, more(state.members), {step: more(own) for step, own in state.overrides.items()})
