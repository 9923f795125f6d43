"""The chance that a cell is logged, given what its being blank may depend on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, grouped, ratio
from ...extras import needs_extra
from ...logs.episodes import Episodes
from ..thresholds import RARE_CELL

_NEARBY: Final = (0, -1, 1, -2, 2)
_MOST_PAIRED: Final = 10
_MOST_LEVELS: Final = 30
_SHRUNK: Final = 0.4
"""The scale of bends and products beside the plain terms, which makes the penalty heavier on them."""


@dataclass(frozen=True)
class Predictors:
    """For one variable: whatever is always logged around each of its cells, and what came before of the others.

    `earlier` and `later` have blanks too. Of a later one, only the rows before the cell's are read.
    """

    always: Sequence[str]
    earlier: Sequence[str]
    later: Sequence[str]
    texts: Mapping[str, Collection[str]]

    def without(self, names: Collection[str]) -> "Predictors":
        """Takes these earlier variables for later ones."""
        return replace(self, earlier=[name for name in self.earlier if name not in names], later=[*self.later, *names])

    def at(self, block: Episodes, rows: Array | None, episodes: Array) -> list[Array]:
        """The nearest come first. `rows` is None for an unindexed variable, around which lie the first rows."""
        own = np.zeros(len(episodes), int) if rows is None else rows
        last = block.lengths[episodes] - 1
        series = [name for name in (*self.always, *self.earlier, *self.later) if block.columns[name].ndim > 1]
        columns = []
        for name in (name for name in (*self.always, *self.earlier) if name not in series):
            columns += self._cells(block, name, None, episodes)
        for lead in _NEARBY:
            for name in series:
                is_known = name in self.always or (name in self.earlier and (lead <= 0 or rows is None))
                if is_known or (lead < 0 and rows is not None):
                    columns += self._cells(block, name, own + lead, episodes)
        for name in series:
            if name in self.always:
                columns += self._cells(block, name, last, episodes)
                columns += [] if name in self.texts else [_means(block, name)[episodes]]
            elif rows is not None:
                columns += self._cells(block, name, _last_logged(block, name)[rows, episodes], episodes)
        return [*columns, own.astype(float), last.astype(float)]

    def _cells(self, block: Episodes, name: str, rows: Array | None, episodes: Array) -> list[Array]:
        """The value, or for text a mark for each one; and whether there is none."""
        column = block.columns[name]
        place = (episodes,) if rows is None else (np.clip(rows, 0, len(column) - 1), episodes)
        is_absent = np.zeros(len(episodes), bool) if rows is None else (rows < 0) | (rows >= block.lengths[episodes])
        if name in block.blanks:
            is_absent = is_absent | block.blanks[name][place]
        values = np.where(is_absent, 0, column[place]).astype(float)
        levels = range(1, min(len(self.texts.get(name, ())), _MOST_LEVELS))
        return [*([(values == level) * 1.0 for level in levels] or [values]), is_absent * 1.0]


def _is_logged(block: Episodes, name: str) -> Array:
    has_row = np.arange(len(block.columns[name]))[:, None] < block.lengths
    return np.asarray(has_row & ~block.blanks.get(name, np.False_))


def _means(block: Episodes, name: str) -> Array:
    is_logged = _is_logged(block, name)
    return ratio(np.where(is_logged, block.columns[name], 0).sum(axis=0, dtype=float), is_logged.sum(axis=0))


def _last_logged(block: Episodes, name: str) -> Array:
    """By row and episode, the latest row before it that has a value, or -1."""
    is_logged = _is_logged(block, name)
    latest = np.maximum.accumulate(np.where(is_logged, np.arange(len(is_logged))[:, None], -1), axis=0)
    return np.vstack([np.full((1, latest.shape[1]), -1), latest])


class Chances(NamedTuple):
    logged: Array
    """For each cell."""
    kind: Array
    """Each cell's row of `design`."""
    design: Array
    """The terms of the logistic regression."""


def chances_of_being_logged(predictors: Sequence[Array], is_logged: Array, weights: Array, counts: Array) -> Chances:
    """Where the predictors' values recur, the share that is logged. Elsewhere, a logistic regression with bends."""
    kind, examples = grouped(predictors, len(is_logged))
    logged, total = np.bincount(kind, weights * is_logged), np.bincount(kind, weights)
    design = np.column_stack([np.ones(len(total)), *_terms([column[examples] for column in predictors], total)])
    chances = ratio(logged, total)
    is_thin = np.bincount(kind, counts) < RARE_CELL
    if is_thin.any() and is_logged.any():
        scale = counts.sum() / weights.sum()
        chances = np.where(is_thin, _regressed(design, scale * logged, scale * (total - logged)), chances)
    return Chances(chances[kind], kind, design)


def _regressed(design: Array, logged: Array, blank: Array) -> Array:
    with needs_extra("logs"):
        from sklearn.linear_model import LogisticRegression

    outcome, rows = np.nonzero([blank, logged])
    weights = np.where(outcome, logged[rows], blank[rows])
    # Counts may be huge, so their sum goes into C.
    model = LogisticRegression(C=weights.sum(), solver="newton-cholesky")
    return np.asarray(model.fit(design[rows], outcome, weights / weights.sum()).predict_proba(design)[:, 1])


def _terms(predictors: Sequence[Array], weights: Array) -> Iterator[Array]:
    plain = list({z.tobytes(): z for z in (_standard(each, weights) for each in predictors if np.ptp(each))}.values())
    yield from plain
    for column in plain:
        if len(np.unique(column)) > 2:
            yield from (_SHRUNK * np.maximum(column - knot, 0) for knot in np.quantile(column, [0.25, 0.5, 0.75]))
    yield from (_SHRUNK * one * other for one, other in combinations(plain[:_MOST_PAIRED], 2))


def _standard(column: Array, weights: Array) -> Array:
    gaps = column - np.average(column, weights=weights)
    return np.asarray(gaps / np.sqrt(np.average(gaps**2, weights=weights)))
