"""Tabular estimates from logs. One pass counts transitions, and a second sums each episode's influence."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped, positions
from ..simulation.values import finite_totals
from .choices import Choices
from .decisions import Decisions, Reader, Seen, by_episode
from .findings import (
    DOUBLY_ROBUST,
    G_FORMULA,
    IMPORTANCE,
    LOGGED,
    Figure,
    Findings,
    Mean,
    Spread,
    Stakes,
    Weights,
    possible,
)
from .followup import Followed
from .gformula import Course, Influence, Run
from .recurrence import refuse_continuous
from .source import Source
from .tabular import Links, Tables, ratio, tabulate
from .tallies import Kinds, Tallies, Tally

KEPT_BYTES: Final = 500_000_000
"""Coded blocks are kept for the second pass up to this size. Past it they are read again."""


class Coded(NamedTuple):
    """The decisions of a span, each as a row of their own tally."""

    tally: Tally
    rows: Array
    rewards: Array | None
    """None if each row of the tally always pays the same."""
    propensities: Array | None
    present: Array | None
    squares: float
    """The sum of the squared rewards."""


class CodedBlock(NamedTuple):
    spans: list[Coded]
    weights: Array | None
    totals: Array
    stakes: Stakes
    notes: set[str]

    @property
    def size(self) -> int:
        arrays = (a for coded in self.spans for a in (*coded.tally.columns, *coded.tally[1:], *coded[1:-1]))
        return sum(array.nbytes for array in arrays if array is not None) + 2 * self.totals.nbytes


class Counts:
    """Raises `Continuous` as soon as a variable plainly does not recur."""

    def __init__(self, source: Source, reader: Reader, keeps: bool = True) -> None:
        self.source, self.reader = source, reader
        self.tallies, self.logged, self.stakes, self.notes = Tallies(), Mean(), Stakes(), set[str]()
        self._kept: list[CodedBlock] | None = [] if keeps else None
        self.squares: dict[Kinds, float] = defaultdict(float)
        size = 0
        for block in source.map(partial(_coded, reader), source.blocks(reader.names, "counting")):
            for span, coded in zip(reader.spans, block.spans, strict=True):
                if not self.logged.count:
                    refuse_continuous(span.kind, coded.tally.columns)
                self.tallies.add(span.steps.start, (span.kind, span.following), coded.tally)
                self.squares[span.kind, span.following] += coded.squares
            self.logged.add(block.totals, block.weights)
            self.stakes.add(block.stakes)
            self.notes |= block.notes
            if self._kept is not None:
                size += block.size
                self._kept = [*self._kept, block] if size <= KEPT_BYTES else None

    @cached_property
    def tables(self) -> Tables:
        return tabulate(self.source.layout, self.tallies, self.logged.count)

    def estimate(self, choices: Choices, limit: int) -> Findings:
        layout, episodes, course = choices.layout, self.logged.count, Course(choices, self.tables)
        unknown, widths = self.stakes.ahead(layout.horizon, course.discount, layout.reward_recurs)
        lost = course.lost * course.discount ** np.maximum(np.arange(layout.horizon + 2) - 1, 0)
        value, doubt = course.earned + float(lost @ unknown), float(lost @ widths)
        influences, opening, lonely = course.influences(unknown)
        weigh = _Weigher(self._parts(course, influences, opening / episodes), value, episodes)
        spread, weights = Spread(), Weights()
        blocks = self.source.blocks(self.reader.names, "working out the interval")
        sums = self.source.map(weigh, self._kept) if self._kept else self.source.map(weigh.reading(self.reader), blocks)
        for block_spread, block_weights in sums:
            spread.add(block_spread)
            weights.add(block_weights)
        # A cell seen once shows no spread of its own, so it is given that of the episodes' totals.
        variance, bounds = lonely * self.logged.variance, possible(unknown, widths)
        headline = spread.figure(value, doubt, bounds, variance)
        is_known = headline.value is not None
        estimators = {
            G_FORMULA: headline,
            IMPORTANCE: weights.figure(value, episodes) if is_known else Figure(None),
            DOUBLY_ROBUST: spread.figure(value + spread.total, doubt, bounds, variance),
            LOGGED: self.logged.figure(),
        }
        gaps, notes = course.gaps(limit + 1), sorted(self.notes)
        return Findings("tables", headline, estimators, course.unsupported, gaps, weights, episodes, notes)

    def _parts(self, course: Course, influences: Mapping[Kinds, Influence], opening: Array) -> list["_Part"]:
        parts, runs = [], iter(course.runs)
        for span in self.reader.spans:
            cells = self.tables.cells[span.kind]
            links, own = cells.links[span.following], [next(runs)]
            while own[-1].steps.stop < span.steps.stop:
                own.append(next(runs))
            level, slope = influences[span.kind, span.following]
            if span.steps.start == 1:
                states = links.tally.columns[: len(cells.states)]
                level = level + opening[positions(states, cells.states, (len(level), cells.size))]
            ratios = [(len(run.steps), _log_ratios(run, self.reader.propensity is not None)) for run in own]
            parts.append(_Part(links.tally, links.cell, Influence(level, slope), _log(_kept_on(links)), ratios))
        return parts


def _coded(reader: Reader, followed: Followed) -> CodedBlock:
    block, stakes = reader(followed), Stakes()
    with finite_totals():
        spans = [_code(decisions, block.weights) for decisions in block.spans]
        for span, decisions in zip(reader.spans, block.spans, strict=True):
            stakes.note(decisions, is_last=span.following is None)
        return CodedBlock(spans, block.weights, block.totals, stakes, block.notes)


def _code(decisions: Decisions, counts: Array | None) -> Coded:
    states, actions, rewards, reached, seen, propensities, present = decisions
    columns = [*states, *actions, *reached, *([] if isinstance(seen, Seen) else [seen])]
    rows, examples = grouped(columns, len(rewards))
    columns = [column[examples] for column in columns]
    if isinstance(seen, Seen):
        columns.append(np.full(len(examples), seen, np.int8))
    if counts is not None:
        counts = np.tile(counts, len(rows) // len(counts)) if present is None else counts[np.nonzero(present)[1]]
    weights = np.bincount(rows, counts).astype(float)
    narrow, usual = rows.astype(np.min_scalar_type(len(examples))), rewards[examples]
    if np.array_equal(usual.take(rows), rewards):
        squares = float((weights * usual**2).sum())
        return Coded(Tally(columns, weights, weights * usual), narrow, None, propensities, present, squares)
    earned = rewards if counts is None else rewards * counts
    tally = Tally(columns, weights, np.bincount(rows, earned))
    return Coded(tally, narrow, rewards, propensities, present, float((earned * rewards).sum()))


def _log_ratios(run: Run, is_logged: bool) -> Array:
    """For each cell, the policy's chance of it over the logs' chance of seeing it through. The last is for no cell."""
    cells = run.cells
    shown = cells.paid / cells.arrivals[cells.state]
    if is_logged:
        shown /= cells.weights / np.bincount(cells.state, cells.weights)[cells.state]
    return _log(np.append(ratio(run.chances, shown), 0))


def _kept_on(links: Links) -> Array:
    return np.where(links.seen == Seen.NEXT, links.boost, links.seen == Seen.END)


def _log(values: Array) -> Array:
    return np.asarray(np.log(values, out=np.full(len(values), -np.inf), where=values > 0))


class _Part(NamedTuple):
    """What the second pass needs for one span."""

    tally: Tally
    cell: Array
    influence: Influence
    log_boosts: Array
    log_ratios: list[tuple[int, Array]]
    """For runs of so many steps."""


@dataclass
class _Weigher:
    parts: list[_Part]
    value: float
    episodes: float

    def reading(self, reader: Reader) -> "partial[tuple[Spread, Weights]]":
        return partial(self._read, reader)

    def _read(self, reader: Reader, followed: Followed) -> tuple[Spread, Weights]:
        return self(_coded(reader, followed))

    def __call__(self, block: CodedBlock) -> tuple[Spread, Weights]:
        size = len(block.totals)
        influence, log_weights = np.full(size, -self.value / self.episodes), np.zeros(size)
        with finite_totals():
            for part, coded in zip(self.parts, block.spans, strict=True):
                sizes = len(coded.tally.weights), len(part.tally.weights)
                own, rows = positions(coded.tally.columns, part.tally.columns, sizes), coded.rows.astype(np.intp)
                level, slope = (values[own] for values in part.influence)
                if coded.rewards is None:
                    each = (level + slope * coded.tally.earnings / coded.tally.weights).take(rows)
                else:
                    each = level.take(rows) + slope.take(rows) * coded.rewards
                influence += by_episode(each, coded.present, size)
                for steps, chosen, log_ratios in _runs(part, coded, size):
                    if log_weights.max() == -np.inf:
                        break
                    each = (log_ratios[part.cell[own]] + part.log_boosts[own]).take(rows[chosen])
                    if coded.propensities is not None:
                        each -= np.log(coded.propensities[chosen])
                    log_weights += by_episode(each, None if coded.present is None else coded.present[steps], size)
            return Spread(influence, block.weights), Weights(log_weights, block.totals - self.value, block.weights)


def _runs(part: _Part, coded: Coded, episodes: int) -> Iterator[tuple[slice, slice, Array]]:
    """The steps and the rows of each run."""
    step = row = 0
    for length, log_ratios in part.log_ratios:
        steps = slice(step, step + length)
        count = length * episodes if coded.present is None else int(coded.present[steps].sum())
        yield steps, slice(row, row + count), log_ratios
        step, row = step + length, row + count
