"""Judges each field of a table, and converts its cells accordingly."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ....engine.arrays import Array
from ....engine.errors import Error
from ....engine.logs.layout import Layout
from ....engine.logs.rows import time_text
from .cells import Cells
from .fields import Columns, Field, Reader, Scan
from .meanings import judge_ids, judge_labels, judge_numbers, judge_values, prepare_labels, prepare_values
from .numerals import Numerals
from .table import Table
from .times import judge_times, prepare_times


class Converted:
    """The table as numbers and labels. Its columns are `episode`, `moment`, `end`, `unit`, and `v3` for position 3."""

    def __init__(self, table: Table, layout: Layout) -> None:
        self.layout = layout
        roles = {"episode": layout.id, "moment": layout.time, "end": layout.end, "unit": layout.cluster}
        self.roles = {name: column for name, column in roles.items() if column is not None}
        variables = {name: tuple(layout.columns_of(name)) for name in layout.names}
        weights = [] if layout.weight is None else [(layout.weight,)]
        groups: dict[Columns, Callable[[Cells], None]] = {
            (column,): prepare_times if role in ("moment", "end") else prepare_labels
            for role, column in self.roles.items()
        }
        self.scan = Scan(table, layout, groups | dict.fromkeys([*weights, *variables.values()], prepare_values))
        if not self.scan.rows:
            raise Error("the logs have no rows")
        fields = {columns: Field(self.scan, columns) for columns in self.scan.groups}
        numerals = Numerals(self.scan, [fields[columns] for columns in (*weights, *variables.values())])
        self._readers: list[tuple[Columns, Reader, list[str]]] = []
        if layout.id is not None:
            self._readers.append(((layout.id,), judge_ids(fields[layout.id,]), ["episode"]))
        self.times = None
        if layout.time is not None:
            self.times = judge_times(fields[layout.time,], numerals)
            self._readers.append(((layout.time,), self.times.read, ["moment"]))
        self.ends_are_seconds = False
        if layout.end is not None:
            ends = fields[layout.end,]
            self.ends_are_seconds = all(map(pa.types.is_duration, ends.types))
            read = judge_numbers(ends, numerals) if layout.timing == "duration" else judge_times(ends, numerals).read
            self._readers.append(((layout.end,), read, ["end"]))
        if layout.cluster is not None:
            self._readers.append(((layout.cluster,), judge_labels(fields[layout.cluster,]), ["unit"]))
        self.notes = table.notes()
        self.categories: dict[str, tuple[str, ...]] = {}
        values: dict[Columns, Reader] = {columns: judge_numbers(fields[columns], numerals) for columns in weights}
        for name, columns in variables.items():
            read, categories, note = judge_values(fields[columns], numerals)
            if note:
                self.notes.append(note)
            if categories is not None and columns in weights:
                raise fields[columns].fault("both weights and categories", "give each a column of its own")
            if categories is not None:
                self.categories[name] = categories
            values[columns] = read
        self._readers += [(columns, read, [f"v{column}" for column in columns]) for columns, read in values.items()]
        self.positions = sorted({column for columns in values for column in columns})

    def __iter__(self) -> Iterator[pa.Table]:
        for chunk in self.scan.chunks([columns for columns, _, _ in self._readers]):
            arrays: dict[str, pa.Array] = {}
            for (_, read, names), cells in zip(self._readers, chunk, strict=True):
                values = read(cells)
                rows = len(values) // len(names)
                arrays |= {name: values.slice(k * rows, rows) for k, name in enumerate(names)}
            self._refuse_blank_roles(arrays)
            yield pa.table(arrays)

    def _refuse_blank_roles(self, arrays: dict[str, pa.Array]) -> None:
        for role, column in self.roles.items():
            array = arrays[role]
            if not array.null_count and not pa.types.is_floating(array.type):
                continue
            if (row := pc.index(array.is_null(nan_is_null=True), True).as_py()) >= 0:
                other, place = ("moment", "at time") if role == "episode" else ("episode", "in episode")
                is_known = other in arrays and arrays[other][row].is_valid
                where = f" {place} {time_text(as_numpy(arrays[other].slice(row, 1))[0])}" if is_known else ""
                fix = "fill it in, or delete the row if it is no part of an episode"
                raise Error(f"column `{self.layout.header[column]}` is blank in a row{where}", help=fix)


def as_numpy(array: pa.Array) -> Array:
    """With NaN for null."""
    if array.type == pa.string():  # One Python object for each label, not for each row.
        encoded = array.dictionary_encode()
        return np.asarray(encoded.dictionary.to_numpy(zero_copy_only=False)[encoded.indices.to_numpy()])
    return np.asarray(array.to_numpy(zero_copy_only=False))
