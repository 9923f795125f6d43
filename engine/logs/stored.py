"""Loaded logs. They are a private copy, so a file that changes afterwards changes no answer."""

import pickle
import weakref
from collections.abc import Collection, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any, Final, NamedTuple

import numpy as np

from ..arrays import Array
from .episodes import Episodes

IN_MEMORY_BYTES: Final = 2**28
BLOCK_CELLS: Final = 2**20


class Batch(NamedTuple):
    """Whole episodes. `series` and `times` run through one episode after another, and a blank is NaN."""

    ids: Array
    lengths: Array
    weights: Array | None
    clusters: Array | None
    times: Array | None
    baseline: dict[str, Array]
    series: dict[str, Array]


class _Shelved(NamedTuple):
    """Where the parts of a batch lie in the spool."""

    episodes: int
    times: int | None
    columns: dict[str, int]


class StoredLogs:
    """Columns are kept in the narrowest type that holds them: in memory, or past a size in a temporary file."""

    def __init__(
        self,
        categories: Mapping[str, tuple[str, ...]],
        titles: Mapping[str, Mapping[int | None, str]],
        is_survey: bool,
        has_ids: bool,
    ) -> None:
        self.has_ids = has_ids
        self.categories, self.titles, self.names = categories, titles, tuple(titles)
        self.episodes = self.steps = 0
        self.weight = self.rows = 0.0
        """How many episodes, and how many rows, they stand for."""
        self.is_survey = is_survey
        """Whether the weights only say how much each episode matters. Fractions cannot be counts."""
        self._heaviest = self._squares = 0.0
        self._types: dict[str, np.dtype[Any]] = {}
        self._unindexed: set[str] = set()
        self._batches: list[_Shelved] = []
        self._spool = _Spool()

    def add(self, batch: Batch) -> None:
        if not len(batch.ids):
            return
        self.episodes += len(batch.ids)
        self.weight += len(batch.ids) if batch.weights is None else float(batch.weights.sum())
        self.rows += float(batch.lengths.sum() if batch.weights is None else batch.lengths @ batch.weights)
        if batch.weights is not None:
            self.is_survey |= bool((batch.weights % 1).any())
            self._heaviest = max(self._heaviest, float(batch.weights.max()))
            self._squares += float(batch.weights @ batch.weights)
        self.steps = max(self.steps, int(batch.lengths.max()))
        self._unindexed.update(batch.baseline)
        columns, has_blanks = {}, False
        for name, cells in (batch.baseline | batch.series).items():
            blanks = np.isnan(cells) if cells.dtype.kind == "f" else None
            if blanks is not None and blanks.any():
                cells, has_blanks = np.where(blanks, 0, cells), True
            else:
                blanks = None
            cells = _narrow(cells)
            self._types[name] = np.promote_types(self._types.get(name, cells.dtype), cells.dtype)
            columns[name] = self._spool.put((cells, None if blanks is None else np.packbits(blanks)))
        times = self._spool.put(_narrow(batch.times)) if has_blanks and batch.times is not None else None
        self._batches.append(
            _Shelved(
                self._spool.put((batch.ids, _narrow(batch.lengths), batch.weights, batch.clusters)), times, columns
            )
        )

    @property
    def heaviest(self) -> float:
        """The largest weight in any block."""
        return self._heaviest * self._scale

    @property
    def _scale(self) -> float:
        """Sampling weights add up to Kish's effective number of episodes, so that their unit narrows no interval."""
        return self.weight / self._squares if self.is_survey else 1

    def blocks(self, names: Collection[str]) -> Iterator[Episodes]:
        for shelved in self._batches:
            ids, lengths, weights, clusters = self._spool.get(shelved.episodes)
            lengths = lengths.astype(np.int64)
            stored = {name: self._spool.get(shelved.columns[name]) for name in names}
            packed = {name: bits for name, (_, bits) in stored.items() if bits is not None}
            blanks = {name: np.unpackbits(bits).view(bool) for name, bits in packed.items()}
            times = self._spool.get(shelved.times) if blanks and shelved.times is not None else None
            for part in _parts(lengths):
                columns, masks = {}, {}
                for name, (cells, _) in stored.items():
                    shaped = part.of_episodes if name in self._unindexed else part.dense
                    columns[name] = shaped(cells).astype(self._types[name], "C")
                    if name in blanks:
                        masks[name] = np.ascontiguousarray(shaped(blanks[name]))
                yield Episodes(
                    columns,
                    part.lengths,
                    part.of_episodes(ids),
                    None if weights is None else part.of_episodes(weights) * self._scale,
                    masks,
                    None if times is None else part.dense(times),
                    self.titles,
                    None if clusters is None else part.of_episodes(clusters),
                )


class _Spool:
    """Values, each found by its offset. It can be sent to a cluster."""

    def __init__(self, contents: bytes = b"") -> None:
        self._file, self._lock = SpooledTemporaryFile(IN_MEMORY_BYTES), Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return _Spool, (self._file.read(),)

    def put(self, value: object) -> int:
        offset = self._file.tell()
        pickle.dump(value, self._file, protocol=5)
        return offset

    def get(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)


class _Part(NamedTuple):
    """A run of a batch's episodes."""

    first_episode: int
    first_row: int
    lengths: Array

    def of_episodes(self, values: Array) -> Array:
        return values[self.first_episode : self.first_episode + len(self.lengths)]

    def dense(self, cells: Array) -> Array:
        count, steps, rows = len(self.lengths), self.lengths.max(), self.lengths.sum()
        cells = cells[self.first_row : self.first_row + rows]
        if rows == count * steps:
            return cells.reshape(count, steps).T
        padded = np.zeros((count, steps), cells.dtype)
        padded[np.arange(steps) < self.lengths[:, None]] = cells
        return padded.T


def _parts(lengths: Array, first_episode: int = 0, first_row: int = 0) -> Iterator[_Part]:
    """Halves the episodes until padding them to their longest takes little room."""
    if len(lengths) == 1 or len(lengths) * lengths.max() <= BLOCK_CELLS:
        yield _Part(first_episode, first_row, lengths)
    else:
        half = len(lengths) // 2
        yield from _parts(lengths[:half], first_episode, first_row)
        yield from _parts(lengths[half:], first_episode + half, first_row + lengths[:half].sum())


def _narrow(cells: Array) -> Array:
    if cells.dtype.kind == "M":
        return cells
    low, high = cells.min(), cells.max()
    for kind in (np.int8, np.int16, np.int32, np.int64):
        if np.iinfo(kind).min <= low and high < np.iinfo(kind).max:
            whole = cells.astype(kind)
            return whole if cells.dtype.kind != "f" or np.array_equal(whole, cells) else cells
    return cells.astype(np.float64)
