"""The episodes that a question is put to: all of the logs, or one side of a split for learning."""

from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import islice, product
from typing import Final, Literal

import numpy as np

from ..arrays import Array
from ..chunks import Chunk, Done, map_chunks
from ..logs.episodes import Episodes
from ..progress import Progress
from .followup import Followed, Followup
from .layout import Layout

HELD_OUT: Final = 4
"""One episode in so many is kept from a learner, to judge what it learned."""
_DIGESTED: Final = 100


@dataclass(frozen=True)
class Source:
    layout: Layout
    followup: Followup
    progress: Progress
    executor: Executor | None
    share: Literal["all", "training", "held out"] = "all"

    def blocks(self, names: Collection[str], activity: str) -> Iterator[Followed]:
        first = 0
        for followed in self.followup.blocks(names):
            self.progress(activity, first / self.followup.logs.episodes)
            if self.share == "all":
                yield followed
            elif (counts := self._counts(first, followed.episodes)).any():
                yield _only(followed, counts)
            first += len(followed.seen)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the number of episodes and of the first ones' actions. It outlasts saving the logs to a file."""
        logs, template = self.followup.logs, self.layout.template
        names, digest = sorted(template.names[action] for action in template.actions), sha256(b"%d" % logs.episodes)
        episodes = ((block, n) for block in logs.blocks(names) for n in range(len(block.ids)))
        for (block, n), name in product(islice(episodes, _DIGESTED), names):
            cells = np.atleast_1d(block.columns[name][..., n])[: block.lengths[n]]
            if name in block.blanks:
                cells = cells[~np.atleast_1d(block.blanks[name][..., n])[: block.lengths[n]]]
            digest.update(cells.astype("<f8").tobytes())
        return digest.hexdigest()[:16]

    def map(self, task: Callable[[Chunk], Done], chunks: Iterable[Chunk]) -> Iterator[Done]:
        return map_chunks(task, chunks, self.executor)

    def _counts(self, first: int, episodes: Episodes) -> Array:
        """How many episodes of this share each one stands for. A row of counts is split between the shares."""
        is_held = dealt(first, len(episodes.ids), HELD_OUT, 0) == 0
        if episodes.weights is None:
            return np.asarray(is_held == (self.share == "held out"))
        whole = np.floor(episodes.weights)
        split = np.random.default_rng(first).binomial(whole.astype(np.int64), 1 / HELD_OUT)
        held = np.where((whole == episodes.weights) & (whole > 1), split, is_held * episodes.weights)
        return np.asarray(held if self.share == "held out" else episodes.weights - held)


def dealt(first: int, count: int, hands: int, deal: int) -> Array:
    """A hand for each of these episodes. Each round of `hands` starts at a scrambled one, to break any pattern."""
    rounds, turns = np.divmod(np.arange(first, first + count, dtype=np.uint64), np.uint64(hands))
    for factor in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        rounds = (rounds + np.uint64(deal + 1)) * np.uint64(factor)
        rounds ^= rounds >> np.uint64(31)
    return np.asarray(((rounds >> np.uint64(8)) + turns) % np.uint64(hands), int)


def _only(followed: Followed, counts: Array) -> Followed:
    kept, episodes = np.flatnonzero(counts), followed.episodes
    episodes = replace(
        episodes,
        columns={name: cells.take(kept, axis=-1) for name, cells in episodes.columns.items()},
        lengths=episodes.lengths[kept],
        ids=episodes.ids[kept],
        weights=None if episodes.weights is None else counts[kept],
        blanks={name: cells[..., kept] for name, cells in episodes.blanks.items()},
        times=None if episodes.times is None else episodes.times[:, kept],
    )
    fates = (followed.seen, followed.taken, followed.paid, followed.terminal, followed.censored)
    return Followed(followed.template, episodes, *(values[kept] for values in fates))
