"""Arrays with named axes, and sums of their products by variable elimination."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import reduce
from heapq import heappop, heappush
from math import prod
from typing import Any, Final, NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...walks.search import Budget

MAX_CELLS: Final = 1 << 24
_MAX_AXES: Final = 32
_WORK_A_SYMBOLIC_CELL: Final = 5

Axes = tuple[Hashable, ...]


class Factor(NamedTuple):
    """NaN marks a chance that is conditioned on an impossible event. It does no harm where its weight is 0."""

    axes: Axes
    array: Array

    def over(self, axes: Sequence[Hashable]) -> Array:
        """The array with these axes, which hold its own. Those that it lacks have length 1."""
        sizes = dict(zip(self.axes, self.array.shape, strict=True))
        order = [self.axes.index(axis) for axis in axes if axis in sizes]
        return self.array.transpose(order).reshape([sizes.get(axis, 1) for axis in axes])

    def at(self, positions: Mapping[Any, int]) -> "Factor":
        array = self.array[(*(positions.get(axis, slice(None)) for axis in self.axes), ...)]
        return Factor(tuple(axis for axis in self.axes if axis not in positions), array)


def constant(value: float) -> Factor:
    return Factor((), np.array(value, float))


class TooLarge(Error):
    """A table would have too many cells."""


def checked_shape(shape: Sequence[int]) -> Sequence[int]:
    if prod(shape) > MAX_CELLS or len(shape) > _MAX_AXES:
        raise TooLarge(
            f"this needs a table over {len(shape)} variables, past the limit of {MAX_CELLS:,} cells",
            help="choose a shorter `horizon` or fewer variables; in Python, fix some of them with `at=`",
        )
    return shape


def multiplied(factors: Sequence[Factor], budget: Budget) -> Factor:
    return _combined(factors or [constant(1)], _times, budget)


def added(factors: Sequence[Factor], budget: Budget) -> Factor:
    return _combined(factors or [constant(0)], np.add, budget)


def summed_out(factors: Iterable[Factor], axes: Iterable[Hashable], budget: Budget) -> list[Factor]:
    """Factors whose product is the sum of the product of these. The axis with the smallest table goes first."""
    pool = dict(enumerate(factors))
    users: dict[Hashable, set[int]] = defaultdict(set)
    for key, factor in pool.items():
        for axis in factor.axes:
            users[axis].add(key)
    ranks = {axis: rank for rank, axis in enumerate(axes) if axis in users}
    costs: dict[Hashable, int] = {}
    queue: list[tuple[int, int, Hashable]] = []

    def price(axis: Hashable) -> None:
        costs[axis] = prod(_sizes(pool[key] for key in users[axis]).values())
        heappush(queue, (costs[axis], ranks[axis], axis))

    for axis in ranks:
        price(axis)
    while queue:
        cost, _, axis = heappop(queue)
        if costs.get(axis) != cost:
            continue
        del costs[axis]
        keys = users.pop(axis)
        joint = multiplied([pool.pop(key) for key in sorted(keys)], budget)
        rest = tuple(other for other in joint.axes if other != axis)
        pool[min(keys)] = Factor(rest, np.asarray(joint.array.sum(joint.axes.index(axis))))
        for other in rest:
            users[other] = users[other] - keys | {min(keys)}
        for other in costs.keys() & rest:
            price(other)
    return list(pool.values())


def _sizes(factors: Iterable[Factor]) -> dict[Hashable, int]:
    return {axis: size for factor in factors for axis, size in zip(factor.axes, factor.array.shape, strict=True)}


def _combined(factors: Sequence[Factor], operation: Callable[[Array, Array], Array], budget: Budget) -> Factor:
    sizes = _sizes(factors)
    cells = prod(checked_shape([*sizes.values()]))
    is_symbolic = any(factor.array.dtype == object for factor in factors)
    budget.spend(len(factors) * (_WORK_A_SYMBOLIC_CELL * cells if is_symbolic else 1 + cells // 2_000))
    axes = tuple(sizes)
    return Factor(axes, np.asarray(reduce(operation, (factor.over(axes) for factor in factors))))


def _times(left: Array, right: Array) -> Array:
    product = np.asarray(left * right)
    may_be_nan = product.dtype == object or np.isnan(product.sum())
    return np.where((left == 0) | (right == 0), 0.0, product) if may_be_nan else product
