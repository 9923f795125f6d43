"""Finds the minimal valid states, or shows that there are none."""

from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from operator import ge
from typing import Final

from ..criteria.selection import Selection
from ..errors import Error
from ..model.model import State
from ..model.template import Template
from ..model.terms import Term
from ..progress import Progress
from ..walks.search import Exhausted
from .boundary import Cause, DeadEnd
from .branching import Branching
from .slots import Depths, Slots

WORK: Final = 30_000_000
"""Search steps before a search is given up: some half a minute."""
POLISH: Final = 25_000
"""Search steps, for each state asked for, spent on looking for smaller ones once enough are found."""
QUICK: Final = 1_000_000
"""Search steps for a side question, such as which state to use when the user names none."""
_SHORT_WALK: Final = 16
"""Edges. Few walks go further back without a loop."""


@dataclass(frozen=True)
class Wish:
    """Which states to look for."""

    goal: str = "valid"
    largest_lag: int | None = None
    required: State = field(default_factory=lambda: State(""))
    forbidden: tuple[Term, ...] = ()
    unwelcome: tuple[Term, ...] = ()
    """Allowed, but once a state is found, the search tries to do without them."""
    minimal: bool = True
    """Shrinking a state is wasted on the question of whether one exists."""


@dataclass(frozen=True)
class Found:
    states: list[State]
    """Inclusion-minimal, smallest first."""
    more: bool
    """Whether there are others, or may be."""
    is_complete: bool
    """Whether the search ran to its end, so that no state left out is smaller than one listed."""
    is_interrupted: bool
    dead_ends: dict[Cause, DeadEnd]
    numbered: int
    """The last step from which numbered members were tried."""


def find_states(
    slots: Slots,
    wish: Wish,
    limit: int,
    work: int = WORK,
    polish: int = POLISH,
    progress: Progress | None = None,
    branching: Callable[[Slots, str, int], Branching] = Branching,
) -> Found:
    """Pins from after the last numbered step are tried only if no state does without them.

    Searches that share a cache of `branching` share what they learn of the model.
    """

    def search(slots: Slots, work: int) -> Found:
        low = slots.depths(slots.needs(wish.required))
        for span in _spans(slots, low):
            found = _branch_and_bound(branching(slots, wish.goal, span), wish, low, limit, work, polish, progress)
            if found.is_interrupted or "too deep" not in found.dead_ends:
                break
        return found

    slots = slots.for_state(wish.required)
    found = search(slots, work)
    is_hopeless = any(not dead_end.blame and dead_end.path for dead_end in found.dead_ends.values())
    if found.states or not found.is_complete or is_hopeless or not slots.pins or wish.largest_lag is not None:
        return found
    extent = slots.problem.extent
    wider = search(Slots(slots.selection, extent.head + extent.reach), min(work, QUICK))
    if wider.states or wider.is_interrupted:
        return wider
    return replace(found, numbered=wider.numbered) if wider.is_complete else found


def _spans(slots: Slots, low: Depths) -> list[int]:
    """How many steps back to look. A short way first, since following a hidden loop costs as much as that is long."""
    # A walk with more edges than this has met some variable twice in the same way, and so can go on.
    longest = 2 * len(slots.template.names)
    required = 0 if slots.is_regime else max(low, default=0)
    return [
        edges * max(1, slots.problem.extent.lag) + required for edges in sorted({min(_SHORT_WALK, longest), longest})
    ]


def _branch_and_bound(
    search: Branching, wish: Wish, low: Depths, limit: int, work: int, polish: int, progress: Progress | None
) -> Found:
    """The problem is like finding a smallest feedback set, so proving the order has a budget."""
    slots, budget = search.slots, search.budget
    search.begin(work)
    high = _greatest_depths(slots, wish, search.boundary.far)
    unwelcome = {slot for term in wish.unwelcome for slot, _ in slots.named(term)}
    minimal: list[Depths] = []
    visits = 0

    def size(depths: Depths) -> tuple[int, int]:
        """Of two states with as many members, the one with fewer pins comes first."""
        return sum(depths), sum(depths[pin] for pin in slots.pins.values())

    def is_hopeless(depths: list[int]) -> bool:
        nonlocal visits
        visits += 1
        if progress and visits % 2000 == 0:
            _report(progress, slots, minimal)
        if len(minimal) > limit and sum(depths) >= sum(minimal[limit - 1]):
            return True
        budget.spend(len(minimal) // 4)
        return any(all(map(ge, depths, other)) for other in minimal)

    is_complete = is_interrupted = False
    try:
        for depths in search.states(low, high, is_hopeless):
            # Shrinking a state meets dead ends of its own, which say nothing about the question asked.
            dead_ends = dict(search.dead_ends)
            left = budget.left
            budget.left = work
            spare = _sparing(search, depths, low, high, unwelcome) if unwelcome else depths
            minimal.append(next(search.states(low, spare, frugal=range(len(slots))), spare) if wish.minimal else spare)
            search.dead_ends = dead_ends
            budget.left = left - (work - budget.left)
            minimal.sort(key=size)
            if len(minimal) == limit:
                budget.left = min(budget.left, polish * limit)
            if progress:
                _report(progress, slots, minimal)
        is_complete = "too deep" not in search.dead_ends
    except Exhausted:
        pass
    except KeyboardInterrupt:
        if not progress:
            raise
        is_interrupted = True
    states = [slots.state(depths) for depths in sorted(minimal, key=size)[:limit]]
    more = len(minimal) > limit or not is_complete
    return Found(states, more, is_complete, is_interrupted, search.dead_ends, slots.problem.extent.head)


def _sparing(
    search: Branching, depths: Depths, low: Sequence[int], high: Sequence[int], unwelcome: Container[int]
) -> Depths:
    """A state that does without unwelcome slots where it can.

    It keeps all else that this one keeps. Leaving a slot out then shows its cost at once, and not many decisions later.
    """
    settled = [least if slot in unwelcome else max(least, min(1, depths[slot])) for slot, least in enumerate(low)]
    return next(search.states(settled, high, frugal=unwelcome), depths)


def any_state(slots: Slots, wish: Wish, work: int = QUICK, polish: int = POLISH) -> Found:
    return find_states(slots, wish, 1, work, polish)


def state_if_any(graph: Template | Selection, wish: Wish) -> State | None:
    """A small one, for a caller with other ways to go on.

    So it is None, and no error, if no state can hold what is required, or if the search passes a limit.
    """
    with suppress(Error):
        return next(iter(any_state(Slots(graph), wish).states), None)
    return None


def _greatest_depths(slots: Slots, wish: Wish, far: int) -> list[int]:
    high = [slots.deepest(slot, far if wish.largest_lag is None else wish.largest_lag) for slot in range(len(slots))]
    for term in wish.forbidden:
        for slot, depth in slots.named(term):
            high[slot] = min(high[slot], depth - 1)
    return high


def _report(progress: Progress, slots: Slots, minimal: list[Depths]) -> None:
    best = f", the smallest <{', '.join(map(str, slots.members(minimal[0])))}>" if minimal else ""
    progress(f"searching for states: {len(minimal)} found{best}", None)
