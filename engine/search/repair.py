"""The fewest members to add and drop that make a failed state pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import heapify, heappop, heappush
from typing import Final

from ..criteria.checks import Finding
from ..criteria.judge import Judge
from ..criteria.selection import Selection
from ..errors import Error
from ..model.model import State
from ..model.terms import Term
from ..walks.search import Budget, Exhausted
from .branching import repairs
from .slots import Depths, Need, Slots, met

WORK: Final = 150_000
"""Search steps spent on a hint: a fraction of a second."""


@dataclass(frozen=True)
class Repair:
    added: tuple[Term, ...]
    dropped: tuple[Term, ...]
    state: State


def smallest_repair(selection: Selection, state: State, criteria: Sequence[str]) -> Repair | None:
    """Best first over the edits that each witness suggests. The result is nested. None if none is found soon."""
    try:
        return _search(Slots(selection).for_state(state), state, criteria)
    except (Error, Exhausted):
        return None  # The state grows, or the work ran out. A hint must not spoil the verdict.


def _search(slots: Slots, state: State, criteria: Sequence[str]) -> Repair | None:
    if state.overrides and not slots.is_regime:
        return None
    held = slots.needs(state)
    filled = slots.depths(held)
    trimmed = tuple(next(d for d in range(depth + 1) if (slot, d + 1) not in held) for slot, depth in enumerate(filled))

    def edits(depths: Depths) -> tuple[int, int, Depths]:
        """Of two repairs of one size, the one that drops less comes first."""
        return len(held.symmetric_difference(met(depths))), len(held.difference(met(depths))), depths

    seen = {filled, trimmed}
    frontier = list(map(edits, seen))
    heapify(frontier)
    budget = Budget(WORK * slots.problem.extent.effort)
    while frontier:
        budget.spend(1000 + 20 * len(slots))
        depths = heappop(frontier)[2]
        candidate = replace(slots.state(depths), name=state.name)
        judge = Judge(slots.selection, candidate, budget)
        finding = next((f for f in map(judge.criterion, criteria) if not (f.holds and f.complete)), None)
        if finding is None:
            added = sorted(set(met(depths)) - held)
            dropped = sorted(held.difference(met(depths)))
            terms = (tuple(dict.fromkeys(map(slots.term, needs))) for needs in (added, dropped))
            return Repair(next(terms), next(terms), candidate)
        for slot, depth in _changes(slots, finding, depths):
            if (changed := (*depths[:slot], depth, *depths[slot + 1 :])) not in seen:
                budget.spend(sum(changed))
                seen.add(changed)
                heappush(frontier, edits(changed))
    return None


def _changes(slots: Slots, finding: Finding, depths: Depths) -> Iterator[Need]:
    """New depths that might close this witness: block it, stop conditioning on a collider, or drop an end."""
    yield from repairs(slots, finding)
    for failure in finding.witnesses:
        colliders = failure.path.colliders()
        openers = colliders if set(colliders) <= set(failure.given) else failure.given
        for vertex in openers:
            for need in slots.needs_for(vertex, failure.step, failure.horizon):
                if need.depth <= depths[need.slot]:
                    yield Need(need.slot, need.depth - 1)
        for vertex in (failure.path.vertices[0], failure.path.vertices[-1]):
            yield from (Need(need.slot, 0) for need in slots.needs_for(vertex, failure.horizon + 2, failure.horizon))
