"""Which steps an edge joins, in a normal form: `A[t] -> B[t+1]` and `A[t-1] -> B[t]` have the same pairing."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from typing import Final, NamedTuple

from .terms import Index

FAR: Final = 10**30
"""Stands for "no bound". It is an integer so that step arithmetic stays exact."""


class StepRange(NamedTuple):
    low: int = -FAR
    high: int = FAR

    def meet(self, other: "StepRange") -> "StepRange":
        return StepRange(max(self.low, other.low), min(self.high, other.high))

    def bounds(self) -> list[int]:
        return [bound for bound in self if abs(bound) < FAR]


ANY: Final = StepRange()


class Pairing(NamedTuple):
    """The pairs of steps (i, j) for which i, i - T, j, j - T and j - i lie in these intervals."""

    source: StepRange = ANY
    source_from_end: StepRange = ANY
    target: StepRange = ANY
    target_from_end: StepRange = ANY
    lag: StepRange = ANY

    def targets(self, step: int, horizon: int, first: int = 1) -> range:
        source, source_from_end, target, target_from_end, lag = self
        if not (source[0] <= step <= source[1] and source_from_end[0] <= step - horizon <= source_from_end[1]):
            return range(0)
        first = max(first, target[0], horizon + target_from_end[0], step + lag[0])
        return range(first, min(horizon + 1, target[1], horizon + target_from_end[1], step + lag[1]) + 1)

    def flipped(self) -> "Pairing":
        return Pairing(*self[2:4], *self[:2], StepRange(-self.lag.high, -self.lag.low))

    @property
    def repeats(self) -> bool:
        """Whether it is the same at every step."""
        return self[:4] == (ANY, ANY, ANY, ANY)

    def meet(self, other: "Pairing") -> "Pairing":
        return Pairing(*map(StepRange.meet, self, other))

    def minus(self, other: "Pairing", first: int = 1) -> Iterator["Pairing"]:
        if self.meet(other).is_empty(first):
            yield self
            return
        rest = list(self)
        for axis, cut in enumerate(other):
            for outside in (StepRange(high=cut.low - 1), StepRange(low=cut.high + 1)):
                piece = Pairing._make([*rest[:axis], rest[axis].meet(outside), *rest[axis + 1 :]])
                if not piece.is_empty(first):
                    yield piece
            rest[axis] = rest[axis].meet(cut)

    def is_empty(self, first: int = 1) -> bool:
        """Whether no horizon has such a pair: the bounds are differences, so this looks for a negative cycle."""
        zero, end, i, j = range(4)
        steps = Pairing(StepRange(low=first), StepRange(high=1), StepRange(low=first), StepRange(high=1))
        differences = [(zero, i), (end, i), (zero, j), (end, j), (i, j), (zero, end)]
        most = [[0 if a == b else FAR for b in range(4)] for a in range(4)]
        for (a, b), (low, high) in zip(differences, (*self.meet(steps), StepRange(low=1)), strict=True):
            most[a][b], most[b][a] = high, -low
        for via, a, b in product(range(4), repeat=3):
            most[a][b] = min(most[a][b], most[a][via] + most[via][b])
        return any(most[a][a] < 0 for a in range(4))


SAME_STEP: Final = Pairing(lag=StepRange(0, 0))


@lru_cache(maxsize=4096)
def pairing(source: Index | None, target: Index | None) -> Pairing:
    """The pairs that the two indices give as `t` runs over all integers. No index pairs with every step."""
    low, high = ANY
    if source and target:
        if source.last.anchor == target.first.anchor == "t":
            low = target.first.offset - source.last.offset
        if source.first.anchor == target.last.anchor == "t":
            high = target.last.offset - source.first.offset
    return Pairing(*_window(source), *_window(target), StepRange(low, high))


def as_written(source: Index | None, target: Index | None) -> Pairing:
    """The pairing where there are steps before step 1, so that a range from step 1 leaves some out."""

    def start(index: Index | None) -> StepRange:
        return StepRange(low=index.first.offset) if index and not index.first.anchor else ANY

    return pairing(source, target).meet(Pairing(source=start(source), target=start(target)))


def _window(index: Index | None) -> tuple[StepRange, StepRange]:
    if index is None:
        return ANY, ANY
    first, last = index
    # Bounds that every step meets are left out, so `L[1..t]` is seen to be the same at every step.
    return (
        StepRange(first.offset if not first.anchor and first.offset > 1 else -FAR, FAR if last.anchor else last.offset),
        StepRange(
            first.offset if first.anchor == "T" else -FAR,
            last.offset if last.anchor == "T" and last.offset < 1 else FAR,
        ),
    )
