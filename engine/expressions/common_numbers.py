"""Common random numbers: an episode has the same luck under every policy, and shares none with another episode."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Final
from zlib import crc32

import numpy as np

from ..arrays import Array

_ALMOST_NORMAL: Final = 1e6
"""With a larger variance, the first guess at a count's quantile is as good as its distribution function."""


class Streams:
    """One for each draw in each variable's rule. A turn takes a number for every episode, used or not."""

    def __init__(self, seed: int, block: int, episodes: int) -> None:
        self._seed = seed
        self._block = block
        self._episodes = episodes
        self._generators: dict[tuple[str, bool, int], np.random.Generator] = {}
        self._variable = ""
        self._turns = Counter[bool]()

    def begin(self, variable: str) -> None:
        self._variable = variable
        self._turns.clear()

    def next(self, is_normal: bool) -> Array:
        self._turns[is_normal] += 1
        if (key := (self._variable, is_normal, self._turns[is_normal])) not in self._generators:
            entropy = [self._seed, self._block, crc32(self._variable.encode(errors="replace")), *key[1:]]
            self._generators[key] = np.random.Generator(np.random.SFC64(entropy))
        generator = self._generators[key]
        return generator.standard_normal(self._episodes) if is_normal else generator.random(self._episodes)


class CommonNumbers:
    """The draws of a NumPy generator, for some episodes. Counts come by inversion, so they rise with their mean."""

    def __init__(self, streams: Streams, episodes: Array | None) -> None:
        """None is all of them."""
        self._streams = streams
        self._episodes = episodes

    def take(self, rows: Array) -> "CommonNumbers":
        return CommonNumbers(self._streams, rows if self._episodes is None else self._episodes[rows])

    def random(self, size: int) -> Array:
        return self._own(self._streams.next(is_normal=False))

    def standard_normal(self, size: int) -> Array:
        return self._own(self._streams.next(is_normal=True))

    def poisson(self, mean: Any, size: int) -> Array:
        from scipy.special import pdtr

        mean = np.broadcast_to(mean, size)
        return self._count(mean, mean, np.ones(size), np.full(size, np.inf), lambda k, rows: pdtr(k, mean[rows]))

    def binomial(self, n: Any, p: Any, size: int) -> Array:
        from scipy.special import betainc

        n, p = np.broadcast_to(n, size), np.broadcast_to(p, size)
        return self._count(
            n * p, n * p * (1 - p), 1 - 2 * p, n, lambda k, rows: betainc(n[rows] - k, k + 1, 1 - p[rows])
        )

    def _own(self, numbers: Array) -> Array:
        return numbers if self._episodes is None else numbers[self._episodes]

    def _count(
        self, mean: Array, variance: Array, lean: Array, most: Array, cdf: Callable[[Array, Array], Any]
    ) -> Array:
        """The least k with cdf(k) ≥ u, by steps from Cornish and Fisher's guess. `lean` is κ₃ / κ₂."""
        from scipy.special import ndtr

        z = self.standard_normal(len(mean))
        u = ndtr(z)
        counts = np.clip(np.round(mean + np.sqrt(variance) * z + lean * (z * z - 1) / 6), 0, most)
        rows = unsure = np.flatnonzero(variance < _ALMOST_NORMAL)
        while len(rows := rows[counts[rows] > 0]):
            rows = rows[cdf(counts[rows] - 1, rows) >= u[rows]]
            counts[rows] -= 1
        rows = unsure
        while len(rows := rows[counts[rows] < most[rows]]):
            rows = rows[cdf(counts[rows], rows) < u[rows]]
            counts[rows] += 1
        return np.asarray(counts)


Random = np.random.Generator | CommonNumbers
