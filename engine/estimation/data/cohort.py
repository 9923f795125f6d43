"""The episodes that a question is put to: all of the logs, a subgroup, or one side of a split for learning."""

from collections.abc import Collection, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from operator import add
from typing import Final, NamedTuple, Protocol

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...expressions.vocabulary import Vocabulary
from ...logs.followup import Followed, Followup
from ...logs.sheet import Sheet
from ...logs.units import FOLDS, Pieces
from ...model.expressions import Expression, Number, terms_in
from ...progress import Progress
from .shards import Shard

_KEPT_CELLS: Final = 10_000_000


class EmptyCohort(Error):
    """No episode is left to put the question to."""


class Share(Protocol):
    """Some of each episode."""

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        """By stretch and episode, for the episodes from position `first` on, how much of their weight it has."""


class KeptBlocks:
    """The last reading of small logs, which subgroups, a second method and held-out episodes then share."""

    def __init__(self) -> None:
        self._key: object = None
        self._blocks: list[Followed] = []

    def blocks(self, followup: Followup, names: Collection[str]) -> Iterator[Followed]:
        logs = followup.logs
        if logs.episodes * logs.steps * len(names) > _KEPT_CELLS:
            return followup.blocks(names)
        if (key := (followup.settings, frozenset(names))) != self._key:
            self._key, self._blocks = key, list(followup.blocks(names))
        return iter(self._blocks)


class LeftOut(NamedTuple):
    """The weight of the episodes that a value is not about."""

    late: float = 0.0
    """They enter after step 1, and only lend their transitions."""
    brief: float = 0.0
    """They end within the rows that serve as history."""


class BlankCells(NamedTuple):
    """Of a variable that is blank at random: the weight of its blanks, and that of all its cells that are read."""

    name: str
    blank: float
    read: float


class Census(NamedTuple):
    """What the reading of a cohort found."""

    episodes: float = 0.0
    """Their total weight."""
    squared_weights: float = 0.0
    starts: float = 0.0
    """How many first states count."""
    ignored_rows: int = 0
    blanks: tuple[BlankCells, ...] = ()
    """Each shard has its own."""
    left_out: LeftOut = LeftOut()
    notes: frozenset[str] = frozenset()

    def with_shard(self, other: "Census") -> "Census":
        """Each shard counts all the episodes that are left out."""
        return Census._make([*map(add, self[:5], other[:5]), other.left_out, self.notes | other.notes])

    def size(self, is_survey: bool) -> float:
        """The number of episodes or, under sampling weights, Kish's effective number."""
        return self.episodes**2 / self.squared_weights if is_survey else self.episodes


class CohortBlock(NamedTuple):
    followed: Followed
    pieces: Pieces
    left_out: LeftOut = LeftOut()

    def take(self, kept: Array) -> "CohortBlock":
        """Some whole episodes. Those that are left out are still all the block's."""
        pieces = self.pieces
        weights, clusters, folds = (
            None if own is None else own[kept] for own in (pieces.weights, pieces.clusters, pieces.folds)
        )
        return CohortBlock(
            self.followed.take(kept), Pieces(pieces.ids[kept], weights, clusters, None, folds), self.left_out
        )


@dataclass(frozen=True)
class Cohort:
    followup: Followup
    progress: Progress
    executor: Executor | None
    subgroup: Expression | None = None
    """A condition, in which `t` is the first decision."""
    share: Share | None = None
    stretch: int | None = None
    """The number of decisions in a unit, where that is less than an episode."""
    starts_anywhere: bool = False
    kept: KeptBlocks = field(default_factory=KeptBlocks)
    shard: Shard | None = None

    def batches(self, names: Collection[str], activity: str, splits_counts: bool = False) -> Iterator[CohortBlock]:
        """With `splits_counts`, the episodes that a row of counts stands for are dealt among the folds."""
        logs = self.followup.logs
        first = dealt = 0
        is_empty = True
        splits_counts = splits_counts and logs.has_counts and not logs.is_clustered and not self.stretch
        names = {*names, *(term.name for term in terms_in(self.subgroup or Number(1)))}
        for followed in self.kept.blocks(self.followup, names):
            self.progress(activity, first / logs.episodes)
            batch = self._batch(followed, first, splits_counts)
            first += len(followed.seen)
            if self.shard:
                places = np.arange(dealt, dealt := dealt + len(batch.pieces))
                batch = batch.take(np.flatnonzero(self.shard.holds(places)))
            is_empty = is_empty and not len(batch.pieces)
            if len(batch.pieces):
                yield batch
        if is_empty:
            raise EmptyCohort("no episode meets this condition" if self.subgroup else "no episode is left to use")

    def _batch(self, followed: Followed, first: int, splits_counts: bool) -> CohortBlock:
        episodes, stretches = followed.episodes, 1
        is_brief = episodes.lengths <= self.followup.history
        is_late = np.zeros(len(is_brief), bool) if episodes.entries is None else episodes.entries > 1
        if not (self.subgroup or self.share or self.stretch or splits_counts or is_brief.any() or is_late.any()):
            return CohortBlock(followed, Pieces(episodes.ids, episodes.weights, episodes.clusters))
        own = np.ones(len(episodes.ids)) if episodes.weights is None else episodes.weights
        if self.stretch:
            stretches = 2 + self.followup.horizon // self.stretch
        weights = self.share.weights(first, own, stretches) if self.share else np.tile(own, (stretches, 1))
        if self.stretch:
            weights = self._with_rows(followed, own, weights)
        if self.subgroup:
            weights = weights * self._meets(followed, self.subgroup)
        sizes = weights.max(axis=0)
        left_out = LeftOut(
            0.0 if self.starts_anywhere else float(sizes @ (is_late & ~is_brief)), float(sizes @ is_brief)
        )
        # A policy takes over a running process only where that outlasts its history.
        kept = np.flatnonzero(weights.any(axis=0) & ~is_brief)
        folds = None
        weights = weights[:, kept]
        if splits_counts:
            by_fold = np.random.default_rng(first).multinomial(weights[0].astype(np.int64), [1 / FOLDS] * FOLDS)
            copies, folds = np.nonzero(by_fold)
            kept = kept[copies]
            weights = by_fold[None, copies, folds].astype(float)
        followed = followed.take(kept)
        ids = np.tile(followed.episodes.ids, stretches)
        clusters = None if self.stretch else followed.episodes.clusters
        is_plain = episodes.weights is None and not self.stretch
        pieces = Pieces(ids, None if is_plain else weights.ravel(), clusters, self.stretch, folds)
        return CohortBlock(followed, pieces, left_out)

    def _with_rows(self, followed: Followed, own: Array, weights: Array) -> Array:
        """The weights of the stretches that hold a decision, and of the openings."""
        assert self.stretch
        weights = weights * ((np.arange(len(weights))[:, None] - 1) * self.stretch < followed.taken)
        weights[0] = 0 if self.starts_anywhere else own
        return weights

    def _meets(self, followed: Followed, condition: Expression) -> Array:
        followup = self.followup
        vocabulary = Vocabulary(followup.logs.categories, [condition])
        sheet = Sheet(followed.episodes, vocabulary, followup.horizon, followup.history)
        return np.asarray(sheet.evaluate(condition, range(1, 2), None, "`where`")[0] != 0)
