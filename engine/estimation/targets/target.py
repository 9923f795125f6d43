"""What a policy does at the points of one node."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields

import numpy as np

from ...arrays import Array, grouped
from ..data.nodes import Node
from .reach import are_enough


@dataclass(frozen=True, eq=False)
class Target:
    """At point `point[i]` the policy takes option `option[i]` with probability `chance[i]`. The points are in order."""

    point: Array
    option: Array
    """-1 for one that the logs never take."""
    chance: Array
    is_natural: Array
    """Whether it does so by leaving the action to `null`."""
    actions: Sequence[Array]
    """The value of each action, or NaN where it is left to a `null` that is not known."""
    moves_actions: bool = field(default=False, kw_only=True)
    """Whether it makes actions out of natural ones, as a shift does, so that no row can be said to follow it."""
    is_reached: Array | None = field(default=None, kw_only=True)
    """For each point, whether the policy can be there. None says nothing."""
    reads_natural: bool = field(default=True, kw_only=True)
    """Whether what it does may depend on what `null` would do."""
    undrawn: Array | None = field(default=None, kw_only=True)
    """The chances before thinning, if `chance` also stands for options that are not listed."""

    @property
    def own_chances(self) -> Array:
        """Of each entry's option alone."""
        return self.chance if self.undrawn is None else self.undrawn

    @classmethod
    def as_logged(cls, node: Node) -> "Target":
        size, natural = node.points.size, node.points.natural
        option = np.full(size, -1) if natural is None else natural
        option = option if node.options.actions else np.zeros(size, int)
        actions = [np.append(column, np.nan)[option] for column in node.options.columns]
        return cls(np.arange(size), option, np.ones(size), np.ones(size, bool), actions)

    def only(self, kept: Array) -> "Target":
        if kept.dtype == bool and kept.all():
            return self
        kept = np.flatnonzero(kept) if kept.dtype == bool else kept
        actions = [column[kept] for column in self.actions]
        columns = self.point[kept], self.option[kept], self.chance[kept], self.is_natural[kept]
        return Target(
            *columns,
            actions,
            moves_actions=self.moves_actions,
            is_reached=self.is_reached,
            reads_natural=self.reads_natural,
            undrawn=None if self.undrawn is None else self.undrawn[kept],
        )

    def is_like(self, other: "Target") -> bool:
        return self is other or all(
            _are_equal(getattr(self, each.name), getattr(other, each.name, None)) for each in fields(self)
        )

    def keeps_natural(self, node: Node) -> Array:
        """Whether it leaves the action to `null`, or reads the natural one and takes that."""
        if not self.reads_natural or node.points.natural is None:
            return self.is_natural
        return np.asarray(self.is_natural | (self.option == node.points.natural[self.point]))

    def at_rows(self, node: Node) -> Array:
        """Its chance of taking each row's option, at the row's point."""
        if np.bincount(node.point).max(initial=0) <= 1:
            logged = np.full(node.points.size, -2)
            logged[node.point] = node.option
            same = np.flatnonzero(self.option == logged.take(self.point))
            return np.bincount(self.point[same], self.chance[same], len(logged))[node.point].astype(float, copy=False)
        columns = [np.concatenate(pair) for pair in ((self.point, node.point), (self.option, node.option))]
        cell, examples = grouped(columns, len(columns[0]))
        own = len(self.point)
        return np.asarray(np.bincount(cell[:own], self.chance, len(examples))[cell[own:]])

    def shares(self, node: Node) -> Array | None:
        """For each row, how far it follows the policy. None if a regression needs all the rows that can be reached."""
        if self.moves_actions or (node.options.is_continuum and not self.is_natural.all()):
            return None
        shares = self.at_rows(node) * self.reached_rows(node)
        return shares if are_enough(node, shares) else None

    def reached_rows(self, node: Node) -> Array:
        return np.ones(len(node.rows)) if self.is_reached is None else self.is_reached[node.point] * 1.0

    def by_option(self, node: Node) -> Array:
        """Its chances, by point and logged option."""
        chances = np.zeros((node.points.size, node.options.size))
        logged = self.only(self.option >= 0)
        np.add.at(chances, (logged.point, logged.option), logged.chance)
        return chances


def _are_equal(own: object, other: object) -> bool:
    if isinstance(own, list) and isinstance(other, list):
        return all(map(_are_equal, own, other))
    if isinstance(own, np.ndarray) and isinstance(other, np.ndarray):
        return np.array_equal(own, other) or np.array_equal(own, other, equal_nan=True)
    return own is other


def concatenated(parts: Sequence[Target]) -> Target:
    """Those of one policy at one node, whose points follow one another."""
    entries = ((own.point, own.option, own.chance, own.is_natural, own.own_chances, *own.actions) for own in parts)
    point, option, chance, is_natural, undrawn, *actions = map(np.concatenate, zip(*entries, strict=True))
    columns, first = (point, option, chance, is_natural, actions), parts[0]
    return Target(*columns, moves_actions=first.moves_actions, reads_natural=first.reads_natural, undrawn=undrawn)
