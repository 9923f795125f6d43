"""Turns ordered rows into episodes, and refuses rows that cannot be read in just one way."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, Final, Literal, NamedTuple, Protocol

import numpy as np

from ..arrays import Array, spread
from ..errors import Error
from .baselines import with_baselines
from .conditions import RowCondition
from .layout import Layout
from .rows import Rows, starts_of
from .spacing import Spacing
from .stored import FlatEpisodes, StoredLogs

MAX_WEIGHT: Final = 1e100
"""Sums of squared weights must neither overflow nor vanish."""

Reason = Literal["origin", "from", "blank", "weight"]


class Assembled(NamedTuple):
    layout: Layout
    logs: StoredLogs
    rows: int
    left_out: dict[Reason, int]
    """How many of the rows are in no episode, and why."""
    episodes_left_out: int
    notes: list[str]


class OrderedRows(Protocol):
    @property
    def categories(self) -> Mapping[str, tuple[str, ...]]: ...

    @property
    def origin(self) -> Any:
        """The time of step 1 in the type of the rows' times, or None."""

    def __iter__(self) -> Iterator[Rows]: ...


def assemble(layout: Layout, table: OrderedRows) -> Assembled:
    """Raises `Unordered` unless the rows come by episode and time."""
    return _Assembly(with_baselines(layout, table), table).run()


class _Assembly:
    def __init__(self, layout: Layout, table: OrderedRows) -> None:
        self._layout = layout
        self._table = table
        self._spacing = None if layout.time is None else Spacing(layout)
        self._start = RowCondition("from", layout.options.from_, table.categories) if layout.options.from_ else None
        self._left_out = Counter[Reason]()

    def run(self) -> Assembled:
        layout, spacing = self._layout, self._spacing
        categories = {name: words for name, words in self._table.categories.items() if name not in layout.flags}
        logs = StoredLogs(categories, layout.titles, layout.is_survey, layout.has_ids)
        if spacing and self._table.origin is not None:  # Entries need the length of a step, which any row may show.
            for rows in self._table:
                spacing.add(rows)
            spacing.finish()
        row_count = episode_count = 0
        for rows in self._table:
            if spacing:
                spacing.add(rows)
            elif not layout.is_long and rows.counts.max() > 1:
                fix = "say which column orders them: `time COLUMN`"
                raise Error(f"episode {rows.ids[rows.counts.argmax()]} has more than one row", help=fix)
            logs.add(self._batch(rows))
            row_count += int(rows.counts.sum())
            episode_count += len(rows.ids)
        if not logs.episodes:
            raise self._nothing_left()
        if layout.weight is not None and not 1 / MAX_WEIGHT <= logs.weight <= MAX_WEIGHT:
            fix = f"rescale them, so that they add up to between {1 / MAX_WEIGHT:g} and {MAX_WEIGHT:g}"
            raise Error(f"the weights in column `{layout.header[layout.weight]}` add up to {logs.weight:.3g}", help=fix)
        notes = spacing.finish() if spacing else []
        if self._start:
            notes += self._start.notes()
        return Assembled(layout, logs, row_count, dict(+self._left_out), episode_count - logs.episodes, notes)

    def _batch(self, rows: Rows) -> FlatEpisodes:
        layout = self._layout
        for column, cells in rows.cells.items():
            if cells.dtype.kind == "f" and (infinite := np.isinf(cells)).any():
                where = rows.where(int(infinite.argmax()))
                fix = "correct it or leave it blank"
                raise Error(f"column `{layout.header[column]}` is infinite in {where}", help=fix)
        if layout.is_long:
            lengths = rows.counts
            series = {name: _down(rows, columns) for name, columns in layout.series.items()}
        else:
            lengths = np.full(len(rows.ids), layout.steps_in_a_row)
            series = {name: _across(rows, columns, layout.steps_in_a_row) for name, columns in layout.series.items()}
        ends = _without_blank_ends(series, lengths)
        carried = {}
        for name in layout.carried:
            series[name], carried[name] = _carried_forward(series[name], lengths)
        batch = FlatEpisodes(
            ids=rows.ids,
            lengths=lengths,
            weights=_weights(layout, rows),
            clusters=_clusters(layout, rows),
            entries=None,
            times=rows.times,
            baseline={name: _constant(layout, rows, column) for name, column in layout.baseline.items()},
            series=series,
            carried=carried,
        )
        return self._followed(batch, rows, ends)

    def _followed(self, batch: FlatEpisodes, rows: Rows, ends: Array) -> FlatEpisodes:
        """The steps of each episode from its start to its end, counting the rows that this leaves out."""
        firsts = np.zeros_like(ends)
        kept = rows.counts

        def count(reason: Reason) -> None:
            nonlocal kept
            left = np.clip(ends - firsts, 0, rows.counts)
            self._left_out[reason] += int((kept - left).sum())
            kept = left

        count("blank")
        if batch.weights is not None:
            ends = np.where(batch.weights > 0, ends, 0)
            count("weight")
        first_steps = None
        if self._spacing and self._table.origin is not None:
            first_steps = self._spacing.first_steps(rows, self._table.origin)
            firsts = np.maximum(1 - first_steps, 0)
            count("origin")
        if self._start:
            firsts = self._first_met(self._start, batch, rows, firsts)
            count("from")
        if first_steps is not None:
            batch = batch._replace(entries=first_steps + firsts)
        return batch.cut(firsts, ends)

    def _first_met(self, condition: RowCondition, batch: FlatEpisodes, rows: Rows, firsts: Array) -> Array:
        """Each episode's first step, from `firsts` on, that meets the condition. With none, its length."""
        episodes, steps = spread(batch.lengths)
        cells = {name: batch.baseline[name][episodes] for name in condition.names & batch.baseline.keys()}
        cells |= {name: np.repeat(rows.cells[c], self._layout.steps_in_a_row) for name, c in self._layout.flags.items()}
        met = condition.holds(cells | batch.series, len(steps)) & (steps >= firsts[episodes])
        return np.minimum.reduceat(np.where(met, steps, batch.lengths[episodes]), starts_of(batch.lengths))

    def _nothing_left(self) -> Error:
        if self._left_out["from"]:
            return Error("no row meets the condition after `from`", help="check how its values are spelt in the table")
        if self._left_out["origin"]:
            return Error("every row comes before the origin", help="`origin` is the time of step 1")
        return Error("every weight is 0" if self._left_out["weight"] else "the logs have no rows")


def _across(rows: Rows, columns: Mapping[int | None, int], steps: int) -> Array:
    if steps == 1:
        return rows.cells[columns[1]]
    cells = np.full((len(rows.ids), steps), np.nan)
    for step, column in columns.items():
        cells[:, (step or 1) - 1] = rows.cells[column]
    return cells.ravel()


def _down(rows: Rows, columns: Mapping[int | None, int]) -> Array:
    if columns.keys() == {None}:
        return rows.cells[columns[None]]
    cells = rows.cells[columns[None]].astype(float) if None in columns else np.full(rows.counts.sum(), np.nan)
    for step, column in columns.items():
        if step:
            chosen = rows.starts[rows.counts >= step] + step - 1
            cells[chosen] = rows.cells[column][chosen]
    return cells


def _without_blank_ends(series: Mapping[str, Array], lengths: Array) -> Array:
    """Each episode's length, without the steps at its end that are blank in every variable."""
    if not series or not all(cells.dtype.kind == "f" and np.isnan(cells).any() for cells in series.values()):
        return lengths
    blank = np.logical_and.reduce([np.isnan(cells) for cells in series.values()])
    last_filled = np.maximum.reduceat(np.where(blank, 0, np.arange(len(blank))), starts_of(lengths))
    return np.asarray(np.maximum(last_filled - starts_of(lengths) + 1, 1))


def _carried_forward(cells: Array, lengths: Array) -> tuple[Array, Array]:
    """The cells with each blank as its episode's last value, if it has had one, and a mask of those so filled."""
    blank = np.isnan(cells)
    sources = np.where(blank, 0, np.arange(len(cells)))
    sources[starts_of(lengths)] = starts_of(lengths)
    filled = cells[np.maximum.accumulate(sources)]
    return filled, blank & ~np.isnan(filled)


def _constant(layout: Layout, rows: Rows, column: int) -> Array:
    """Each episode's one value, which may stand on any of its rows or on all."""
    cells = rows.cells[column]
    if len(cells) == len(rows.ids):
        return cells
    low, high = np.fmin.reduceat(cells, rows.starts), np.fmax.reduceat(cells, rows.starts)
    if (changes := low < high).any():
        start = rows.starts[changes.argmax()]
        own = cells[start : start + rows.counts[changes.argmax()]]
        known = np.flatnonzero(~np.isnan(own))
        row = start + known[np.argmax(own[known] != own[known[0]])]
        fix = "an episode has one weight" if column == layout.weight else "a variable that changes needs `[t]`"
        raise Error(f"column `{layout.header[column]}` changes within {rows.where(row)}", help=fix)
    return np.asarray(low)


def _weights(layout: Layout, rows: Rows) -> Array | None:
    if layout.weight is None:
        return None
    cells = rows.cells[layout.weight]
    if (bad := ~((cells >= 0) & (cells <= MAX_WEIGHT))).any():
        cell = cells[bad.argmax()]
        fault = "blank" if np.isnan(cell) else "negative" if cell < 0 else f"over {MAX_WEIGHT:g}"
        raise Error(
            f"column `{layout.header[layout.weight]}` is {fault} in {rows.where(int(bad.argmax()))}",
            help="a weight is the number of episodes that these rows stand for",
        )
    return _constant(layout, rows, layout.weight).astype(float)


def _clusters(layout: Layout, rows: Rows) -> Array | None:
    if layout.cluster is None or rows.clusters is None:
        return None
    labels = rows.clusters[rows.starts]
    if (changes := rows.clusters != np.repeat(labels, rows.counts)).any():
        where = rows.where(int(changes.argmax()))
        fix = "an episode has one cluster"
        raise Error(f"column `{layout.header[layout.cluster]}` changes within {where}", help=fix)
    return np.asarray(labels)
