"""How far a model or a query departs from being the same at every step."""

from collections.abc import Iterable
from typing import NamedTuple

from .pairing import Pairing


class Extent(NamedTuple):
    lag: int = 0
    """The longest bounded distance between two steps that anything relates."""
    head: int = 0
    """How many steps at the start are special."""
    tail: int = 0
    """How many steps at the end are special."""
    names_horizon: bool = False
    """Whether `T` is written anywhere."""

    @classmethod
    def of(cls, pairings: Iterable[Pairing]) -> "Extent":
        lags, heads, tails = [0], [0], [0]
        for source, source_from_end, target, target_from_end, lag in set(pairings):
            lags += map(abs, lag.bounds())
            heads += source.bounds() + target.bounds()
            tails += (max(1, 2 - offset) for offset in source_from_end.bounds() + target_from_end.bounds())
        return cls(max(lags), max(heads), max(tails), len(tails) > 1)

    def __or__(self, other: "Extent") -> "Extent":
        return Extent._make(map(max, self, other))

    @property
    def reach(self) -> int:
        """Steps further apart than this are told apart by nothing. A state also meets the next step's, hence 2."""
        return self.lag + 2

    @property
    def effort(self) -> int:
        """How many times the usual work to allow a side question. With both ends special, a proof takes far more."""
        return 10 if self.head and self.tail else 1

    @property
    def margin(self) -> int:
        """The steps on one side of a decision that leave a plain stretch between it and the special ones."""
        return self.head + self.tail + 3 * self.reach + 1

    def special_steps(self, horizon: int) -> set[int]:
        """The decisions that may differ from the one before."""
        head, tail = self.head + self.reach + 1, self.tail + self.reach
        return {*range(1, min(head, horizon) + 1), *range(max(1, horizon - tail), horizon + 1)}
