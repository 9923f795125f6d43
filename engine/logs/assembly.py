"""Turns ordered rows into episodes, and refuses rows that cannot be read in just one way."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, Final, NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.terms import quoted
from .baselines import with_baselines
from .disguises import other_layout
from .enrolment import Enrolment
from .layout import Layout
from .recording import Recording
from .repeats import Repeats
from .rows import Rows, carried_forward, starts_of
from .spacing import Spacing
from .spells import Spells, bounds, gaps_between
from .stored import FlatEpisodes, StoredLogs

MAX_WEIGHT: Final = 1e100
"""Sums of squared weights must neither overflow nor vanish."""

_BATCHES: Final = 20
"""The pieces of one series may resemble their neighbours, so they make at most so many clusters, as in batch means."""


class Assembled(NamedTuple):
    layout: Layout
    logs: StoredLogs | Spells
    notes: list[str]


class OrderedRows(Protocol):
    @property
    def categories(self) -> Mapping[str, tuple[str, ...]]: ...

    @property
    def origin(self) -> Any:
        """The time of step 1 in the type of the rows' times, or None."""

    @property
    def ends_are_seconds(self) -> bool:
        """Whether durations were stored as spans of time, and not as bare numbers."""

    def __iter__(self) -> Iterator[Rows]: ...


def assemble(layout: Layout, table: OrderedRows) -> Assembled:
    """Raises `Unordered` unless the rows come by episode and time."""
    return _Assembly(with_baselines(layout, table), table).run()


class _Assembly:
    def __init__(self, layout: Layout, table: OrderedRows) -> None:
        self._layout = layout
        self._table = table
        self._enrolment = Enrolment(layout, table.categories)
        self._read_at_each_start: set[str] = set()
        self._repeats = Repeats(table.categories)

    def run(self) -> Assembled:
        layout, enrolment = self._layout, self._enrolment
        categories = {name: words for name, words in self._table.categories.items() if name not in layout.flags}
        logs: StoredLogs | Spells
        timer: Spacing | Spells | None
        if layout.timing == "steps":
            logs = StoredLogs(categories, layout.titles, layout.is_survey, layout.has_ids)
            timer = self._add_steps(logs)
        else:
            logs = Spells(layout, categories, self._table.ends_are_seconds)
            timer = logs
            self._add_spells(logs)
        if not logs.episodes:
            raise enrolment.nothing_left()
        if layout.weight is not None and not 1 / MAX_WEIGHT <= logs.weight <= MAX_WEIGHT:
            fix = f"rescale them, so that they add up to between {1 / MAX_WEIGHT:g} and {MAX_WEIGHT:g}"
            raise Error(f"the weights in column `{layout.header[layout.weight]}` add up to {logs.weight:.3g}", help=fix)
        notes = [*(timer.finish() if timer else ()), *enrolment.notes()]
        if changing := ", ".join(map(quoted, sorted(self._read_at_each_start))):
            notes.append(f"these have no index, and take their value on each episode's first row: {changing}")
        doubts = self._judge_counts(logs)
        flow = enrolment.flow(logs.is_survey)
        logs.recording = Recording(
            timer.clock if timer else None,
            flow,
            fixes_time_zero=layout.fixes_time_zero,
            counts_clusters=layout.clusters_by_id and layout.weight is not None and not logs.is_survey,
            notes=doubts,
        )
        return Assembled(layout, logs, [*notes, *doubts])

    def _judge_counts(self, logs: StoredLogs | Spells) -> tuple[str, ...]:
        """Reads whole weights as a survey's if they cannot be counts. Gives what every estimate must then say."""
        if self._layout.weight is None or logs.is_survey or not (found := self._repeats.unrepeatable()):
            return ()
        weight = quoted(self._layout.header[self._layout.weight])
        why = (
            f"continuous values of {quoted(found.names[0])}{' and others' * (len(found.names) > 1)} would hardly repeat"
        )
        logs.is_survey = found.is_survey
        if logs.is_survey:
            return (f"{why} as often as {weight} says, so it was read as `sampling {weight}`",)
        return (f"{why}: unless {weight} does count identical episodes, intervals are too narrow without `sampling`",)

    def _add_steps(self, logs: StoredLogs) -> Spacing | None:
        layout, origin = self._layout, self._table.origin
        spacing = None if layout.time is None else Spacing(layout)
        whole = self._measured(Spacing(layout), None) if layout.options.split_at_gaps else None
        if spacing and origin is not None:  # Entries need the length of a step, which any row may show.
            self._measured(spacing, whole).finish()
        for rows in self._table:
            rows = self._split(rows, whole.gaps(rows)) if whole else rows
            if spacing:
                spacing.add(rows)
            elif not layout.is_long and rows.counts.max() > 1:
                fix = other_layout(layout.unused) or "say which column orders them: `time COLUMN`"
                raise Error(f"episode {rows.ids[rows.counts.argmax()]} has more than one row", help=fix)
            logs.add(self._batch(rows, spacing.first_steps(rows, origin) if spacing and origin is not None else None))
        if spacing and whole:
            spacing.require_few_gaps(whole)
        return spacing

    def _add_spells(self, spells: Spells) -> None:
        origin = self._table.origin
        for rows in self._table:
            rows = self._split(rows, gaps_between(spells, rows))
            first_steps = None
            if origin is not None:  # A row before the origin may still hold after it, so only whole episodes go.
                is_gone = bounds(rows)[1][rows.starts + rows.counts - 1] <= origin
                first_steps = np.where(is_gone, 1 - rows.counts, 1)
            spells.add(self._batch(rows, first_steps), rows, origin)

    def _measured(self, spacing: Spacing, whole: Spacing | None) -> Spacing:
        for rows in self._table:
            spacing.add(self._split(rows, whole.gaps(rows)) if whole else rows)
        return spacing

    def _split(self, rows: Rows, follows_a_gap: Array) -> Rows:
        if not follows_a_gap.any():
            return rows
        rows = rows.split_before(follows_a_gap)
        if self._layout.id is not None:
            return rows
        pieces = np.arange(len(rows.ids))
        if rows.clusters is None and len(pieces) > _BATCHES:
            rows = replace(rows, clusters=np.repeat(1 + pieces * _BATCHES // len(pieces), rows.counts))
        return replace(rows, ids=pieces + 1)

    def _batch(self, rows: Rows, first_steps: Array | None) -> FlatEpisodes:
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
        ends = _without_blank_ends(series, lengths) if layout.timing == "steps" else lengths
        carried = {}
        for name in layout.carried:
            series[name], carried[name] = carried_forward(series[name], lengths)
        by_row = {name: np.repeat(rows.cells[column], layout.steps_in_a_row) for name, column in layout.flags.items()}
        baseline = {}
        for name, column in layout.baseline.items():
            if layout.options.from_each and _changes(rows, column).any():
                self._read_at_each_start.add(name)
                by_row[name] = _with_constants(rows, column)
                baseline[name] = by_row[name][rows.starts]
            else:
                baseline[name] = _constant(layout, rows, column)
        times = rows.times if layout.timing == "steps" else None
        weights, clusters = _weights(layout, rows), _clusters(layout, rows)
        batch = FlatEpisodes(rows.ids, lengths, weights, clusters, None, times, baseline, series, carried)
        batch = self._enrolment.enrolled(batch, rows, by_row, ends, first_steps)
        if not layout.is_survey:
            self._repeats.add(batch)
        return batch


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


def _changes(rows: Rows, column: int) -> Array:
    """Whether the column has several values in each episode."""
    cells = rows.cells[column]
    return np.asarray(np.fmin.reduceat(cells, rows.starts) < np.fmax.reduceat(cells, rows.starts))


def _with_constants(rows: Rows, column: int) -> Array:
    """The cells, with each blank as its episode's one value if it has just one."""
    cells = rows.cells[column]
    constants = np.where(_changes(rows, column), np.nan, np.fmin.reduceat(cells, rows.starts))
    return np.where(np.isnan(cells), np.repeat(constants, rows.counts), cells)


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
    if rows.clusters is None:
        return rows.ids if layout.clusters_by_id else None
    labels = rows.clusters[rows.starts]
    if layout.cluster is not None and (changes := rows.clusters != np.repeat(labels, rows.counts)).any():
        where = rows.where(int(changes.argmax()))
        fix = "an episode has one cluster"
        raise Error(f"column `{layout.header[layout.cluster]}` changes within {where}", help=fix)
    return np.asarray(labels)
