"""Adjusts for confounders of any shape in one, two or three numbers, with a single term for each choice.

Where the terms miss something of the choices or the rewards, the numbers concerned are cut into a fine grid of cells.
The term is the least-squares fit of what is left of the choice on all the grids, in the same rows. What it leaves is
orthogonal to every function of the cells, so balancing it takes out their confounding (Frisch, Waugh and Lovell), at
the cost in variance of one row for each cell. Its values owe nothing to the outcomes.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np
from scipy.special import chdtrc

from ....arrays import Array, ratio
from .arrivals import Arrivals
from .terms import Readings, Variable

_RANKS: Final = 256
_LADDER: Final = np.linspace(-4, 4, 2049)
"""The values of a variable at which its rank is looked up."""
_ROWS_A_CELL: Final = 8
_CELLS_A_SCORE: Final = 2
"""A grid gets so many cells for each unit by which its χ² is above the mean."""
_SWEEPS: Final = 2
_FALSE_DISCOVERIES: Final = 0.2


class _Scan(NamedTuple):
    """How the grids in so many numbers are looked for."""

    order: int
    among: int | None
    """The first so many numbers are tried."""
    sides: tuple[int, ...]
    """The bins of each number. The last is a multiple of the others."""
    finest: int


_SCANS: Final = (
    _Scan(1, None, (12, 48), 96),
    _Scan(2, 20, (3, 6, 12), 20),
    _Scan(3, 8, (3, 6), 8),
)


class _Grid(NamedTuple):
    ranks: tuple[Variable, ...]
    side: int

    @property
    def size(self) -> int:
        return int(self.side ** len(self.ranks))

    def cells(self, readings: Readings) -> Array:
        cells = readings[self.ranks[0]] * self.side // _RANKS
        for rank in self.ranks[1:]:
            cells = cells * self.side + readings[rank] * self.side // _RANKS
        return np.asarray(cells)


class _Test(NamedTuple):
    chance: float
    excess: float
    """That of its χ² over the mean."""
    grid: _Grid


def cell_scores(numbers: Sequence[Variable], left: Arrivals) -> list[Variable]:
    """One for each choice, or none. `left` holds residuals, and the likeliest `numbers` come first."""
    readings = Readings(left.pairs)
    ranks = [_rank_of(number, readings[number]) for number in numbers]
    wanted = dict(_wanted_cells(ranks, readings, left))
    if not wanted:
        return []
    share = min(1, left.counts.sum() / _ROWS_A_CELL / sum(wanted.values()))
    grids = [_Grid(own, max(2, round((share * cells) ** (1 / len(own))))) for own, cells in wanted.items()]
    sources = frozenset().union(*(rank.sources for grid in grids for rank in grid.ranks))
    scores = []
    for choice in left.choices:
        means, rest = _backfitted(grids, readings, left.weights, choice)
        spread = np.std(choice - rest) or 1
        read = partial(_summed, grids, [own / spread for own in means])
        scores.append(Variable(sources, read, shape="line", is_plain=False, is_costly=True))
    return scores


def _wanted_cells(
    ranks: Sequence[Variable], readings: Readings, left: Arrivals
) -> Iterator[tuple[tuple[Variable, ...], float]]:
    """The numbers on which the residuals depend together, each with how many cells they call for."""
    responses = [*left.choices, *left.rewards]
    for scan in _SCANS[: len(ranks)]:
        responses = [each / (np.sqrt(each**2 @ left.weights / left.weights.sum()) or 1) for each in responses]
        amounts = [left.weights * each for each in responses]
        amounts += [each**2 / left.counts for each in (left.weights, *amounts)]
        tests = [_tested(own, readings, amounts, scan) for own in combinations(ranks[: scan.among], scan.order)]
        found = _discoveries(tests)
        for _, excess, grid in found:
            yield grid.ranks, min(max(grid.size, _CELLS_A_SCORE * excess), scan.finest**scan.order)
        # What these explain must not count again for each larger set that holds them.
        responses = [_backfitted([test.grid for test in found], readings, left.weights, each)[1] for each in responses]


def _tested(ranks: tuple[Variable, ...], readings: Readings, amounts: Sequence[Array], scan: _Scan) -> _Test:
    """The most telling of a scan's grids. `amounts` are the w e, and then the squares of w and of the w e."""
    finest, count, tests = _Grid(ranks, scan.sides[-1]), len(amounts) // 2, []
    cells = finest.cells(readings)
    table = np.array([np.bincount(cells, each, finest.size) for each in amounts])
    for side in scan.sides:
        merged = table.reshape(len(table), *(side, finest.side // side) * scan.order)
        merged = merged.sum(axis=tuple(range(2, merged.ndim, 2)))
        sums, usual, own = merged[:count], merged[count], merged[count + 1 :]
        # A cell's own variance counts where it is far larger, since one rare event would otherwise look like a shape.
        score = ratio(sums**2, np.maximum(usual, own / 2)).sum()
        freedom = count * max(1, int(np.count_nonzero(usual)) - 1)
        tests.append(_Test(float(chdtrc(freedom, score)), float(score - freedom), _Grid(ranks, side)))
    return min(tests, key=lambda test: test.chance)


def _discoveries(tests: list[_Test]) -> list[_Test]:
    """By Benjamini and Hochberg's rule (1995), which asks less of each where there are many."""
    tests = sorted(tests, key=lambda test: test.chance)
    passing = (n for n, test in enumerate(tests, 1) if test.chance < _FALSE_DISCOVERIES * n / len(tests))
    return tests[: max(passing, default=0)]


def _backfitted(grids: Sequence[_Grid], readings: Readings, weights: Array, values: Array) -> tuple[list[Array], Array]:
    """The means that each grid adds to the others', and what they all leave."""
    cells = [grid.cells(readings) for grid in grids]
    sizes = [np.bincount(own, weights, grid.size) for own, grid in zip(cells, grids, strict=True)]
    means = [np.zeros(grid.size) for grid in grids]
    for own, size, mean in list(zip(cells, sizes, means, strict=True)) * _SWEEPS:
        step = ratio(np.bincount(own, weights * values, len(size)), size)
        mean += step
        values = values - step[own]
    return means, values


def _rank_of(number: Variable, values: Array) -> Variable:
    table = np.searchsorted(np.sort(values), _LADDER) * _RANKS // (len(values) + 1)
    return Variable(number.sources, partial(_ranked, number, table.astype(np.int32)))


def _ranked(number: Variable, table: Array, readings: Readings) -> Array:
    rungs = (readings[number] - _LADDER[0]) / (_LADDER[1] - _LADDER[0])
    return np.asarray(table[np.clip(rungs, 0, len(table) - 1).astype(np.intp)])


def _summed(grids: Sequence[_Grid], means: Sequence[Array], readings: Readings) -> Array:
    return np.asarray(sum(own[grid.cells(readings)] for grid, own in zip(grids, means, strict=True)))
