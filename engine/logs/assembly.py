"""Turns ordered rows into episodes, and refuses rows that cannot be read in just one way."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from .layout import Layout
from .rows import Rows, Unordered
from .spacing import Spacing
from .stored import Batch, StoredLogs


class Assembled(NamedTuple):
    logs: StoredLogs
    rows: int
    notes: list[str]


def assemble(layout: Layout, categories: Mapping[str, tuple[str, ...]], table: Iterable[Rows]) -> Assembled:
    """Raises `Unordered` unless the rows come by episode and time."""
    header = layout.header
    titles: dict[str, dict[int | None, str]] = {name: {None: header[c]} for name, c in layout.baseline.items()}
    titles |= {name: {step: header[c] for step, c in steps.items()} for name, steps in layout.series.items()}
    logs, count = StoredLogs(categories, titles, layout.is_survey, layout.id is not None), 0
    spacing = None if layout.time is None else Spacing(header[layout.time], layout.allows_gaps, layout.id is not None)
    last_id: Any = None
    for rows in table:
        if (rows.ids[1:] <= rows.ids[:-1]).any() or (last_id is not None and rows.ids[0] <= last_id):
            raise Unordered
        if spacing:
            spacing.add(rows)
        elif rows.counts.max() > 1:
            fix = "say which column orders them: `time COLUMN`"
            raise Error(f"episode {rows.ids[rows.counts.argmax()]} has more than one row", help=fix)
        logs.add(_batch(layout, rows))
        last_id, count = rows.ids[-1], count + int(rows.counts.sum())
    if not logs.episodes:
        raise Error("every weight is 0" if count else "the logs have no rows")
    return Assembled(logs, count, spacing.finish() if spacing else [])


def _batch(layout: Layout, rows: Rows) -> Batch:
    for column, cells in rows.cells.items():
        if cells.dtype.kind == "f" and (infinite := np.isinf(cells)).any():
            where = rows.where(int(infinite.argmax()))
            raise Error(f"column `{layout.header[column]}` is infinite in {where}", help="correct it or leave it blank")
    if rows.times is None:
        steps = max((step or 1 for columns in layout.series.values() for step in columns), default=1)
        lengths = np.full(len(rows.ids), steps)
        series = {name: _across(rows, columns, steps) for name, columns in layout.series.items()}
    else:
        lengths, series = rows.counts, {name: _down(rows, columns) for name, columns in layout.series.items()}
    baseline = {name: _constant(layout, rows, column) for name, column in layout.baseline.items()}
    clusters = _clusters(layout, rows)
    return _trimmed(Batch(rows.ids, lengths, _weights(layout, rows), clusters, rows.times, baseline, series))


def _across(rows: Rows, columns: Mapping[int | None, int], steps: int) -> Array:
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


def _constant(layout: Layout, rows: Rows, column: int) -> Array:
    """Each episode's one value, which may stand on any of its rows or on all."""
    cells = rows.cells[column]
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
    if (bad := ~(cells >= 0)).any():
        fault = "blank" if np.isnan(cells[bad.argmax()]) else "negative"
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
        raise Error(
            f"column `{layout.header[layout.cluster]}` changes within {where}", help="an episode has one cluster"
        )
    return np.asarray(labels)


def _trimmed(batch: Batch) -> Batch:
    """Without the blank steps that follow an episode's end, and without episodes of no weight."""
    lengths = batch.lengths
    starts = np.cumsum(lengths) - lengths
    may_be_blank = batch.series and all(cells.dtype.kind == "f" for cells in batch.series.values())
    if may_be_blank and (blank := np.logical_and.reduce([np.isnan(cells) for cells in batch.series.values()])).any():
        last_filled = np.maximum.reduceat(np.where(blank, 0, np.arange(len(blank))), starts)
        lengths = np.maximum(last_filled - starts + 1, 1)
    if batch.weights is not None:
        lengths = np.where(batch.weights > 0, lengths, 0)
    if np.array_equal(lengths, batch.lengths):
        return batch
    episodes, rows = lengths > 0, np.arange(batch.lengths.sum()) < np.repeat(starts + lengths, batch.lengths)
    return Batch(
        batch.ids[episodes],
        lengths[episodes],
        None if batch.weights is None else batch.weights[episodes],
        None if batch.clusters is None else batch.clusters[episodes],
        None if batch.times is None else batch.times[rows],
        {name: cells[episodes] for name, cells in batch.baseline.items()},
        {name: cells[rows] for name, cells in batch.series.items()},
    )
