"""Pairs of a state and an action, at which a regression is fitted or read."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from ...data.points import Points

Source = Hashable
"""What names a column: a member of the state, an action, or a column that a fit adds."""
_MOST_REMEMBERED: Final = 10_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """The state's columns are shared with the node, and read only when they are needed."""

    states: Mapping[Source, Array]
    point: Array
    own: Mapping[Source, Array] = field(default_factory=dict)
    """The columns that have a value for each pair, such as the actions."""
    remembered: dict[Hashable, Array] | None = None
    """What has been worked out from the state's columns, at all their points. None if they are too many."""

    @classmethod
    def at(cls, node: Node, point: Array, actions: Sequence[Array] = ()) -> "Pairs":
        points, own = node.points, dict[Source, Array](zip(node.options.actions, actions, strict=False))
        return cls(state_columns(points), point, own, points.remembered if points.size <= _MOST_REMEMBERED else None)

    @classmethod
    def of_options(cls, node: Node, point: Array, option: Array) -> "Pairs":
        return cls.at(node, point, [column[option] for column in node.options.columns])

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, rows: Array | slice) -> "Pairs":
        own = {source: column[rows] for source, column in self.own.items()}
        return Pairs(self.states, self.point[rows], own, self.remembered)

    @property
    def sources(self) -> list[Source]:
        return [*self.states, *self.own]

    def column(self, source: Source) -> Array:
        return self.own[source] if source in self.own else self.states[source].take(self.point)

    def with_columns(self, columns: Mapping[Source, Array]) -> "Pairs":
        return Pairs(self.states, self.point, {**self.own, **columns}, self.remembered)

    def all_points(self) -> "Pairs":
        """Each state once, with no action."""
        size = max(map(len, self.states.values()), default=self.point.max(initial=-1) + 1)
        return Pairs(self.states, np.arange(size), {}, self.remembered)

    def blocks(self, size: int) -> Iterator[tuple[slice, "Pairs"]]:
        for start in range(0, len(self), size):
            yield slice(start, start + size), self[start : start + size]


def joined(parts: Sequence[Pairs]) -> Pairs:
    """One after another, with copies of their columns. They have the same sources."""
    columns = {source: np.concatenate([part.column(source) for part in parts]) for source in parts[0].sources}
    return Pairs(columns, np.arange(sum(map(len, parts))), {}, {})


def state_columns(points: Points) -> dict[Source, Array]:
    carried: dict[Source, Array] = {("carried", position): column for position, column in enumerate(points.carried)}
    return {**dict(zip(points.terms, points.columns, strict=True)), **carried}


def some_of(count: int, most: int) -> Array | slice:
    """At most so many of some rows, at random but always the same ones."""
    return slice(None) if count <= most else np.sort(np.random.default_rng(0).choice(count, most, replace=False))
