"""Transitions with their weights. For tables, those that are alike are merged into one row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...arrays import Array, grouped, ratio
from ...errors import Error
from ...logs.transitions import Transitions
from ..thresholds import MAX_TRANSITIONS


class TooManyTransitions(Error):
    def __init__(self) -> None:
        fix = "use a smaller state, add `by regression`, or declare `stationary` if the steps are alike"
        super().__init__(f"the tables would hold more than {MAX_TRANSITIONS:,} transitions", help=fix)


class Origins(NamedTuple):
    """Where each row that was not merged comes from."""

    steps: Array
    episodes: Array
    folds: Array


@dataclass
class Tally:
    """The reward of a merged row is its mean."""

    rows: Transitions
    weights: Array
    counts: Array
    """How many logged transitions each row stands for. Under sampling weights this is not its weight."""
    squares: float = 0.0
    """The weighted sum of squares of the rewards about the means of their rows."""
    reward_range: tuple[float, float] = (np.inf, -np.inf)
    """That of the rewards which differ from the mean of their row."""
    origins: Origins | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def has_mixed_rewards(self) -> bool:
        """Whether some row stands for transitions that pay differently."""
        return self.reward_range[0] <= self.reward_range[1]


def keys(rows: Transitions) -> list[Array]:
    """All that tells two rows apart. Their rewards do so only where the law is kept."""
    chances = [] if rows.propensities is None else [rows.propensities]
    known = [*rows.states, *rows.actions, *rows.before_reward, *rows.after_reward, *rows.reached]
    return [*known, rows.seen, *chances, *([rows.rewards] if rows.keeps_law else [])]


def merged(rows: Transitions, weights: Array | None, counts: Array | None) -> tuple[Tally, Array]:
    """Also gives the merged row of each row. None stands for all ones."""
    ids, examples = grouped(keys(rows), len(rows))
    distinct = _combined([rows], lambda parts: parts[0][examples])
    total = np.bincount(ids, weights).astype(float)
    tally = Tally(distinct, total, total if counts is weights else np.bincount(ids, counts).astype(float))
    if not np.array_equal(distinct.rewards.take(ids), rows.rewards):
        distinct.rewards = ratio(np.bincount(ids, rows.rewards if weights is None else weights * rows.rewards), total)
        gaps = distinct.rewards.take(ids)
        gaps -= rows.rewards
        tally.squares = float(np.einsum("i,i", gaps, gaps if weights is None else weights * gaps))
        differing = rows.rewards if gaps.all() else rows.rewards[gaps != 0]
        tally.reward_range = float(differing.min(initial=np.inf)), float(differing.max(initial=-np.inf))
    return tally, ids


def stacked(tallies: Sequence[Tally]) -> Tally:
    """Listed rows give their states up to it, a column at a time, so that the logs are never held twice."""
    if len(tallies) == 1:
        return tallies[0]
    origins = [tally.origins for tally in tallies if tally.origins]
    states = []
    while origins and tallies[0].rows.states:
        states.append(np.concatenate([tally.rows.states.pop(0) for tally in tallies]))
    rows = _combined([tally.rows for tally in tallies], np.concatenate)
    rows.states += states
    lows, highs = zip(*(tally.reward_range for tally in tallies), strict=True)
    weights = np.concatenate([tally.weights for tally in tallies])
    are_counts = all(tally.counts is tally.weights for tally in tallies)
    return Tally(
        rows,
        weights,
        weights if are_counts else np.concatenate([tally.counts for tally in tallies]),
        sum(tally.squares for tally in tallies),
        (min(lows), max(highs)),
        Origins(*map(np.concatenate, zip(*origins, strict=True))) if origins else None,
    )


def split(values: Array, sizes: Sequence[int]) -> list[Array]:
    """From a column of some stacked tallies, to one for each."""
    return np.split(values, np.cumsum(sizes)[:-1])


class RunningTally:
    """Merging waits until the new rows outnumber the old, so that each row is merged only a few times."""

    def __init__(self) -> None:
        self._parts: list[Tally] = []

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def add(self, tally: Tally) -> None:
        self._parts.append(tally)
        if len(self) > 2 * len(self._parts[0]) + 4096 or len(self._parts) > 64:
            self.whole()

    def whole(self) -> Tally:
        if self._parts[1:]:
            parts = stacked(self._parts)
            whole, _ = merged(parts.rows, parts.weights, parts.counts)
            whole.squares += parts.squares
            (low, high), (least, most) = whole.reward_range, parts.reward_range
            whole.reward_range = min(low, least), max(high, most)
            self._parts = [whole]
        return self._parts[0]


def _combined(parts: Sequence[Transitions], combine: Callable[[Sequence[Array]], Array]) -> Transitions:
    def each(columns: Sequence[Sequence[Array]]) -> list[Array]:
        return [combine(same) for same in zip(*columns, strict=True)]

    chances = [part.propensities for part in parts if part.propensities is not None]
    carried = dict.fromkeys(term for part in parts for term in part.carried)
    return Transitions(
        each([part.states for part in parts]),
        each([part.actions for part in parts]),
        each([part.before_reward for part in parts]),
        each([part.after_reward for part in parts]),
        each([part.reached for part in parts]),
        combine([part.seen for part in parts]),
        combine([part.rewards for part in parts]),
        combine(chances) if chances else None,
        {term: combine([part.carried.get(term, np.zeros(len(part), bool)) for part in parts]) for term in carried},
        parts[0].keeps_law,
    )
