"""Where a decision's value is wanted, and which of those points each row comes from and leads to."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from ...arrays import Array, grouped
from ...logs.transitions import Seen
from ...model.terms import Term
from .tallies import Tally, split

OVER: Final = -1


@dataclass(frozen=True, eq=False)
class Points:
    """Where a node's value is wanted: distinct states for tables, and logged rows for regression."""

    terms: tuple[Term, ...]
    columns: list[Array]
    size: int
    state: Array
    """Points that differ only in their natural action share a number."""
    natural: Array | None = None
    """The option that the logs took there, or -1."""
    folds: Array | None = None
    carried: list[Array] = field(default_factory=list)
    remembered: dict[Hashable, Array] = field(default_factory=dict, init=False, repr=False)
    """Columns that a regression has worked out from these."""

    def part(self, places: slice) -> "Points":
        natural, folds = (None if each is None else each[places] for each in (self.natural, self.folds))
        columns, carried = ([column[places] for column in each] for each in (self.columns, self.carried))
        return Points(self.terms, columns, len(self.state[places]), self.state[places], natural, folds, carried)


class Numbering:
    """The points of one decision. `own` are its tallies, and `leading` those whose rows come to it."""

    def __init__(self, own: Sequence[Tally], leading: Sequence[Tally]) -> None:
        self._own = own
        going = [np.flatnonzero(tally.rows.seen == Seen.NEXT) for tally in leading]
        keys = [_key(tally, tally.rows.states, 0) for tally in own]
        for tally, rows in zip(leading, going, strict=True):
            keys.append([column[rows] for column in _key(tally, tally.rows.reached, 1)])
        sizes = [*map(len, own), *map(len, going)]
        columns = [np.concatenate(same) for same in zip(*keys, strict=True)]
        ids, examples = grouped(columns, sum(sizes))
        listed = sum(map(len, own))
        self._is_in_order = bool(own[0].origins) and np.bincount(ids[:listed]).max(initial=0) <= 1
        """Whether each row has the point at its own position. A last stage may share its rows with one that recurs."""
        if self._is_in_order:
            ids = _in_order_of_rows(ids, listed)
        self._size = len(examples)
        self._states = None if own[0].origins else [column[examples] for column in columns]
        parts = split(ids, sizes)
        self.of_rows = parts[: len(own)]
        """For each of its tallies, the point of each row."""
        self.reached = [np.full(len(tally), OVER) for tally in leading]
        """For each that leads to it, the point that each row comes to, or `OVER`."""
        for reached, rows, part in zip(self.reached, going, parts[len(own) :], strict=True):
            reached[rows] = part

    def points(self, members: tuple[Term, ...], options: Sequence[Array], for_tables: bool) -> Points:
        """`options` has that of each row of each of its tallies."""
        own, size = self._own, self._size
        if self._states is not None:
            return Points(members, self._states, size, np.arange(size))
        states = []
        for position in range(len(members)):
            states.append(self._by_point([tally.rows.states[position] for tally in own]))
            if self._is_in_order:  # The tallies share the points' memory, which is most of what a regression takes.
                for tally, column in zip(own, np.split(states[-1], np.cumsum(list(map(len, own)))), strict=False):
                    tally.rows.states[position] = column
        natural = self._by_point(options)
        if for_tables:
            return Points(members, states, size, grouped(states, size).ids, natural)
        folds = self._by_point([tally.origins.folds for tally in own if tally.origins])
        terms = dict.fromkeys(term for tally in own for term in tally.rows.carried)
        carried = [self._by_point([t.rows.carried.get(term, np.zeros(len(t), bool)) for t in own]) for term in terms]
        return Points(members, states, size, np.arange(size), natural, folds, carried)

    def _by_point(self, values: Sequence[Array]) -> Array:
        """A point that is reached, and has no row of its own, has 0."""
        if not self._is_in_order:
            column = np.zeros(self._size, np.result_type(*values))
            column[np.concatenate(self.of_rows)] = np.concatenate(values)
            return column
        parts = [*values, np.zeros(self._size - sum(map(len, values)), values[0].dtype)]
        return values[0] if len(values[0]) == self._size else np.concatenate(parts)


def refined(
    points: Points, point: Array, option: Array, among: Array, known: Mapping[Term, Array]
) -> tuple[Points, Array]:
    """The points of some rows once their action and these variables are known too, and the new point of each row."""
    rows = np.flatnonzero(among)
    state = grouped([points.state[point[rows]], *(c[rows] for c in known.values() if points.folds is None)], len(rows))
    ids, examples = grouped([point[rows], state.ids, option[rows]], len(rows))
    refined = np.full(len(point), OVER)
    refined[rows] = ids
    rows, earlier = rows[examples], point[rows[examples]]
    return Points(
        (*points.terms, *known),
        [*(column[earlier] for column in points.columns), *(column[rows] for column in known.values())],
        len(rows),
        state.ids[examples],
        option[rows],
        None if points.folds is None else points.folds[earlier],
        [column[earlier] for column in points.carried],
    ), refined


def _key(tally: Tally, columns: list[Array], ahead: int) -> list[Array]:
    """What names a point: its state, or for rows that are not merged their place in the logs."""
    return [tally.origins.steps + ahead, tally.origins.episodes] if tally.origins else columns


def _in_order_of_rows(ids: Array, listed: int) -> Array:
    """Numbers the points anew, so that each of the first rows, which are all distinct, has its own position."""
    numbers = np.full(ids.max(initial=-1) + 1, -1)
    numbers[ids[:listed]] = np.arange(listed)
    numbers[numbers < 0] = np.arange(listed, len(numbers))
    return np.asarray(numbers[ids])
