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
    # A column with no stride repeats one value.
    for column in (column for column in columns if size and column.strides != (0,)):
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


def ratio(top: Any, bottom: Any) -> Array:
    """0 where there is nothing to divide by."""
    return np.asarray(np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom > 0))


def normal_scores(counts: Array) -> Array:
    """For sorted values with these counts, the standard normal values of the same ranks."""
    from scipy.special import ndtri

    return np.asarray(ndtri((np.cumsum(counts) - counts / 2) / counts.sum()))


def scrambled(numbers: Array) -> Array:
    """A 64-bit hash of each whole number, by the finaliser of Steele, Lea and Flood's SplitMix."""
    bits = numbers.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> np.uint64(31)))
