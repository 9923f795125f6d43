"""Laws of the logs that a formula can be evaluated on: a joint table, rows, or a network of conditional tables."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any, Protocol

import numpy as np

from ...arrays import Array
from ...errors import Error, closest
from ...expressions.vocabulary import Value
from ...model.terms import Vertex
from ...walks.graph import reachable
from ...walks.search import Budget
from .factors import Factor, checked_shape, multiplied, summed_out


class Distribution(Protocol):
    def domain(self, vertex: Vertex) -> Sequence[Value]: ...

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        """In proportion to their joint law, with one axis each."""


@dataclass(frozen=True, eq=False)
class Table:
    """A number for each joint value of some variables: `array` has one axis for each key of `values`, in that order.

    >>> Table({"X": [0, 1], "Y": ["no", "yes"]}, [[0.1, 0.2], [0.3, 0.4]])[{"X": 1, "Y": "no"}]
    0.3
    """

    values: Mapping[str, Sequence[Value]]
    array: Any

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", {label: tuple(values) for label, values in self.values.items()})
        object.__setattr__(self, "array", _numbers(self.array, "a table"))
        if self.array.shape != (shape := tuple(map(len, self.values.values()))):
            raise Error(f"the array has the shape {self.array.shape}, and the variables' values make {shape}")
        for label, values in self.values.items():
            if len(set(values)) < len(values):
                raise Error(f"the table lists a value of `{label}` twice")

    def __getitem__(self, cell: Mapping[str, Value]) -> float:
        if cell.keys() != self.values.keys():
            raise Error(f"a cell of this table needs a value for each of {', '.join(self.values)}, and for no other")
        return float(self.array[tuple(position(values, cell[label], label) for label, values in self.values.items())])


class Joint:
    """A table of chances or counts."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self._axes = {label: axis for axis, label in enumerate(table.values)}
        _require_weights(table.array, "a joint table")

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        return self.table.values[_known(vertex, self._axes)]

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        kept = [self._axes[_known(vertex, self._axes)] for vertex in vertices]
        rest = tuple(axis for axis in self._axes.values() if axis not in kept)
        return Factor(tuple(sorted(kept)), self.table.array.sum(rest)).over(kept)


class RowLaw:
    """One row an episode, with a column for each vertex. Only the margins that a formula reads are counted."""

    def __init__(self, columns: Any, weights: str | None) -> None:
        self._columns = columns
        self._labels = list(getattr(columns, "column_names", getattr(columns, "columns", columns)))
        self._weights = None
        if weights is not None:
            self._weights = _numbers(columns[_known(weights, self._labels)], f"the column `{weights}`")
            _require_weights(self._weights, f"the column `{weights}`")
        if len({len(columns[label]) for label in self._labels}) != 1 or not len(columns[self._labels[0]]):
            raise Error("the columns must have the same number of rows, and at least one")
        self._coded = cache(self._code)

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        return self._coded(vertex)[0]

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        shape = tuple(checked_shape([len(self.domain(vertex)) for vertex in vertices]))
        cells = np.ravel_multi_index([self._coded(vertex)[1] for vertex in vertices], shape)
        return np.bincount(cells, self._weights, prod(shape)).astype(float).reshape(shape)

    def _code(self, vertex: Vertex) -> tuple[tuple[Value, ...], Array]:
        column = np.asarray(self._columns[_known(vertex, self._labels)])
        try:
            values, codes = np.unique(column, return_inverse=True)
            if all(isinstance(value, str) or np.isfinite(value) for value in values):
                return tuple(values.tolist()), codes
        except TypeError:
            pass
        raise Error(f"the column `{vertex}` has blanks, or mixes text and numbers", help="fill in or drop those rows")


@dataclass(frozen=True)
class Network:
    """`law` gives each variable's table given its parents. A margin reads only the ancestors of its variables."""

    law: Callable[[Any], Factor]
    domains: Callable[[Vertex], Sequence[Value]]

    def domain(self, vertex: Vertex) -> Sequence[Value]:
        return self.domains(vertex)

    def marginal(self, vertices: Sequence[Vertex], budget: Budget) -> Array:
        starts: Sequence[Hashable] = vertices
        ancestors = list(reachable(starts, lambda variable: self.law(variable).axes))
        factors = summed_out(map(self.law, ancestors), ancestors[: len(vertices) - 1 : -1], budget)
        return multiplied(factors, budget).over(vertices)


def position(values: Sequence[Value], value: Value, label: object) -> int:
    if value not in values:
        raise Error(f"`{label}` is never {value!r} in this distribution", help=f"its values are {list(values)}")
    return values.index(value)


def _known(wanted: Vertex | str, labels: Iterable[Any]) -> str:
    if (label := str(wanted)) not in labels:
        guess = closest(label, map(str, labels))
        hint = f"did you mean `{guess}`? " if guess else ""
        raise Error(f"the table has no variable `{label}`", help=f"{hint}Each step has its own name, like `A[1]`")
    return label


def _numbers(values: Any, what: str) -> Array:
    try:
        return np.asarray(values, float)
    except (TypeError, ValueError):
        raise Error(f"{what} must hold only numbers, in a regular shape") from None


def _require_weights(array: Array, what: str) -> None:
    if not (np.isfinite(array).all() and (array >= 0).all() and array.any()):
        raise Error(f"{what} must hold chances or counts: finite, not negative, and not all 0")
