"""Keeps a quarter of the units from a learner, and later keeps its training units from judging it.

A unit's side depends only on a hash of who it is, so it stays the same in logs that overlap, grow or are reordered.
"""

import json
import zlib
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import Any, Final, NamedTuple

import numpy as np
from scipy.special import bdtrik

from ...arrays import Array, scrambled
from ...logs.derived import recorded_names
from ...logs.episodes import Episodes, Logs
from ..thresholds import HELD_OUT

_SKETCHED: Final = 48
"""So many training episodes are remembered, to tell whether other logs hold them."""
_WINDOW: Final = 8
_ALL: Final = 2**64 - 1


class Trace(NamedTuple):
    """Digests of a training episode: of who it is, and of its first and its last `rows` rows."""

    identity: int
    rows: int
    first: int
    last: int


@dataclass(frozen=True)
class Provenance:
    names: tuple[str, ...]
    """The variables that the digests read."""
    threshold: int | None
    """Units whose hash lies below it were held out. None if no unit was."""
    stretch: int | None
    traces: tuple[Trace, ...]
    horizon: int | None = None
    """The last decision that the policy has a rule for, if there is one."""

    def text(self) -> str:
        return b64encode(zlib.compress(json.dumps([*vars(self).values()]).encode())).decode()

    @classmethod
    def parse(cls, text: str) -> "Provenance | None":
        """None for the fingerprint that format 1 saved, or anything else."""
        try:
            packed = zlib.decompressobj().decompress(b64decode(text, validate=True), 10**7)
            names, threshold, stretch, traces, horizon = json.loads(packed)
            traces = tuple(Trace(*map(int, trace)) for trace in traces)
            threshold, stretch, horizon = (None if n is None else int(n) % 2**64 for n in (threshold, stretch, horizon))
            return cls(tuple(map(str, names)), threshold, stretch, traces, horizon)
        except (ValueError, TypeError, zlib.error):
            return None


@dataclass(frozen=True)
class HoldoutSplit:
    """The held-out side, or with `is_training` the other."""

    identities: Array
    threshold: int
    by_stretch: bool
    splits_counts: bool
    is_training: bool = False

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        hashes = np.tile(self.identities[first : first + len(weights)], (stretches, 1))
        if self.by_stretch:
            turns = (hashes % np.uint64(4)).astype(int) + np.arange(stretches)[:, None]
            held = weights * (turns % round(1 / HELD_OUT) == 0)
        elif self.splits_counts:
            # The binomial quantile, so that a row whose count has grown keeps what it held out.
            chance = np.clip(1 - hashes / 2.0**64, 1e-12, 1 - 1e-12)
            is_none = chance <= (1 - HELD_OUT) ** weights
            held = np.where(is_none, 0, np.clip(np.ceil(bdtrik(chance, weights, HELD_OUT)), 0, weights))
        else:
            held = weights * (hashes < np.uint64(self.threshold))
        return np.asarray(weights - held if self.is_training else held)


class Roster:
    """Who the episodes of some logs are: their cluster, or else their id, or else what they hold."""

    def __init__(self, logs: Logs, names: Sequence[str]) -> None:
        self.logs = logs
        self.names = tuple(sorted(set(names).intersection(recorded_names(logs))))
        self.is_clustered = logs.is_clustered
        self._is_counted = logs.has_counts and not self.is_clustered

    @cached_property
    def identities(self) -> Array:
        if self.is_clustered or self.logs.has_ids:
            blocks = self.logs.blocks(())
            return np.concatenate([_hashed(each.ids if each.clusters is None else each.clusters) for each in blocks])
        # Equal rows are told apart by their rank among themselves, which no reordering changes.
        contents = np.concatenate([rows[0] for _, rows in self._rows()])
        order = np.argsort(contents, kind="stable")
        ranks = np.empty(len(order), np.uint64)
        ranks[order] = np.arange(len(order)) - np.searchsorted(contents[order], contents[order])
        return scrambled(contents + scrambled(ranks))

    @property
    def units(self) -> float:
        return self.logs.weight if self._is_counted else len(np.unique(self.identities))

    def split(self, provenance: Provenance) -> HoldoutSplit:
        return HoldoutSplit(self.identities, provenance.threshold or 0, bool(provenance.stretch), self._is_counted)

    def provenance(self, holds_out: bool, stretch: int | None) -> Provenance:
        units = np.unique(self.identities)
        threshold = int(units[round(HELD_OUT * len(units))]) if holds_out else None
        is_whole = holds_out and not (stretch or self._is_counted)
        trained = np.flatnonzero(self.identities >= np.uint64(threshold or 0 if is_whole else 0))
        sketched = trained[np.argsort(_rank(self.identities[trained]), kind="stable")[:_SKETCHED]]
        traces = []
        for position, rows in self._episodes(sketched):
            windows = _windows(rows, size := min(_WINDOW, len(rows)))
            traces.append(
                Trace(int(_rank(self.identities[position : position + 1])[0]), size, int(windows[0]), int(windows[-1]))
            )
        return Provenance(self.names, threshold, stretch, tuple(traces))

    def overlap(self, provenance: Provenance) -> tuple[bool, bool]:
        """Whether these logs may hold training episodes, and if so whether the split still tells which they are.

        Ids alone do not show it, since other logs may also count from 1. Where there is no telling, they may.
        """
        ranks = _rank(self.identities)
        traces = provenance.traces
        matches, aligned = set(), set()
        for position, rows in self._episodes(np.flatnonzero(np.isin(ranks, [trace.identity for trace in traces]))):
            for trace in (trace for trace in traces if trace.identity == ranks[position]):
                windows = _windows(rows, trace.rows)
                if trace.first in windows or trace.last in windows:
                    matches.add(trace)
                if trace.first in windows[:1]:
                    aligned.add(trace)
        namesakes = [trace for trace in traces if trace.identity in ranks]
        if namesakes and 2 * len(matches) >= len(namesakes):
            return True, not provenance.stretch or aligned == matches
        if self._holds_under_other_names(traces):
            return True, False
        is_untold = len(traces) == _SKETCHED and not (ranks <= max(trace.identity for trace in traces)).any()
        return is_untold or self.names != provenance.names, self.names == provenance.names or self.logs.has_ids

    def _holds_under_other_names(self, traces: Sequence[Trace]) -> bool:
        """Whether most episodes are one of a kind, and yet many begin as a training episode did."""
        starts = np.concatenate([_first_windows(rows, block.lengths) for block, rows in self._rows()])
        is_telling = len(np.unique(starts)) > 0.99 * len(starts) > 1
        return is_telling and 4 * np.isin([trace.first for trace in traces], starts).sum() > len(traces)

    def _episodes(self, positions: Array) -> Iterator[tuple[int, Array]]:
        first = 0
        for block in self.logs.blocks(self.names) if len(positions) else ():
            own = positions[(first <= positions) & (positions < first + len(block.ids))]
            rows = self._digests(block.take(own - first))
            yield from ((int(at), rows[: block.lengths[at - first], n]) for n, at in enumerate(own))
            first += len(block.ids)

    def _rows(self) -> Iterator[tuple[Episodes, Array]]:
        return ((block, self._digests(block)) for block in self.logs.blocks(self.names))

    def _digests(self, block: Episodes) -> Array:
        """By row and episode. Single precision and the words of categories outlast any file format."""
        digests = np.zeros((block.lengths.max(initial=1), len(block.ids)), np.uint64)
        for name in self.names:
            cells = np.atleast_2d(block.columns[name])[: len(digests)]
            if words := self.logs.categories.get(name):
                bits = _hashed(np.array(words, object)).take(cells, mode="clip")
            else:
                with np.errstate(over="ignore"):
                    bits = (cells + 0.0).astype(np.float32).view(np.uint32).astype(np.uint64)
            if name in block.blanks:
                bits = np.where(np.atleast_2d(block.blanks[name])[: len(digests)], np.uint64(_ALL), bits)
            digests = scrambled(digests + bits)
        return digests


def _hashed(labels: Array) -> Array:
    if labels.dtype.kind in "iu" or (labels.dtype.kind == "f" and (labels == np.floor(labels)).all()):
        return scrambled(labels.astype(np.int64))
    texts: Any = map(str, labels.tolist())
    return np.array(
        [int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest()) for text in texts], np.uint64
    )


def _rank(identities: Array) -> Array:
    """A second hash, of 32 bits, that has nothing to do with the side."""
    return (scrambled(identities) >> np.uint64(32)).astype(np.int64)


def _windows(rows: Array, size: int) -> Array:
    """A digest of each run of so many rows."""
    digests = np.zeros(max(0, len(rows) - size + 1), np.uint64)
    for offset in range(size):
        digests = scrambled(digests + rows[offset : offset + len(digests)])
    return (digests >> np.uint64(24)).astype(np.int64)


def _first_windows(rows: Array, lengths: Array) -> Array:
    digests = np.zeros(len(lengths), np.uint64)
    for number, row in enumerate(rows[:_WINDOW]):
        digests = np.where(number < lengths, scrambled(digests + row), digests)
    return (digests >> np.uint64(24)).astype(np.int64)
