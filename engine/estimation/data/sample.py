"""A cohort's transitions, with the way back from each of them to its episode."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import groupby
from mmap import mmap
from operator import add
from typing import Any, Final, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import coo_array

from ...arrays import Array, positions
from ...chunks import map_chunks
from ...errors import Error
from ...expressions.compiling import finite_totals
from ...logs.transitions import Grid, Reader
from ...logs.units import Pieces, assign_folds
from ..inference.estimate import Estimate
from ..inference.influence import influence_by_unit, may_be_uneven
from ..thresholds import MAX_NUMBERS, MAX_TRANSITIONS
from .cohort import BlankCells, Census, Cohort, CohortBlock, LeftOut
from .scores import Score
from .tallies import Origins, RunningTally, Tally, TooManyTransitions, keys, merged, stacked

KEPT_BYTES: Final = 500_000_000
"""Counted blocks are kept for the second pass up to this size. Past it they are read again."""
LISTED_NUMBERS: Final = 8
"""A listed row takes so many beside its state."""
_PAGED_BYTES: Final = 2**16

Done = TypeVar("Done")


class Part(NamedTuple):
    """A block's transitions at the steps of one span."""

    number: int
    """That of its stage's tally."""
    grid: Grid
    tally: Tally
    rows: Array | slice
    """Each transition's row of `tally`."""
    rewards: Array | None
    """None if each transition pays what its row does."""
    lookup: Array | slice | None = None
    """The place of each row of `tally` in the sample's."""

    @property
    def size(self) -> int:
        return len(self.tally) if isinstance(self.rows, slice) else len(self.rows)

    def spread(self, values: Array, transitions: slice = slice(None)) -> Array:
        """From a value for each row of the sample's tally, to one for each of these transitions."""
        own = values[self.lookup]
        return own[transitions] if isinstance(self.rows, slice) else own.take(self.rows[transitions])

    def paid(self) -> Array:
        return self.tally.rows.rewards[self.rows] if self.rewards is None else self.rewards.astype(float, copy=False)

    def scored(self, pieces: Pieces, score: Score, rewards: Array) -> Array:
        """By piece, the sum of each column of the score. `rewards` are those of the sample's tally."""
        level, slope, _ = score
        if level.shape[1] > 1:
            owners = pieces.owners(self.grid)
            sums = self._totals(owners, len(pieces), np.ones(self.size)) @ level[self.lookup]
            if slope is not None:
                sums += self._totals(owners, len(pieces), self.paid() - self.spread(rewards)) @ slope[self.lookup]
            return np.asarray(sums)
        if slope is None:
            return pieces.sums(self.grid, self.spread(level[:, 0]))[:, None]
        intercept = level[:, 0] - slope[:, 0] * rewards
        if self.rewards is None:
            each = (intercept[self.lookup] + slope[self.lookup, 0] * self.tally.rows.rewards)[self.rows]
        else:
            each = self.spread(intercept) + self.spread(slope[:, 0]) * self.rewards
        return pieces.sums(self.grid, each)[:, None]

    def _totals(self, owners: Array, pieces: int, amounts: Array) -> Any:
        """Of an amount for each transition, by piece and row of `tally`. The matrix is sparse unless it is small."""
        rows = np.arange(self.size) if isinstance(self.rows, slice) else self.rows
        shape = pieces, len(self.tally)
        if pieces * len(self.tally) > 4 * self.size:
            return coo_array((amounts, (owners, rows)), shape=shape)
        return np.bincount(owners * shape[1] + rows, amounts, shape[0] * shape[1]).reshape(shape)


@dataclass(frozen=True)
class TalliedBlock:
    pieces: Pieces
    parts: list[Part]
    notes: set[str]
    ignored: int
    left_out: LeftOut

    def scores(self, scores: Mapping[int, Score], rewards: Mapping[int, Array]) -> Array:
        """Their sums by piece. `rewards` are those of the sample's tallies."""
        sums = np.zeros((next(iter(scores.values())).estimates, len(self.pieces)))
        parts = (part for part in self.parts if part.number in scores and len(part.tally))
        for _, alike in groupby(parts, lambda part: id(scores[part.number].mixing)):
            own = list(alike)
            total = reduce(add, (part.scored(self.pieces, scores[part.number], rewards[part.number]) for part in own))
            mixing = scores[own[0].number].mixing
            sums += total.T if mixing is None else mixing.T @ total.T
        return sums.T

    def earnings(self, discount: float, steps: Sequence[int]) -> Array:
        """Each episode's discounted reward up to each of these decisions."""
        gains = np.zeros((len(steps), len(self.pieces)))
        for part in (part for part in self.parts if part.grid.steps.start and part.size):
            paid = part.paid() if discount == 1 else part.paid() * discount ** (part.grid.places()[0] - 1.0)
            first, last = np.searchsorted(steps, [part.grid.steps[0], part.grid.steps[-1]])
            if first == last < len(steps):
                gains[first] += self.pieces.sums(part.grid, paid)
            elif first < len(steps):
                places = np.searchsorted(steps, part.grid.places()[0]) * len(self.pieces) + self.pieces.owners(
                    part.grid
                )
                gains += np.bincount(places, paid, gains.size)[: gains.size].reshape(gains.shape)
        return np.asarray(gains.cumsum(axis=0).T)


class Sample:
    """With `merges`, the logs are streamed and memory grows only with the number of distinct transitions."""

    def __init__(self, cohort: Cohort, reader: Reader, merges: bool, is_revisited: bool = True) -> None:
        self.cohort = cohort
        self.reader = reader
        self.merges = merges
        self.stages = list(dict.fromkeys(span.stage for span in reader.spans))
        self.notes: set[str] = set()
        self._blank_cells: tuple[BlankCells, ...] = ()
        self._ignored_rows = 0
        self._left_out = LeftOut()
        self.curve_steps = 1
        self.episodes = 0.0
        """Their total weight."""
        self.pieces = 0
        """How many distinct episodes, or stretches, have some weight."""
        self.numbers = 0
        """About how many it takes to list their rows."""
        self._squared_weights = 0.0
        self._blocks: list[TalliedBlock] | None = [] if is_revisited or not merges else None
        self.tallies: list[Tally] = self._counted() if merges else self._listed()
        """One for each of `stages`."""

    @property
    def size(self) -> float:
        return self.census.size(self.cohort.followup.logs.is_survey)

    @property
    def census(self) -> Census:
        starts = float(self.tallies[0].counts.sum())
        totals = self.episodes, self._squared_weights, starts, self._ignored_rows, self._blank_cells
        return Census(*totals, self._left_out, frozenset(self.notes))

    def map(self, task: Callable[[TalliedBlock], Done]) -> Iterator[Done]:
        if self._blocks is not None and len(self._blocks) == 1:
            return map(task, self._located_blocks)
        if self._blocks is not None:
            return map_chunks(task, self._located_blocks, self.cohort.executor)
        batches = self.cohort.batches(self.reader.names, "working out the interval")
        return map_chunks(partial(_read_again, self._read, self.tallies, task), batches, self.cohort.executor)

    def sums(self, scores: Mapping[int, Score]) -> Iterator[tuple[Pieces, Array]]:
        """Block by block, the sum of the scores of each piece."""
        rewards = {number: self.tallies[number].rows.rewards for number in scores}
        return self.map(partial(_with_pieces, partial(_scored, scores, rewards)))

    def estimates(self, values: Array, scores: Mapping[int, Score]) -> list[Estimate]:
        """One for each value, with the influence that its column of the scores gives."""
        influence, counts = self._by_unit(self.sums(scores))
        return [Estimate(float(value), column, counts) for value, column in zip(values, influence.T, strict=True)]

    def with_uneven_units(self, estimates: list[Estimate], scores: Mapping[int, Score] | None) -> list[Estimate]:
        """Allows for clusters or survey weights that put much on a few units. `scores` give each row's weight."""
        if not may_be_uneven(self.cohort.followup.logs, self.curve_steps):
            return estimates
        weights, _ = self._by_unit(self.sums(scores) if scores else self.map(partial(_with_pieces, _ones)))
        return [estimate.borne_by(weights[:, 0]) for estimate in estimates]

    def means(
        self, measure: Callable[[TalliedBlock], Array], watch: Callable[[Pieces, Array], None] = lambda *_: None
    ) -> list[Estimate]:
        """The mean over episodes of each column that `measure` gives. `watch` is shown them too."""
        sums, origin = [], None

        def measured() -> Iterator[tuple[Pieces, Array]]:
            nonlocal origin
            for pieces, values in self.map(partial(_with_pieces, measure)):
                watch(pieces, values)
                # Taken about the first block's mean, so that a large common part does not cancel.
                if origin is None:
                    origin = np.average(values, 0, pieces.weights)
                values = values - origin
                sums.append(values.sum(axis=0) if pieces.weights is None else pieces.weights @ values)
                yield pieces, np.vstack([values.T, np.ones(len(values))]).T

        influence, counts = self._by_unit(measured())
        shifts = np.sum(sums, axis=0) / self.episodes
        assert origin is not None
        return [
            Estimate(float(start + shift), (column - shift * influence[:, -1]) / self.episodes, counts)
            for start, shift, column in zip(origin, shifts, influence.T, strict=False)
        ]

    def _by_unit(self, blocks: Iterator[tuple[Pieces, Array]]) -> tuple[Array, Array | None]:
        return influence_by_unit(blocks, self.cohort.followup.logs, self.curve_steps)

    @cached_property
    def _read(self) -> Callable[[CohortBlock], TalliedBlock]:
        numbers = {stage: number for number, stage in enumerate(self.stages)}
        spans = [numbers[span.stage] for span in self.reader.spans]
        return partial(_block, self.reader, spans, self.merges, self.cohort.followup.logs.is_survey)

    @cached_property
    def _located_blocks(self) -> list[TalliedBlock]:
        assert self._blocks is not None
        return [_located(block, self.tallies) for block in self._blocks] if self.merges else self._blocks

    def _blocks_read(self) -> Iterator[TalliedBlock]:
        batches = self.cohort.batches(self.reader.names, "reading", splits_counts=not self.merges)
        for block in map_chunks(self._read, batches, self.cohort.executor):
            weights = block.pieces.weights
            self.pieces += len(block.pieces) if weights is None else int(np.count_nonzero(weights))
            self.numbers += sum(part.size * (len(part.tally.rows.states) + LISTED_NUMBERS) for part in block.parts)
            if block.pieces.stretch and weights is not None:
                weights = weights.reshape(-1, block.parts[0].grid.episodes).max(axis=0)
            self.episodes += len(block.pieces) if weights is None else float(weights.sum())
            self._squared_weights += len(block.pieces) if weights is None else float(np.square(weights).sum())
            self.notes |= block.notes
            self._ignored_rows += block.ignored
            self._left_out = LeftOut(*map(add, self._left_out, block.left_out))
            yield block

    def _counted(self) -> list[Tally]:
        running = [RunningTally() for _ in self.stages]
        size = 0
        for block in self._blocks_read():
            for part in block.parts:
                running[part.number].add(part.tally)
                arrays = (*keys(part.tally.rows), part.tally.weights, part.rows, part.rewards, part.grid.present)
                size += sum(array.nbytes for array in arrays if isinstance(array, np.ndarray))
            if (
                sum(map(len, running)) > MAX_TRANSITIONS
                and sum(len(each.whole()) for each in running) > MAX_TRANSITIONS
            ):
                raise TooManyTransitions
            size += block.pieces.ids.nbytes
            if self._blocks is not None:
                self._blocks = [*self._blocks, block] if size <= KEPT_BYTES else None
        return [each.whole() for each in running]

    def _listed(self) -> list[Tally]:
        blocks = []
        for block in self._blocks_read():
            for part in block.parts:
                part.tally.rows.states = list(map(_in_own_pages, part.tally.rows.states))
            blocks.append(block)
            require_room(self.numbers)
        pieces = [block.pieces for block in blocks]
        folds = assign_folds(pieces).astype(np.int8)
        first = 0
        parts: dict[int, list[Tally]] = defaultdict(list)
        for block in blocks:
            for position, part in enumerate(block.parts):
                steps, episodes = (each.astype(np.int32) for each in part.grid.places())
                part.tally.origins = Origins(steps, first + episodes, folds[first + block.pieces.owners(part.grid)])
                start = sum(map(len, parts[part.number]))
                block.parts[position] = part._replace(lookup=slice(start, start + len(part.tally)))
                parts[part.number].append(part.tally)
            first += len(block.pieces)
        self._blocks = blocks
        tallies = [stacked(parts[number]) for number in range(len(self.stages))]
        for tally in (tally for own in parts.values() if len(own) > 1 for tally in own):
            tally.origins = None  # Only the stack's are read.
        return tallies


def require_room(numbers: int) -> None:
    if numbers > MAX_NUMBERS:
        raise too_large()


def too_large() -> Error:
    return Error(
        f"this holds the logs in memory, and would take more than {MAX_NUMBERS:,} numbers",
        help="load a sample of the episodes; or add `by tables`, which streams them all if the state has few levels",
    )


def _block(reader: Reader, numbers: Sequence[int], merges: bool, is_survey: bool, batch: CohortBlock) -> TalliedBlock:
    reading = reader(batch.followed)
    pieces = batch.pieces
    parts = []
    for number, (grid, rows) in zip(numbers, reading.spans, strict=True):
        weights = None if pieces.weights is None else pieces.weights[pieces.owners(grid)]
        counts = (weights > 0).astype(float) if is_survey and weights is not None else weights
        if merges:
            with finite_totals():
                tally, ids = merged(replace(rows, carried={}), weights, counts)
            rewards = _compact(rows.rewards) if tally.has_mixed_rewards else None
            parts.append(Part(number, grid, tally, ids.astype(np.min_scalar_type(len(tally))), rewards))
        else:
            weights = np.broadcast_to(1.0, len(rows)) if weights is None else weights
            tally = Tally(replace(rows, reached=[]), weights, weights if counts is None else counts)
            parts.append(Part(number, grid, tally, slice(None), None))
    return TalliedBlock(pieces, parts, reading.notes, reading.ignored, batch.left_out)


def _in_own_pages(column: Array) -> Array:
    """A copy whose memory goes back to the system when it is stacked. The heap would keep it."""
    if column.nbytes < _PAGED_BYTES:
        return column.copy()
    copy = np.frombuffer(mmap(-1, column.nbytes), column.dtype)
    copy[:] = column
    return copy


def _compact(rewards: Array) -> Array:
    """Events and small counts take a byte each, since there is one for every row of the logs."""
    with np.errstate(invalid="ignore"):
        small = rewards.astype(np.int8)
    return small if np.array_equal(small, rewards) else rewards


def _located(block: TalliedBlock, tallies: Sequence[Tally]) -> TalliedBlock:
    def located(part: Part) -> Part:
        whole = tallies[part.number]
        if whole is part.tally:
            return part._replace(lookup=slice(None))
        return part._replace(lookup=positions(keys(part.tally.rows), keys(whole.rows), (len(part.tally), len(whole))))

    return replace(block, parts=list(map(located, block.parts)))


def _read_again(
    read: Callable[[CohortBlock], TalliedBlock],
    tallies: Sequence[Tally],
    task: Callable[[TalliedBlock], Done],
    batch: CohortBlock,
) -> Done:
    return task(_located(read(batch), tallies))


def _with_pieces(measure: Callable[[TalliedBlock], Array], block: TalliedBlock) -> tuple[Pieces, Array]:
    with finite_totals():
        return block.pieces, measure(block)


def _scored(scores: Mapping[int, Score], rewards: Mapping[int, Array], block: TalliedBlock) -> Array:
    return block.scores(scores, rewards)


def _ones(block: TalliedBlock) -> Array:
    return np.ones((len(block.pieces), 1))
