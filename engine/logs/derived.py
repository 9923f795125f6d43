"""Logs with the columns that the model computes. Estimates, tests and learners all read them so."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import Final, Self

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.derivation import Derivation, Grid
from ..model.terms import quoted
from .episodes import Episodes, Logs
from .rows import moment

_PRECISION: Final = 1e-5
"""How closely a column must agree with its definition, as a share of its largest value. Single precision passes."""
_DECIMALS: Final = range(2, 7)
"""A column that has just so many may also differ in the last one."""


class Derivable(ABC):
    """`blocks` gives the recorded columns, and in the view that `computing` makes also the computed ones."""

    names: Collection[str]
    categories: Mapping[str, tuple[str, ...]]
    may_be_blank: Collection[str]
    _view: "_View | None" = None

    @abstractmethod
    def recorded_blocks(self, names: Collection[str]) -> Iterator[Episodes]: ...

    def blocks(self, names: Collection[str]) -> Iterator[Episodes]:
        if not (view := self._view) or view.derivation.rules.keys().isdisjoint(names):
            return self.recorded_blocks(names)
        view.derivation.require_knowable(names)
        recorded = [name for name in view.derivation.sources(names) if name in view.derivation.given]
        return (view.completed(episodes, names) for episodes in self.recorded_blocks(recorded))

    def computing(self, derivation: Derivation, hidden: Collection[str], horizon: int) -> Self:
        """What is `hidden` is computed only for the sake of other variables."""
        logs = copy(self)
        logs._view = _View(derivation, self.categories, horizon)
        shown = [name for name in derivation.rules if name not in hidden]
        logs.names = tuple(dict.fromkeys((*self.names, *shown)))
        logs.categories = derivation.vocabulary.categories
        gaps = set(self.may_be_blank)
        logs.may_be_blank = gaps.union(name for name in shown if gaps.intersection(derivation.sources([name])))
        return logs


def derivation_of(logs: Logs | None) -> Derivation | None:
    return logs._view.derivation if isinstance(logs, Derivable) and logs._view else None


def recorded_names(logs: Logs) -> Collection[str]:
    """Those that stay the same whatever is defined later."""
    derivation = derivation_of(logs)
    return derivation.given if derivation else logs.names


def warm_ups(logs: Logs | None) -> dict[str, int]:
    """For each computed variable that a running process does not show at once, the rows that it takes."""
    derivation = derivation_of(logs)
    return {name: rows for name, rows in derivation.warm_ups.items() if rows} if derivation else {}


class _View:
    def __init__(self, derivation: Derivation, recorded: Mapping[str, tuple[str, ...]], horizon: int) -> None:
        self.derivation = derivation
        self._horizon = horizon
        code = derivation.vocabulary.code
        self._codes = {name: np.array(list(map(code, words))) for name, words in recorded.items()}

    def completed(self, episodes: Episodes, names: Collection[str]) -> Episodes:
        derivation, vocabulary = self.derivation, self.derivation.vocabulary
        height = max([int(episodes.lengths.max()), *(len(c) for c in episodes.columns.values() if c.ndim > 1)])
        is_logged = np.arange(height)[:, None] < episodes.lengths
        recorded = {name: self._cells(episodes, name, is_logged) for name in episodes.columns}
        grid = Grid(dict(recorded), height, len(episodes.ids), self._horizon)
        derivation.fill(grid, names)

        columns = {name: cells for name, cells in episodes.columns.items() if name in names}
        blanks = {name: mask for name, mask in episodes.blanks.items() if name in names}
        for name in derivation.rules.keys() & names:
            cells, is_indexed = grid.columns[name], bool(derivation.rules[name][0].target.index)
            if name in recorded:
                self._require_agreement(episodes, name, recorded[name], cells)
            is_blank = np.isnan(cells) | (cells == 0) if name in vocabulary.categories else np.isnan(cells)
            values = vocabulary.to_logs(name, np.where(is_blank, 0, cells))
            columns[name] = values if is_indexed else values[0]
            blanks.pop(name, None)
            if (mask := is_blank & is_logged if is_indexed else is_blank[0]).any():
                blanks[name] = mask
        carried = {name: mask for name, mask in episodes.carried.items() if name in names}
        sources = {
            name: [source for source in derivation.sources([name]) if source in derivation.given]
            for name in blanks.keys() - derivation.given
        }
        return replace(episodes, columns=columns, blanks=blanks, carried=carried, sources=sources)

    def _cells(self, episodes: Episodes, name: str, is_logged: Array) -> Array:
        column = episodes.columns[name]
        cells = self._codes[name].take(column, mode="clip") if name in self._codes else column.astype(float)
        if name in episodes.blanks:
            cells[episodes.blanks[name]] = np.nan
        return np.where(is_logged[: len(cells)], cells, np.nan) if cells.ndim > 1 else cells[None]

    def _require_agreement(self, episodes: Episodes, name: str, recorded: Array, computed: Array) -> None:
        differs = np.abs(recorded - computed) > _tolerance(recorded[~np.isnan(recorded)])
        if not differs.any():
            return
        episode, row = np.argwhere(differs.T)[0].tolist()
        titles = episodes.titles.get(name, {})
        title = titles.get(row + 1) or titles.get(None, name)
        own, due = (self.derivation.vocabulary.value(name, cells[row, episode]) for cells in (recorded, computed))
        where = moment(episodes.ids[episode], None) + f" at step {row + 1}" * (episodes.columns[name].ndim > 1)
        start = "; if the logs were cut from a longer run, write `start running`" * (row == 0 and len(recorded) > 1)
        raise Error(
            f"column `{title}` is {own!r} in {where}, and the definition of `{quoted(name)}` gives {due!r}",
            self.derivation.rules[name][0].target.place,
            f"mend the definition, or load with `skip {quoted(title)}` to have it computed{start}",
        )


def _tolerance(values: Array) -> float:
    decimals = next((n for n in range(_DECIMALS.stop) if np.allclose(values.round(n), values, 0, 1e-12)), 0)
    return max(_PRECISION * np.abs(values).max(initial=0), 1e-12, 10.0**-decimals if decimals in _DECIMALS else 0)
