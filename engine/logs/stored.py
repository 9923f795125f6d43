"""Loaded logs. They are a private copy, so a file that changes afterwards changes no answer."""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array, spread
from .derived import Derivable
from .episodes import Episodes, Logs
from .recording import Recording
from .rows import starts_of
from .spool import Spool

BLOCK_CELLS: Final = 2**20

_WHOLE_TYPES: Final = [np.iinfo(kind) for kind in ("int8", "int16", "int32", "int64")]


class FlatEpisodes(NamedTuple):
    """Whole episodes. `times`, `series` and `carried` run through one episode after another, and a blank is NaN."""

    ids: Array
    lengths: Array
    """The number of logged steps, which start at the episode's entry."""
    weights: Array | None
    clusters: Array | None
    entries: Array | None
    times: Array | None
    baseline: dict[str, Array]
    series: dict[str, Array]
    carried: dict[str, Array]
    starts: Array | None = None
    """The row of each episode's first step. Episodes may then skip rows, or share them."""
    pasts: Array | None = None
    """How many rows before its first step are an episode's history."""

    @property
    def first_rows(self) -> Array:
        return starts_of(self.lengths) if self.starts is None else self.starts

    def rows(self) -> tuple[Array, Array]:
        """The episode and the row of each logged step."""
        owners, steps = spread(self.lengths)
        return owners, self.first_rows[owners] + steps

    def take(self, kept: Array | slice) -> "FlatEpisodes":
        """These episodes, on the same rows."""

        def some(values: Array | None) -> Any:
            return None if values is None else values[kept]

        return self._replace(
            ids=some(self.ids),
            lengths=some(self.lengths),
            weights=some(self.weights),
            clusters=some(self.clusters),
            entries=some(self.entries),
            baseline={name: some(cells) for name, cells in self.baseline.items()},
            starts=some(self.first_rows),
            pasts=some(self.pasts),
        )


class _Shelved(NamedTuple):
    """Where the parts of a batch lie in the spool."""

    episodes: int
    times: int | None
    columns: dict[str, int]


class StoredLogs(Derivable):
    """Columns are kept in the narrowest type that holds them: in memory, or past a size in a temporary file."""

    def __init__(
        self,
        categories: Mapping[str, tuple[str, ...]],
        titles: Mapping[str, Mapping[int | None, str]],
        is_survey: bool,
        has_ids: bool,
    ) -> None:
        self.has_ids = has_ids
        self.categories = categories
        self.titles = titles
        self.names = tuple(titles)
        self.episodes = self.steps = 0
        self.weight = self.rows = 0.0
        """How many episodes, and how many rows, they stand for."""
        self.is_survey = is_survey
        """Whether the weights only say how much each episode matters. Fractions cannot be counts."""
        self.is_clustered = self.has_late_entries = False
        self.may_be_blank: set[str] = set()
        self.recording = Recording()
        self._history = 0
        self._heaviest = self._squares = 0.0
        self._types: dict[str, np.dtype[Any]] = {}
        self._unindexed: set[str] = set()
        self._batches: list[_Shelved] = []
        self._spool = Spool()

    def add(self, batch: FlatEpisodes) -> None:
        if not len(batch.ids):
            return
        self.episodes += len(batch.ids)
        self.weight += len(batch.ids) if batch.weights is None else float(batch.weights.sum())
        self.rows += float(batch.lengths.sum() if batch.weights is None else batch.lengths @ batch.weights)
        if batch.weights is not None:
            self.is_survey |= bool((batch.weights % 1).any())
            self._heaviest = max(self._heaviest, float(batch.weights.max()))
            self._squares += float(batch.weights @ batch.weights)
        last_steps = batch.lengths if batch.entries is None else batch.entries - 1 + batch.lengths
        self.steps = max(self.steps, int(last_steps.max()))
        self.is_clustered |= batch.clusters is not None
        self.has_late_entries |= batch.entries is not None and bool((batch.entries > 1).any())
        self._unindexed.update(batch.baseline)
        columns = {}
        has_blanks = False
        for name, cells in (batch.baseline | batch.series).items():
            blanks = _packed(np.isnan(cells)) if cells.dtype.kind == "f" else None
            if blanks is not None:
                cells = np.where(np.isnan(cells), 0, cells)
                has_blanks = True
                self.may_be_blank.add(name)
            cells = narrowed(cells)
            self._types[name] = np.promote_types(self._types.get(name, cells.dtype), cells.dtype)
            carried = _packed(batch.carried[name]) if name in batch.carried else None
            columns[name] = self._spool.put((cells, blanks, carried))
        times = self._spool.put(narrowed(batch.times)) if has_blanks and batch.times is not None else None
        places = narrowed(last_steps), batch.entries, batch.starts, batch.pasts
        episodes = self._spool.put((batch.ids, batch.weights, batch.clusters, places))
        self._batches.append(_Shelved(episodes, times, columns))

    @property
    def has_counts(self) -> bool:
        return bool(self._squares) and not self.is_survey

    @property
    def heaviest(self) -> float:
        """The largest weight in any block."""
        return self._heaviest * self._scale

    @property
    def _scale(self) -> float:
        """Sampling weights add up to Kish's effective number of episodes, so that their unit narrows no interval."""
        return self.weight / self._squares if self.is_survey else 1

    def digest(self) -> str:
        return self._spool.digest(self.names, self.categories)

    def rewound(self, rows: int) -> "StoredLogs":
        """The logs from so many rows before each time zero. An episode that lacks them has no row after them."""
        logs = copy(self)
        logs._history = rows
        logs.steps = max(int(logs._range(*self._spool.get(each.episodes)[-1]).lengths.max()) for each in self._batches)
        return logs

    def _range(
        self, last_steps: Array, entries: Array | None, starts: Array | None, pasts: Array | None
    ) -> "_EpisodeRange":
        lengths = last_steps.astype(np.int64)
        is_unbroken = starts is None
        if starts is None:
            starts = starts_of(lengths if entries is None else lengths - entries + 1)
        if self._history and pasts is not None:
            starts = starts - np.minimum(pasts, self._history)
            lengths = np.where(pasts < self._history, 1, lengths + self._history)
        return _EpisodeRange(0, starts, lengths, entries, is_unbroken)

    def recorded_blocks(self, names: Collection[str]) -> Iterator[Episodes]:
        for shelved in self._batches:
            ids, weights, clusters, places = self._spool.get(shelved.episodes)
            stored = {name: self._spool.get(shelved.columns[name]) for name in names}
            blanks = {name: _unpacked(bits) for name, (_, bits, _) in stored.items() if bits is not None}
            carried = {name: _unpacked(bits) for name, (_, _, bits) in stored.items() if bits is not None}
            times = self._spool.get(shelved.times) if blanks and shelved.times is not None else None
            for part in self._range(*places).halved():
                columns, masks = {}, {}
                for name, (cells, _, _) in stored.items():
                    shaped = part.of_episodes if name in self._unindexed else part.dense
                    columns[name] = shaped(cells).astype(self._types[name], "C")
                    if name in blanks:
                        masks[name] = np.ascontiguousarray(shaped(blanks[name]))
                    if name not in self._unindexed and (unseen := part.before_entry()) is not None:
                        masks[name] = unseen | masks.get(name, False)
                yield Episodes(
                    columns=columns,
                    lengths=part.lengths,
                    ids=part.of_episodes(ids),
                    weights=None if weights is None else part.of_episodes(weights) * self._scale,
                    blanks=masks,
                    times=None if times is None else part.dense(times),
                    titles=self.titles,
                    clusters=None if clusters is None else part.of_episodes(clusters),
                    entries=part.entries,
                    carried={name: np.ascontiguousarray(part.dense(mask)) for name, mask in carried.items()},
                )


def with_history(logs: Logs, rows: int) -> Logs:
    """Logs in which so many first rows come before step 1. Unless `from` says where that is, any rows will do."""
    return logs.rewound(rows) if rows and isinstance(logs, StoredLogs) and logs.recording.fixes_time_zero else logs


class _EpisodeRange(NamedTuple):
    """A run of a batch's episodes."""

    first_episode: int
    starts: Array
    lengths: Array
    """Counted from step 1."""
    entries: Array | None
    is_unbroken: bool
    """Whether each episode's rows follow those of the last."""

    def halved(self) -> Iterator["_EpisodeRange"]:
        """Halves the episodes until padding them to their longest takes little room."""
        if len(self.lengths) == 1 or len(self.lengths) * self.lengths.max() <= BLOCK_CELLS:
            yield self
            return
        half = len(self.lengths) // 2
        for own in (slice(0, half), slice(half, None)):
            entries = None if self.entries is None else self.entries[own]
            first = self.first_episode + own.start
            yield from _EpisodeRange(first, self.starts[own], self.lengths[own], entries, self.is_unbroken).halved()

    def of_episodes(self, values: Array) -> Array:
        return values[self.first_episode : self.first_episode + len(self.lengths)]

    def before_entry(self) -> Array | None:
        if self.entries is None or self.entries.max() == 1:
            return None
        return np.asarray(np.arange(1, self.lengths.max() + 1)[:, None] < self.entries)

    def dense(self, cells: Array) -> Array:
        count = len(self.lengths)
        steps = self.lengths.max()
        rows = self.lengths if self.entries is None else self.lengths - self.entries + 1
        if self.is_unbroken:
            cells = cells[self.starts[0] : self.starts[-1] + rows[-1]]
        else:
            cells = cells[np.repeat(self.starts - starts_of(rows), rows) + np.arange(rows.sum())]
        if len(cells) == count * steps:
            return cells.reshape(count, steps).T
        logged = np.arange(steps) < self.lengths[:, None]
        if (unseen := self.before_entry()) is not None:
            logged &= ~unseen.T
        padded = np.zeros((count, steps), cells.dtype)
        padded[logged] = cells
        return padded.T


def _packed(mask: Array) -> Array | None:
    return np.packbits(mask) if mask.any() else None


def _unpacked(bits: Array) -> Array:
    return np.unpackbits(bits).view(bool)


def narrowed(cells: Array) -> Array:
    """In the smallest type that holds them."""
    if cells.dtype.kind == "M" or cells[-1] % 1:
        return cells
    low, high = cells.min().item(), cells.max().item()
    for kind in _WHOLE_TYPES:
        if kind.min <= low and high < kind.max:
            whole = cells.astype(kind.dtype)
            return whole if cells.dtype.kind != "f" or np.array_equal(whole, cells) else cells
    return cells.astype(np.float64)
