"""Counts of (state, action, next state), from logs or from the mechanisms."""

from collections.abc import Sequence
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped
from ..errors import Error
from ..expressions.draws import NotFinite
from ..progress import Progress
from ..simulation.exact import joints
from ..simulation.schedule import OVER, Schedule
from .decisions import Seen
from .layout import Kind, Layout

MAX_TRANSITIONS: Final = 20_000_000

Kinds = tuple[Kind, Kind | None]


class TooManyTransitions(Error):
    def __init__(self) -> None:
        fix = "use a smaller state, add `by regression`, or declare `stationary` if the steps are alike"
        super().__init__(f"the tables would hold more than {MAX_TRANSITIONS:,} transitions", help=fix)


class Tally(NamedTuple):
    """Rows of the state, the action, the next state and `Seen`, each with its weight and its weighted reward."""

    columns: Sequence[Array]
    weights: Array
    earnings: Array


def merged(tallies: Sequence[Tally]) -> Tally:
    if len(tallies) == 1:
        return tallies[0]
    columns = [np.concatenate(parts) for parts in zip(*(tally.columns for tally in tallies), strict=True)]
    weights, earnings = (np.concatenate(parts) for parts in zip(*(tally[1:] for tally in tallies), strict=True))
    ids, examples = grouped(columns, len(weights))
    return Tally([column[examples] for column in columns], np.bincount(ids, weights), np.bincount(ids, earnings))


class Tallies:
    """One tally for each kind of decision and kind that follows it."""

    def __init__(self) -> None:
        self._parts: dict[Kinds, list[Tally]] = {}
        self._opening: list[Tally] = []
        self._size = 0

    def add(self, k: int, kinds: Kinds, tally: Tally) -> None:
        if not (seen := tally.weights > 0).all():
            tally = Tally([column[seen] for column in tally.columns], tally.weights[seen], tally.earnings[seen])
        if k == 1:
            self._opening = [merged([*self._opening, tally])]
        parts = self._parts.setdefault(kinds, [])
        parts.append(tally)
        self._size += len(tally.weights)
        # Merging waits until the new rows outnumber the old, so that each row is merged only a few times.
        rows = sum(len(part.weights) for part in parts)
        if rows > 2 * len(parts[0].weights) + 4096 or len(parts) > 64 or self._size > MAX_TRANSITIONS:
            parts[:] = [merged(parts)]
            self._size -= rows - len(parts[0].weights)
        if self._size > MAX_TRANSITIONS:
            raise TooManyTransitions

    @property
    def opening(self) -> Tally:
        """That of the first decision alone."""
        return self._opening[0]

    def whole(self) -> dict[Kinds, Tally]:
        return {kinds: merged(parts) for kinds, parts in self._parts.items()}


def from_mechanisms(layout: Layout, schedule: Schedule, progress: Progress) -> Tallies:
    """The shares that endless logs would show. The schedule must have the layout's `watch`."""
    tallies, starts = Tallies(), [span.steps.start for span in layout.spans()]
    for span in layout.spans() if OVER in schedule.conditions else ():
        # All episodes may be over before some decision.
        nothing = Tally([np.zeros(0)] * (len(layout.columns(span.steps.start)) + 1), np.zeros(0), np.zeros(0))
        tallies.add(span.steps.start, (span.kind, span.following), nothing)
    try:
        for k, columns, weights, earnings in joints(schedule, starts, progress):
            following = layout.following(k)
            seen = np.full(len(weights), Seen.NEXT if following else Seen.END, np.int8)
            if OVER in schedule.conditions:
                seen[columns.pop() != 0] = Seen.END
            tallies.add(k, (layout.kind(k), following), Tally([*columns, seen], weights, earnings))
    except NotFinite as obstacle:
        raise not_finite(str(obstacle)) from None
    return tallies


def not_finite(obstacle: str) -> Error:
    fix = "`simulate` some episodes, and leave out `exactly`; or, if the model is finite, use a smaller state"
    return Error(f"`exactly` must list every outcome, but {obstacle}", help=fix)
