"""When no state exists: what would do instead."""

from collections.abc import Iterable
from operator import methodcaller
from typing import NamedTuple

from ..criteria.judge import Judge
from ..model.model import State
from ..model.terms import Index, Step, Term, Vertex
from ..walks.walk import Walk
from .boundary import Cause, DeadEnd
from .branching import GOALS
from .slots import Slots, met
from .states import Wish


class Obstacle(NamedTuple):
    cause: Cause
    path: Walk[Vertex] | None
    step: int
    left_out: list[str]
    """The variables that could block the path, and that this branch of the search left out."""


def obstacles(slots: Slots, dead_ends: Iterable[DeadEnd]) -> list[Obstacle]:
    """One that stops every state, or else one of each cause. Steps are moved as early as they can go."""
    found, extent = [], slots.problem.extent
    for dead_end in sorted(dead_ends, key=lambda dead_end: dead_end.cause):
        path = dead_end.path
        t = dead_end.step
        left_out = []
        if path:
            colliders = path.colliders()
            blockers = (v for v in path.vertices[1:-1] if v not in colliders)
            left_out = [v.name for v in blockers if slots.needs_for(v, t, dead_end.horizon)]
            earliest = min([t, *(v.step for v in path.vertices if v.step is not None)])
            gap = 0 if extent.head or extent.tail else max(0, earliest - 1)
            path = path.map(methodcaller("shifted", -gap))
            t = t - gap
        found.append(Obstacle(dead_end.cause, path, t, list(dict.fromkeys(left_out))))
        if not dead_end.blame:
            return found[-1:]
    return found


def whole_history(slots: Slots, wish: Wish) -> State | None:
    """The state that forgets nothing it is allowed to see, if that is valid."""
    forbidden = {slot for term in wish.forbidden for slot, _ in slots.named(term)}
    forbidden |= {
        n for n, slot in enumerate(slots.all) if slots.template.names[slot.variable] in slots.selection.lost_by
    }
    # A variable's whole history would hold its pins.
    partly = {slots.all[slot].variable for slot in forbidden if slots.is_pin(slot)}
    forbidden |= {n for n, slot in enumerate(slots.all) if slot.variable in partly}
    depths = [slots.deepest(n, slots.timeline.horizon) * (n not in forbidden) for n in range(len(slots))]
    if slots.is_regime:
        history = slots.state(depths)
    else:
        newest = list(map(slots.term, met([min(1, depth) for depth in depths])))
        moving = {term.name for term in newest if term.moves}
        kept = (term for term in newest if term.moves or term.name not in moving)
        since_start = (Term(v.name, Index(Step("", 1), v.index.last)) if v.index and v.moves else v for v in kept)
        history = State("S", tuple(since_start))
    finding = Judge(slots.selection, history).meets(GOALS[wish.goal])
    return history if finding.holds and finding.complete else None
