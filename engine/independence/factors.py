"""Sums and means over groups of rows."""

from functools import cached_property
from typing import Final

import numpy as np
from scipy.sparse import csc_array

from ..arrays import Array, grouped

FEW_LEVELS: Final = 12
_BINS: Final = 4
_DENSE: Final = 1_000
"""From this many numbers in a group, a matrix product of its own is worth the call."""


class Grouping:
    """Rows, sorted into groups that are numbered from 0."""

    def __init__(self, ids: Array, size: int = 0) -> None:
        self.ids = ids
        self.counts = np.bincount(ids, minlength=size)

    @classmethod
    def of(cls, *columns: Array) -> "Grouping":
        return cls(grouped(columns, len(columns[0])).ids)

    @cached_property
    def _members(self) -> "csc_array[np.float64]":
        size = len(self.ids)
        starts: Array = np.arange(size + 1)
        return csc_array((np.ones(size), self.ids, starts), shape=(len(self.counts), size))

    def sums(self, matrix: Array) -> Array:
        return np.asarray(self._members @ matrix)

    def means(self, matrix: Array) -> Array:
        return np.asarray(self.sums(matrix) / np.maximum(self.counts, 1)[:, None])

    def cross_sums(self, left: Array, right: Array) -> Array:
        """The sums of products, by group, left column and right column."""
        width = right.shape[1]
        count = len(self.counts)
        if width > 2 and right.size > _DENSE * count:
            members = np.split(np.argsort(self.ids, kind="stable"), np.cumsum(self.counts)[:-1])
            return np.array([left.take(rows, axis=0).T @ right.take(rows, axis=0) for rows in members])
        return np.asarray(self.weighted(right) @ left).reshape(count, width, -1).swapaxes(1, 2)

    def weighted(self, weights: Array) -> "csc_array[np.float64]":
        """The matrix that sums by group and column of `weights`."""
        size, width = weights.shape
        places: Array = (self.ids[:, None] * width + np.arange(width)).ravel()
        starts: Array = np.arange(size + 1) * width
        return csc_array((np.ravel(weights), places, starts), shape=(len(self.counts) * width, size))

    def binned(self) -> Array:
        """Each row's group if there are few, and otherwise its quartile."""
        if len(self.counts) <= FEW_LEVELS:
            return self.ids
        return np.asarray(((np.cumsum(self.counts) - self.counts) * _BINS // len(self.ids))[self.ids])
