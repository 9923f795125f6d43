"""Walker's alias method, for many laws at once. A draw takes two look-ups, however many outcomes there are."""

from typing import Final

import numpy as np

from ..arrays import Array

_BITS: Final = 32


class AliasTable:
    """Each law has 2^bits cells of equal chance. A cell holds part of one outcome, and is topped up from its alias.

    Chances are rounded to multiples of 2^-32.
    """

    def __init__(self, laws: Array, chances: Array, outcomes: Array) -> None:
        """Law `laws[i]` gives `outcomes[i]` with `chances[i]`. The laws are numbered from 0, and in order."""
        counts = np.bincount(laws)
        self.bits = max(1, int(counts.max() - 1).bit_length())
        cells = (laws << self.bits) + np.arange(len(laws)) - (np.cumsum(counts) - counts)[laws]
        padded = np.zeros((len(counts), 1 << self.bits))
        padded.ravel()[cells] = chances
        edges = np.cumsum(padded, axis=1)
        units = np.diff(np.rint(edges * (2**_BITS / edges[:, -1:])).astype(np.int64), prepend=0).ravel()
        shares, aliases = _topped_up(units, 1 << (_BITS - self.bits))
        self._shares = shares.astype(np.uint32)
        own = np.zeros(len(units), outcomes.dtype)
        own[cells] = outcomes
        self._outcomes = np.column_stack([own, own[aliases]]).ravel()

    def draw(self, laws: Array, random: np.random.Generator) -> Array:
        luck = random.bit_generator.random_raw(len(laws) // 2 + 1).view(np.uint32)[: len(laws)]
        cells = np.left_shift(laws, self.bits, dtype=np.uint32)
        cells |= luck >> (_BITS - self.bits)
        luck &= (1 << (_BITS - self.bits)) - 1
        is_alias = luck >= self._shares.take(cells, mode="wrap")
        cells <<= 1
        cells |= is_alias
        return np.asarray(self._outcomes.take(cells, mode="wrap"))


def _topped_up(units: Array, capacity: int) -> tuple[Array, Array]:
    """Each cell's own share, and its alias, by the sweep of Hübschle-Schneider and Sanders (2019).

    The heavy outcomes fill the light cells in order. One that gives too much is filled by the next. The sums are whole
    numbers and balance within each law, so one sweep serves them all.
    """
    light = np.flatnonzero(units < capacity)
    heavy = np.flatnonzero(units >= capacity)
    lacking = np.append(0, np.cumsum(capacity - units[light]))
    spare = np.cumsum(units[heavy] - capacity)
    shares = units.copy()
    shares[heavy] = capacity - (lacking[np.searchsorted(lacking, spare)] - spare)
    aliases = np.zeros(len(units), np.intp)
    aliases[light] = heavy[np.searchsorted(spare, lacking[:-1], side="right")]
    aliases[heavy] = np.roll(heavy, -1)
    return shares, aliases
