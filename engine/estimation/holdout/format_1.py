"""The split of a policy that was saved in format 1, which dealt the episodes by their position in the logs."""

from collections.abc import Sequence
from hashlib import sha256
from itertools import islice, product
from typing import Final

import numpy as np

from ...arrays import Array
from ...logs.episodes import Logs

_FOLDS: Final = 4
_DIGESTED: Final = 100
_FEWEST_EPISODES: Final = 20
_FEWEST_LONG_EPISODES: Final = 8
_LONG: Final = 100
"""Steps, of a stationary model."""


def was_split(logs: Logs, is_stationary: bool) -> bool:
    """Whether these logs were enough for some to be held out."""
    is_long = is_stationary and logs.steps >= _LONG
    return logs.weight >= (_FEWEST_LONG_EPISODES if is_long else _FEWEST_EPISODES)


def fingerprint(logs: Logs, actions: Sequence[str]) -> str:
    """A digest of the number of episodes, and of the first ones' actions."""
    names = sorted(actions)
    digest = sha256(b"%d" % logs.episodes)
    episodes = ((block, n) for block in logs.blocks(names) for n in range(len(block.ids)))
    for (block, n), name in product(islice(episodes, _DIGESTED), names):
        cells = np.atleast_1d(block.columns[name][..., n])[: block.lengths[n]]
        if name in block.blanks:
            cells = cells[~np.atleast_1d(block.blanks[name][..., n])[: block.lengths[n]]]
        digest.update(cells.astype("<f8").tobytes())
    return digest.hexdigest()[:16]


class SplitByPosition:
    """The side that was held out."""

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        rounds, turns = np.divmod(np.arange(first, first + len(weights), dtype=np.uint64), np.uint64(_FOLDS))
        for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
            rounds = (rounds + np.uint64(1)) * np.uint64(factor)
            rounds ^= rounds >> np.uint64(31)
        is_held = ((rounds >> np.uint64(8)) + turns) % np.uint64(_FOLDS) == 0
        whole = np.floor(weights)
        shared = np.random.default_rng(first).binomial(whole.astype(np.int64), 1 / _FOLDS)
        return np.tile(np.where((whole == weights) & (whole > 1), shared, is_held * weights), (stretches, 1))
