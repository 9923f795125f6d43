"""Transitions with no blank stand for those with one, by inverse weighting (Robins, Rotnitzky and Zhao 1994).

    w = Π R_j / P(R_j = 1 | all that is always logged, and the cells before j as they were logged)

R_j says that cell j is logged, and the product runs over the cells that one transition reads. Each factor has mean 1
given the true values and the earlier factors, so w does too, and it does not grow with the horizon. Fitted chances take
out some of the noise of the weights, so the influence values lose their projection on the scores of that fit.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ...arrays import Array, ratio
from ...errors import Error
from ...logs.episodes import Episodes
from ...logs.transitions import Grid, Reader
from ...logs.units import Pieces
from ...model.terms import quoted
from ..data.cohort import BlankCells, Cohort
from ..data.sample import Sample, TalliedBlock, require_room
from ..data.scores import Score
from ..data.tallies import Tally, merged
from ..inference.estimate import Estimate
from ..thresholds import LEAST_CHANCE_LOGGED, MOST_NEVER_LOGGED
from .chances import Predictors, chances_of_being_logged
from .sheet import LenientSheet, Read


class _Block(NamedTuple):
    episodes: Episodes
    reads: list[Read]
    reached: list[list[Array]]
    """For each span, the next states. Listed rows do not keep them."""
    factors: dict[str, Array]
    """For each variable that is fitted so far, by row and episode: R / P where it is needed, and otherwise 1."""


class WeightedForBlanks(Sample):
    """`predictors` has each variable whose blanks are at random, in the order of a row.

    Each transition has a weight of its own, so the blocks always list them. With `merges` the tallies do not.
    """

    def __init__(self, cohort: Cohort, reader: Reader, merges: bool, predictors: Mapping[str, Predictors]) -> None:
        super().__init__(cohort, reader, merges=False)
        blocks = list(self._blocks_with_reads())
        firsts = np.cumsum([0, *(len(block.episodes.ids) for block in blocks)])
        fits = (self._fit(name, own, blocks, firsts) for name, own in predictors.items())
        self._fit_scores = np.hstack(list(fits))
        self._factors = [np.ones(len(tally)) for tally in self.tallies]
        reached: list[list[list[Array]]] = [[] for _ in self.tallies]
        for block, parts in zip(blocks, self.map(_grids), strict=True):
            for (number, grid, rows), own in zip(parts, block.reached, strict=True):
                self._factors[number][rows] = _product(block, grid)
                reached[number].append(own)
        self._unweighted = copy(self)
        weighted = [_weighted(*each, merges) for each in zip(self.tallies, self._factors, reached, strict=True)]
        self.tallies = [tally for tally, _ in weighted]
        self._places = [places for _, places in weighted]

    def by_transition(self, number: int, amounts: Array) -> Array:
        """From amounts for one unit of weight in each row of a tally, to those of the rows that the blocks list."""
        return np.asarray(self._factors[number][:, None] * amounts[self._places[number]])

    def sums(self, scores: Mapping[int, Score]) -> Iterator[tuple[Pieces, Array]]:
        listed = {}
        for number, score in scores.items():
            level = self.by_transition(number, score.level)
            if score.slope is not None:
                means = self.tallies[number].rows.rewards[self._places[number]]
                excess = self._unweighted.tallies[number].rows.rewards - means
                level += self.by_transition(number, score.slope) * excess[:, None]
            listed[number] = Score(level, None, score.mixing)
        return Sample.sums(self._unweighted, listed)

    def estimates(self, values: Array, scores: Mapping[int, Score]) -> list[Estimate]:
        blocks = list(self.sums(scores))
        influence, counts = self._by_unit(iter(blocks) if self.cohort.stretch else self._projected(blocks))
        return [Estimate(float(value), column, counts) for value, column in zip(values, influence.T, strict=True)]

    def _projected(self, blocks: Sequence[tuple[Pieces, Array]]) -> Iterator[tuple[Pieces, Array]]:
        """The residuals of the influence values on the scores, with the degrees of freedom that those use up."""
        influence = np.vstack([own for _, own in blocks])
        roots = np.sqrt(np.concatenate([np.ones(len(p)) if p.weights is None else p.weights for p, _ in blocks]))[
            :, None
        ]
        slopes, _, rank, _ = np.linalg.lstsq(roots * self._fit_scores, roots * influence, rcond=1e-8)
        if self.size > 2 * rank:
            influence = (influence - self._fit_scores @ slopes) * np.sqrt(self.size / (self.size - rank))
        ends = np.cumsum([len(pieces) for pieces, _ in blocks])
        return zip((pieces for pieces, _ in blocks), np.split(influence, ends[:-1]), strict=True)

    def _blocks_with_reads(self) -> Iterator[_Block]:
        names = self.cohort.followup.logs.names
        for followed, *_ in self.cohort.batches(names, "looking at the blanks", splits_counts=True):
            sheet = self.reader.sheet_of(followed)
            assert isinstance(sheet, LenientSheet)
            reached = [rows.reached for _, rows in self.reader(followed, sheet).spans]
            require_room(self.numbers + sum(column.size for column in followed.episodes.columns.values()))
            yield _Block(followed.episodes, sheet.reads, reached, {})

    def _fit(self, name: str, predictors: Predictors, blocks: Sequence[_Block], firsts: Array) -> Array:
        """Adds its factors to the blocks, and gives each episode's score: Σ (R - P) x, over its cells."""
        places = [np.nonzero(_at_stake(block, name)) for block in blocks]
        unread = (other for other in predictors.earlier if other not in blocks[0].factors)
        predictors = predictors.without([other for other in unread if _goes_with(name, other, blocks, places)])
        columns, logged, weights = [], [], []
        for block, (rows, episodes) in zip(blocks, places, strict=True):
            own = block.episodes
            is_series = own.columns[name].ndim > 1
            columns.append(predictors.at(own, rows if is_series else None, episodes))
            logged.append(~_blanks(own, name)[rows, episodes])
            weights.append(np.ones(len(rows)) if own.weights is None else own.weights[episodes])
            require_room(4 * sum(map(len, logged)) * len(columns[0]))
        is_logged, weight = np.concatenate(logged), np.concatenate(weights)
        counts = np.ones(len(weight)) if self.cohort.followup.logs.is_survey else weight
        chances, scores = np.ones(len(weight)), np.zeros((firsts[-1], 0))
        if not is_logged.all():
            stacked = [np.concatenate(same) for same in zip(*columns, strict=True)]
            chances, kind, design = chances_of_being_logged(stacked, is_logged, weight, counts)
            owners = np.concatenate([first + own for first, (_, own) in zip(firsts, places, strict=False)])
            scores = csr_array((is_logged - chances, (owners, kind)), shape=(firsts[-1], len(design))) @ design
            self._require_overlap(name, np.average(chances < LEAST_CHANCE_LOGGED, weights=weight))
        self._blank_cells += (BlankCells(name, float(weight @ ~is_logged), float(weight.sum())),)
        inverse = np.split(ratio(is_logged, chances), np.cumsum(list(map(len, logged)))[:-1])
        for block, place, own_inverse in zip(blocks, places, inverse, strict=True):
            block.factors[name] = np.ones(_blanks(block.episodes, name).shape)
            block.factors[name][place] = own_inverse
        return scores

    @staticmethod
    def _require_overlap(name: str, share: float) -> None:
        if share > MOST_NEVER_LOGGED:
            raise Error(
                f"`{quoted(name)}` is almost always blank in some kinds of row, {share:.1%} of all, "
                "so no logged value can stand in for those",
                help=f"write `missing {quoted(name)} unseen` if whoever decided did not see it either, "
                "`censored` if it stays blank once it is, or leave those episodes out with `keep`",
            )


def _weighted(tally: Tally, factors: Array, reached: Sequence[list[Array]], merges: bool) -> tuple[Tally, Array]:
    """Also gives the new place of each row."""
    weights, counts = tally.weights * factors, tally.counts * (factors > 0)
    if merges:
        states = [np.concatenate(same) for same in zip(*reached, strict=True)]
        return merged(replace(tally.rows, reached=states, carried={}), weights, counts)
    return replace(tally, weights=weights, counts=counts), np.arange(len(tally))


def _grids(block: TalliedBlock) -> list[tuple[int, Grid, Array | slice | None]]:
    return [(part.number, part.grid, part.lookup) for part in block.parts]


def _blanks(episodes: Episodes, name: str) -> Array:
    return np.atleast_2d(episodes.blanks.get(name, np.zeros(episodes.columns[name].shape, bool)))


def _goes_with(name: str, other: str, blocks: Sequence[_Block], places: Sequence[tuple[Array, ...]]) -> bool:
    """Whether it is blank wherever the other is. The other's blanks would then seem to explain its own."""
    logged = []
    for (episodes, *_), (rows, own) in zip(blocks, places, strict=True):
        theirs = _blanks(episodes, other)
        logged.append(~_blanks(episodes, name)[rows, own][theirs[np.minimum(rows, len(theirs) - 1), own]])
    return any(map(len, logged)) and bool(np.concatenate(logged).mean() < LEAST_CHANCE_LOGGED)


def _up_to(block: _Block, name: str) -> list[str]:
    """The fitted variables that share its rows, and do not come after it.

    One visit may leave them all blank. So a later one is weighted only where the earlier are logged, and with them.
    """
    names, columns = list(block.factors), block.episodes.columns
    before = names[: names.index(name) + 1] if name in names else names
    return [other for other in before if columns[other].ndim == columns[name].ndim]


def _at_stake(block: _Block, name: str) -> Array:
    """By row and episode, the cells that some transition needs, with no blank before them on their row."""
    needed = np.zeros(_blanks(block.episodes, name).shape, bool)
    for read in (read for read in block.reads if read.name == name):
        times, episodes = np.nonzero(read.needed)
        needed[read.rows[times], episodes] = True
    for earlier in _up_to(block, name):
        needed &= block.factors[earlier] > 0
    return needed


def _product(block: _Block, grid: Grid) -> Array:
    """For each transition. A cell that it reads twice counts once."""
    steps, episodes = grid.places()
    product = np.ones(len(steps))
    counted: dict[str, list[Array]] = {name: [] for name in block.factors}
    for read in (read for read in block.reads if read.times.start == grid.steps.start):
        times = np.minimum(steps - read.times.start, len(read.times) - 1)
        rows = np.where(read.needed[times, episodes] & (steps < read.times.stop), read.rows[times], -1)
        for name in _up_to(block, read.name):
            is_new = np.all([rows >= 0, *(rows != earlier for earlier in counted[name])], axis=0)
            product[is_new] *= block.factors[name][rows[is_new], episodes[is_new]]
            counted[name].append(rows)
    return product
