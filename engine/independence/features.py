"""The numbers that stand for a variable in a test."""

from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from .factors import FEW_LEVELS, Factor

_INDICATORS: Final = 3


class Features(NamedTuple):
    """How one variable is turned into numbers: itself, and whether it has each of its commonest values."""

    is_number: bool
    levels: Array
    has_spread: bool
    """Whether the size of its residual is a feature too."""
    centre: float
    scale: float

    @classmethod
    def of(cls, values: Array, is_text: bool) -> "Features":
        factor = Factor.of(values)
        count, levels = len(factor.counts), np.empty(len(factor.counts))
        levels[factor.ids] = values
        is_discrete = is_text or count <= FEW_LEVELS
        wanted = min(2 * _INDICATORS if is_text else _INDICATORS, count - 2 + is_text) if is_discrete else 0
        commonest = levels[np.argsort(-factor.counts, kind="stable")[: max(wanted, is_text)]]
        return cls(not is_text, commonest, not is_discrete, *centre_and_scale(values))

    def __call__(self, values: Array) -> list[Array]:
        number = [(values - self.centre) / self.scale] if self.is_number else []
        return [*number, *((values == level).astype(float) for level in self.levels)]


def centre_and_scale(values: Array) -> tuple[float, float]:
    largest = float(np.abs(values).max()) or 1  # Squares of huge values would overflow.
    return float((values / largest).mean()) * largest, float((values / largest).std()) * largest or 1
