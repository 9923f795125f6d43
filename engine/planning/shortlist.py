"""Of thousands of actions, the few hundred that a regression values at every point."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

import numpy as np

from ..arrays import Array, ratio
from ..estimation.data.nodes import Node
from ..estimation.data.options import ActionLevels

_MOST_VALUES: Final = 5_000_000
_FEWEST_OPTIONS: Final = 100
_MOST_STRATA: Final = 50
_PRIOR_ROWS: Final = 10
"""An action's mean is shrunk as if it had so many more rows, all average."""


@dataclass(frozen=True, eq=False)
class _Shortlisted(ActionLevels):
    kept: Array = field(kw_only=True)

    @cached_property
    def menu(self) -> ActionLevels:
        return ActionLevels(self.actions, [column[self.kept] for column in self.columns], len(self.kept))


def menu_size(node: Node) -> int:
    most = max(_FEWEST_OPTIONS, _MOST_VALUES // max(1, node.points.size))
    return node.options.menu.size if node.options.is_continuum else min(node.options.size, most)


def shortlisted(node: Node, outcomes: Array) -> Node:
    """With a menu of those that do best overall, and as many that do best in a stratum of some variable."""
    options, size = node.options, menu_size(node)
    if options.is_continuum or size == options.size:
        return node
    overall, *by_stratum = (_ranks(node, outcomes, rows) for rows in _strata(node))
    priority = np.min([overall, *(len(by_stratum) * ranks for ranks in by_stratum)], axis=0)
    kept = np.sort(np.argsort(priority, kind="stable")[:size])
    return replace(node, options=_Shortlisted(options.actions, options.columns, options.size, kept=kept))


def _strata(node: Node) -> Iterator[Array]:
    yield np.arange(len(node.rows))
    for column in (column[node.point] for column in node.points.columns):
        levels, level = np.unique(column, return_inverse=True)
        if len(levels) > _MOST_STRATA:
            level = np.searchsorted(np.quantile(column, [1 / 3, 2 / 3]), column)
        yield from (np.flatnonzero(level == each) for each in np.unique(level) if len(levels) > 1)


def _ranks(node: Node, outcomes: Array, rows: Array) -> Array:
    option, counts, size = node.option[rows], node.counts[rows], node.options.size
    gains = counts * (outcomes[rows] - ratio(counts @ outcomes[rows], counts.sum()))
    means = np.bincount(option, gains, size) / (np.bincount(option, counts, size) + _PRIOR_ROWS)
    return np.argsort(np.argsort(-means, kind="stable"))
