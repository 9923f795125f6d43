"""The logged values of a decision's actions, and whether they are points of a range."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, log10
from typing import Final

import numpy as np

from ...arrays import Array, grouped, positions
from ...expressions.compiling import decimal
from ...logs.transitions import Seen
from ...model.terms import Term
from ..thresholds import MANY_FRACTIONS, MANY_LEVELS, NEARBY_ACTION, RARE_STATE
from .codes import zigzags
from .tallies import Tally, split

_SAME_ACTION: Final = 1e-6
"""A relative difference that single precision could make."""
_MENU: Final = 15
_JOINT_MENU: Final = 150
_LARGEST_MENU: Final = 750


@dataclass(frozen=True, eq=False)
class ActionLevels:
    """The distinct logged values of some joint actions, in sorted order. With no action there is one option."""

    actions: tuple[Term, ...]
    columns: list[Array]
    size: int
    is_continuum: bool = False
    """Whether they are points of a range, which a regression reads between."""

    @cached_property
    def menu(self) -> "ActionLevels":
        """What a learner chooses from: all of them or, of a continuum, evenly spaced ones."""
        if not self.is_continuum:
            return self
        count = min(_MENU, max(3, floor(_JOINT_MENU ** (1 / len(self.columns)))))
        grid = _crossed([_spaced(column, count) for column in self.columns])
        return ActionLevels(self.actions, list(grid.T), len(grid))

    def find(self, values: Sequence[Array], size: int) -> Array:
        """Each row's option, or -1 if the logs never take it. In a range of one action, it is the nearest."""
        if len(values) == 1 and size > 4 * self.size and (span := _whole_span(values[0], size // 4)):
            return self.find([np.array(span, float)], len(span)).take(values[0].astype(np.intp) - span.start)
        nearest = []
        for column, wanted in zip(self.columns, values, strict=True):
            if not len(levels := np.unique(column).astype(float)):
                return np.full(size, -1)
            near = levels[np.searchsorted((levels[:-1] + levels[1:]) / 2, wanted)]
            is_same = (np.abs(near - wanted) <= _SAME_ACTION * np.abs(near)) & (near != np.floor(near))
            if self.is_continuum:
                is_same = np.abs(near - wanted) <= NEARBY_ACTION * levels.std() / 3
            nearest.append(np.where(is_same, near, np.nan_to_num(wanted, nan=np.inf)))
        return positions(nearest, self.columns, (size, self.size))


NO_OPTIONS: Final = ActionLevels((), [], 1)


def numbered_options(actions: tuple[Term, ...], tallies: Sequence[Tally]) -> tuple[ActionLevels, list[Array]]:
    """With the option of each row of each tally, or -1."""
    rows = [tally.rows for tally in tallies]
    acted = np.concatenate([each.seen > Seen.STATE for each in rows])
    columns = [np.concatenate(same)[acted] for same in zip(*(each.actions for each in rows), strict=True)]
    columns = [decimal(column) if column.dtype.kind == "f" else column for column in columns]
    ids, examples = grouped(columns, int(acted.sum()))
    option = np.full(len(acted), -1)
    option[acted] = ids
    options = ActionLevels(actions, [column[examples] for column in columns], len(examples))
    return options if actions else NO_OPTIONS, split(option, list(map(len, rows)))


@dataclass(frozen=True)
class Scales:
    """`texts` are never points of a range, and `quantities` are never taken for names."""

    most_options: int
    texts: Collection[str]
    quantities: Collection[str]

    def is_range(self, options: ActionLevels, tallies: Sequence[Tally], taken: Sequence[Array]) -> bool:
        """Whether some action is a quantity with many values. `taken` has the option of each row of each tally."""
        count = sum(tally.counts.sum() for tally in tallies)
        for action, column in zip(options.actions, options.columns, strict=True):
            levels, level = np.unique(column, return_inverse=True)
            if action.name in self.texts:
                continue
            if is_continuous(column, count):
                return True
            if len(levels) > self.most_options and all(tally.rows.propensities is None for tally in tallies):
                if has_fractions(levels) or action.name in self.quantities:
                    return True
                own = zip(tallies, taken, strict=True)
                if not any(_pays_like_names(tally, np.append(level, -1)[option]) for tally, option in own):
                    return True
        return False


def is_continuous(values: Array, count: float) -> bool:
    return has_fractions(values) and len(np.unique(values)) > min(MANY_FRACTIONS, max(MANY_LEVELS, count / RARE_STATE))


def _pays_like_names(tally: Tally, level: Array) -> bool:
    rows = (tally.rows.seen >= Seen.REWARD) & (tally.weights > 0)
    return zigzags(level[rows], tally.rows.rewards[rows], tally.weights[rows], tally.counts[rows])


def has_fractions(column: Array) -> bool:
    return column.dtype.kind == "f" and bool((column != np.floor(column)).any())


def _whole_span(values: Array, longest: int) -> range | None:
    """From the least to the most, if they are whole numbers that lie close together."""
    low, high = float(values.min()), float(values.max())
    is_short = -longest < low <= high < min(low + longest, 2**31)
    return range(int(low), int(high) + 1) if is_short and not has_fractions(values) else None


def _crossed(levels: Sequence[Array]) -> Array:
    """A row for each combination, in order. Of too many, those that move fewest actions off their middles."""
    middles = [own[len(own) // 2] for own in levels]
    rows = {tuple(middles)}
    for _ in levels:
        moved = {(*row[:n], value, *row[n + 1 :]) for row in rows for n, own in enumerate(levels) for value in own}
        if len(moved) > _LARGEST_MENU and len(rows) > 1:
            break
        rows = moved
    return np.array(sorted(rows))


def _spaced(column: Array, count: int) -> Array:
    """Some round values across the bulk of a column, or all its values if they are few."""
    levels = np.unique(column)
    if len(levels) <= MANY_LEVELS:
        return levels
    # A few values stand for the middles of equal shares. At the ends of the range all would be poor choices.
    edge = 0.02 if count >= MANY_LEVELS else 0.5 / count
    low, high = np.quantile(levels, [edge, 1 - edge])
    digits = 1 - floor(log10((high - low) / count))
    return np.unique(np.round(np.linspace(low, high, count), digits if has_fractions(levels) else min(digits, 0)))
