"""How unevenly an estimate leans on its episodes, and on whom it leans most."""

from typing import Any, Final

import numpy as np

from ...arrays import Array
from ...logs.units import Pieces

_LARGEST: Final = 5


class WeightSummary:
    def __init__(self) -> None:
        self._episodes = self._sum = self._squares = 0.0
        self._top: list[tuple[float, Any]] = []

    def add(self, pieces: Pieces, weights: Array) -> None:
        counts = np.ones(len(weights)) if pieces.weights is None else pieces.weights
        weights = np.where(counts > 0, weights, 0)
        self._episodes += float(counts.sum())
        self._sum += float((counts * weights).sum())
        self._squares += float((counts * weights**2).sum())
        if len(self._top) == _LARGEST and weights.max(initial=0) <= self._top[-1][0]:
            return
        least = np.partition(weights, -_LARGEST)[-_LARGEST] if len(weights) > _LARGEST else 0
        tied = np.flatnonzero(weights == least)[:_LARGEST]
        for piece in (piece for piece in (*np.flatnonzero(weights > least), *tied) if weights[piece] > 0):
            copies = int(min(np.ceil(counts[piece]), _LARGEST))
            self._top += [(float(weights[piece]), pieces.ids[piece : piece + 1].tolist()[0])] * copies
        self._top = sorted(self._top, key=lambda pair: -pair[0])[:_LARGEST]

    def __add__(self, other: "WeightSummary") -> "WeightSummary":
        """Of two parts of a cohort. Each one's weights are scaled to a mean of 1."""
        both = WeightSummary()
        for part in (self, other):
            both._episodes += part._episodes
            both._sum += part._episodes if part._sum else 0
            both._squares += part._episodes**2 / part.effective if part._sum else 0
        both._top = sorted(self.largest + other.largest, key=lambda pair: -pair[0])[:_LARGEST]
        return both

    @property
    def effective(self) -> float:
        """Kish's effective number of episodes."""
        return self._sum**2 / self._squares if self._squares else 0.0

    @property
    def largest(self) -> list[tuple[float, Any]]:
        """On the scale where the mean weight is 1, each with the id of its episode."""
        return [(weight * self._episodes / self._sum, owner) for weight, owner in self._top if self._sum > 0]
