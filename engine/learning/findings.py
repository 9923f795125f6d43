"""What an estimate finds, and the running sums over episodes that it is worked out from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, inf, log
from typing import Final, Literal, NamedTuple

import numpy as np

from ..arrays import Array
from ..expressions.vocabulary import Value
from .decisions import Decisions, Seen

Method = Literal["tables", "regression", "mean"]
Interval = tuple[float, float]

G_FORMULA: Final = "g-formula"
IMPORTANCE: Final = "importance sampling"
DOUBLY_ROBUST: Final = "doubly robust"
LOGGED: Final = "logged mean"

_FEWEST_EFFECTIVE: Final = 10
"""With fewer effective episodes, the weights say too little about their own spread to give an interval."""
_SHOWS_RANGE: Final = 30
"""So many episodes show enough of the range of the rewards for an interval to be kept within it."""
_LARGEST: Final = 5


class Figure(NamedTuple):
    value: float | None
    interval: Interval | None = None


class Gap(NamedTuple):
    """A state and action that the policy reaches, and of which the logs do not show the outcome."""

    chance: float
    step: int
    """The first decision at which it is reached."""
    state: Mapping[str, Value | Interval]
    action: dict[str, Value]


@dataclass
class Findings:
    method: Method
    headline: Figure
    estimators: dict[str, Figure]
    unsupported: float = 0.0
    gaps: list[Gap] = field(default_factory=list)
    """The likeliest first. There is one more than was asked for, if there are more."""
    weights: "Weights | None" = None
    episodes: float | None = None
    notes: list[str] = field(default_factory=list)
    is_flattered: bool = False
    """Whether the policy was learned from the very episodes that judge it."""


class Spread:
    """The spread of an estimate, from each episode's influence on it: the first-order change that it makes."""

    def __init__(self, influence: Array | None = None, counts: Array | None = None) -> None:
        self._sums = np.zeros(4)
        if influence is not None:
            squares, counts = influence**2, np.ones(len(influence)) if counts is None else counts
            # Fractions are sampling weights: each magnifies one episode, where a count repeats it.
            twice, fourfold = (counts**2, counts**4) if (counts % 1).any() else (counts, counts)
            self._sums += [
                counts.sum(),
                (counts * influence).sum(),
                (twice * squares).sum(),
                (fourfold * squares**2).sum(),
            ]

    def add(self, other: "Spread") -> None:
        self._sums += other._sums

    @property
    def total(self) -> float:
        return float(self._sums[1])

    def figure(self, value: float, doubt: float = 0.0, bounds: Interval = (-inf, inf), variance: float = 0.0) -> Figure:
        """`value` lies midway in a range of width `doubt` that no number of such episodes would narrow.

        `bounds` are the least and the most that any policy could earn, and `variance` is what no episode shows.
        """
        from scipy.special import stdtrit

        count, total, squares, fourths = self._sums.tolist()
        if count < 2:
            return Figure(None if doubt else value)
        error = (max(0.0, squares - total**2 / count) * count / (count - 1) + variance) ** 0.5
        # Satterthwaite's degrees of freedom: where a few episodes carry the variance, it is itself uncertain.
        unevenness = fourths / squares**2 - 1 / count if squares > 1e-150 else 0
        freedom = min(count - 1, 2 / unevenness) if unevenness > 0 else count - 1
        margin = float(stdtrit(freedom, 0.975)) * error + doubt / 2
        low, high = bounds if count >= _SHOWS_RANGE and bounds[0] <= value <= bounds[1] else (-inf, inf)
        interval = max(low, value - margin), min(high, value + margin)
        is_unknown = doubt / 2 > error or doubt > (bounds[1] - bounds[0]) / 10
        return Figure(None if is_unknown else value, interval)


class Mean:
    """The mean of the episodes' totals."""

    def __init__(self) -> None:
        self.count, self._sums = 0.0, np.zeros(4)
        self._origin: float | None = None

    @property
    def variance(self) -> float:
        return max(0.0, float(self._sums[1] / self.count - (self._sums[0] / self.count) ** 2))

    def add(self, totals: Array, counts: Array | None) -> None:
        counts = np.ones(len(totals)) if counts is None else counts
        # Powers are taken about the first block's mean, so that they do not cancel.
        self._origin = float(np.average(totals, weights=counts)) if self._origin is None else self._origin
        self.count += float(counts.sum())
        gaps = totals - self._origin
        self._sums += [(counts * power).sum() for power in (gaps, gaps**2, gaps**2 * gaps, (gaps**2) ** 2)]

    def figure(self) -> Figure:
        count, (first, second, third, fourth) = self.count, self._sums / self.count
        fourth += -4 * first * third + 6 * first**2 * second - 3 * first**4
        spread = Spread()
        spread._sums += count, 0, self.variance / count, fourth / count**3
        return spread.figure((self._origin or 0) + float(first))


class Weights:
    """Importance weights of whole episodes. They are kept as logarithms, since products over long episodes overflow."""

    def __init__(self, logs: Array | None = None, gains: Array | None = None, counts: Array | None = None) -> None:
        """`gains` are the episodes' totals, less some value near their mean."""
        self._scale, self._linear, self._square, self._top = -inf, np.zeros(2), np.zeros(3), np.zeros(0)
        if logs is not None and gains is not None and len(kept := np.flatnonzero(logs > -inf)):
            logs, gains, counts = logs[kept], gains[kept], np.ones(len(kept)) if counts is None else counts[kept]
            self._scale = float(logs.max())
            weights = np.exp(logs - self._scale)
            self._linear += [(counts * weights * power).sum() for power in (1, gains)]
            self._square += [(counts * weights**2 * power).sum() for power in (1, gains, gains**2)]
            top = np.argsort(logs)[-_LARGEST:]
            self._top = np.repeat(logs[top], np.minimum(np.ceil(counts[top]), _LARGEST).astype(int))

    def add(self, other: "Weights") -> None:
        if (scale := max(self._scale, other._scale)) > -inf:
            mine, theirs = exp(self._scale - scale), exp(other._scale - scale)
            self._scale, self._linear = scale, mine * self._linear + theirs * other._linear
            self._square = mine**2 * self._square + theirs**2 * other._square
            self._top = np.sort(np.append(self._top, other._top))[-_LARGEST:]

    @property
    def effective(self) -> float:
        """Kish's effective number of episodes."""
        return float(self._linear[0] ** 2 / self._square[0]) if self._linear[0] else 0.0

    def largest(self, episodes: float) -> list[float]:
        """On the scale where the mean weight is 1."""
        return [exp(top - self._scale) * episodes / float(self._linear[0]) for top in self._top[::-1][:_LARGEST]]

    def figure(self, origin: float, episodes: float) -> Figure:
        from scipy.special import stdtrit

        if not self._linear[0]:
            return Figure(None)
        gain, effective = float(self._linear[1] / self._linear[0]), self.effective
        # The mean weight should be 1. Far below that, the logs lack whole kinds of episode that the policy would have.
        if self._scale + log(self._linear[0] / episodes) < log(min(0.8, 1 / (1 + 4 / effective**0.5))):
            return Figure(None)
        if effective < _FEWEST_EFFECTIVE:
            return Figure(origin + gain)
        squares = max(0.0, float(self._square @ [gain**2, -2 * gain, 1])) * effective / (effective - 1)
        margin = float(stdtrit(effective - 1, 0.975) * squares**0.5 / self._linear[0])
        return Figure(origin + gain, (origin + gain - margin, origin + gain + margin))


class Stakes:
    """The least and most that the logs show a decision to pay: where the episode goes on, ends early, or is last."""

    def __init__(self) -> None:
        self._lows, self._highs = [inf] * 3, [-inf] * 3

    def note(self, decisions: Decisions, is_last: bool) -> None:
        seen, rewards = decisions.seen, decisions.rewards
        if isinstance(seen, Seen):
            cases = {2 * is_last: rewards}
        else:
            cases = {0: rewards[(seen == Seen.REWARD) | (seen == Seen.NEXT)], 1 + is_last: rewards[seen == Seen.END]}
        for case, paid in cases.items():
            self._lows[case] = float(paid.min(initial=self._lows[case]))
            self._highs[case] = float(paid.max(initial=self._highs[case]))

    def add(self, other: "Stakes") -> None:
        self._lows, self._highs = list(map(min, self._lows, other._lows)), list(map(max, self._highs, other._highs))

    def ahead(self, horizon: int, discount: float, recurs: bool) -> tuple[Array, Array]:
        """At each decision, the middle and the width of what the rest of an episode could pay. Index 0 is unused."""
        low, high = (
            _most(sign * np.array(ends), horizon, discount, recurs) * sign
            for sign, ends in ((-1, self._lows), (1, self._highs))
        )
        return (low + high) / 2, high - low


def possible(middles: Array, widths: Array) -> Interval:
    """What a whole episode could pay, from `Stakes.ahead`."""
    return float(middles[1] - widths[1] / 2), float(middles[1] + widths[1] / 2)


def _most(highs: Array, horizon: int, discount: float, recurs: bool) -> Array:
    going, ending, last = highs.tolist()
    anything = max(highs) if max(highs) > -inf else 0.0
    going = going if going > -inf else anything * recurs
    most = [0.0, anything if recurs or last == -inf else max(ending, last)]
    for _ in range(horizon - 1):
        most.append(max(ending, going + discount * most[-1]))
    return np.array([0.0, *reversed(most)])
