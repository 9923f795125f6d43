"""The independent units of intervals, tests and folds: episodes, clusters, or stretches of a long series."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from ..arrays import Array
from .transitions import Grid

FOLDS: Final = 3
FEW_UNITS: Final = 8
"""With fewer, stretches of a stationary series take their place."""
_STRETCHES: Final = 60
"""About so many are cut, unless they would be too short."""
_SHORTEST_STRETCH: Final = 20


@dataclass(frozen=True)
class Pieces:
    """The episodes of a block or, with a `stretch`, their runs of so many decisions.

    Stretches come one after another, each for all episodes. The first is empty: it holds the opening of a fresh start.
    """

    ids: Array
    weights: Array | None
    clusters: Array | None = None
    stretch: int | None = None
    folds: Array | None = None
    """Where a row of counts was shared out among the folds."""

    def __len__(self) -> int:
        return len(self.ids)

    def owners(self, grid: Grid) -> Array:
        """Each row's piece."""
        steps, episodes = grid.places()
        if not self.stretch or grid.steps == range(1):
            return episodes
        decisions = steps if grid.steps.start else steps + 1
        return np.asarray(episodes + grid.episodes * -(-decisions // self.stretch))

    def sums(self, grid: Grid, values: Array) -> Array:
        return np.bincount(self.owners(grid), values, len(self)) if self.stretch else grid.by_episode(values)


def assign_folds(blocks: Sequence[Pieces]) -> Array:
    """A fold for each piece. The pieces of a cluster share one, and the folds have equally many units."""
    if blocks[0].folds is not None:
        return np.concatenate([pieces.folds for pieces in blocks if pieces.folds is not None])
    clusters = [pieces.clusters for pieces in blocks if pieces.clusters is not None]
    units = (
        np.unique(np.concatenate(clusters), return_inverse=True)[1] if clusters else np.arange(sum(map(len, blocks)))
    )
    is_used = np.concatenate([np.ones(len(p), bool) if p.weights is None else p.weights > 0 for p in blocks])
    folds = np.zeros(units.max() + 1, int)
    used = np.flatnonzero(np.bincount(units[is_used]))
    folds[used] = np.random.default_rng(0).permutation(len(used)) % FOLDS
    return np.asarray(folds[units])


def stretch_for(episodes: int, decisions: int) -> int | None:
    """A length that gives the wanted number of stretches, or None if the episodes are too short to cut."""
    length = max(_SHORTEST_STRETCH, episodes * decisions // _STRETCHES)
    return length if decisions >= 2 * length else None
