"""Helpers for NumPy arrays."""

from collections.abc import Sequence
from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

_SMALL: Final = 1 << 16


class Groups(NamedTuple):
    ids: Array
    """For each row, its group. Groups are numbered in the sorted order of their rows."""
    examples: Array
    """For each group, one of its rows."""


def grouped(columns: Sequence[Array], size: int) -> Groups:
    """Numbers the distinct rows of some columns, without sorting where their values are small whole numbers."""
    room = min(max(_SMALL, 4 * size), 1 << 30)
    keys: Array = np.zeros(size, np.int32)
    span = 1
    for column in columns if size else ():
        codes, count = _codes(column, room)
        if span * count > room:
            keys, examples = _renumbered(keys, span, room)
            span = len(examples)
        keys *= count
        keys += codes
        span *= count
    return _renumbered(keys, span, room)


def positions(wanted: Sequence[Array], among: Sequence[Array], sizes: tuple[int, int]) -> Array:
    """Where each wanted row is among the others, or -1. `sizes` are the two numbers of rows."""
    ids, examples = grouped([np.concatenate(pair) for pair in zip(wanted, among, strict=True)], sum(sizes))
    found = np.full(len(examples), -1)
    found[ids[sizes[0] :]] = np.arange(sizes[1])
    return np.asarray(found.take(ids[: sizes[0]]))


def spread(counts: Array) -> tuple[Array, Array]:
    """The pairs (i, j) with j < counts[i], in order."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) - (np.cumsum(counts) - counts)[owners]


def _codes(column: Array, room: int) -> tuple[Array, int]:
    low, high = column.min().item(), column.max().item()
    if high - low < room and -room < low < room:
        whole = column.astype(np.int32)
        if column.dtype.kind != "f" or (whole == column).all():
            whole -= int(low)
            return whole, int(high - low) + 1
    values, codes = np.unique(column, return_inverse=True)
    return codes, len(values)


def _renumbered(keys: Array, span: int, room: int) -> Groups:
    if span > room:
        _, examples, ids = np.unique(keys, return_index=True, return_inverse=True)
        return Groups(ids, examples)
    keys = keys.astype(np.intp, copy=False)
    rows = np.full(span, -1)
    rows[keys] = np.arange(len(keys))
    present = np.flatnonzero(rows >= 0)
    examples = rows[present]
    rows[present] = np.arange(len(present))
    return Groups(rows.take(keys), examples)
