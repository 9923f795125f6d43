"""A model of a costly map that is nearly affine, from the few points at which it was worked out.

If x = Σ a_j x_j with Σ a_j = 1, then T(x) is about Σ a_j T(x_j), as in Anderson's acceleration (1965). The shares a
minimise |x - Σ a_j x_j|² / tolerance² + Σ a_j² (u - u_j)², where the places u say how far the map may have bent.
"""

from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array

_NEAREST: Final = 32
_MOST_LOSS: Final = 2
_SETTLED: Final = 10
"""Tolerances."""
_LEAST_ROOM: Final = 0.15


class Guess(NamedTuple):
    shares: Array
    """One for each known point."""
    is_close: bool


class Secants:
    """Points are coordinates, and later ones may have more. The map is affine along the first `straight` of them."""

    def __init__(self, straight: int = 0) -> None:
        self._straight = straight
        self.inputs = np.zeros((0, 0))
        self.outputs = np.zeros((0, 0))
        self._places = np.zeros(0)

    def __len__(self) -> int:
        return len(self._places)

    def add(self, place: float, given: Array, found: Array) -> None:
        width = max(len(given), len(found))
        self.inputs, self.outputs = (
            np.vstack([widened(known, width), widened(new, width)])
            for known, new in ((self.inputs, given), (self.outputs, found))
        )
        self._places = np.append(self._places, place)

    def guess(self, place: float, given: Array, tolerance: float) -> Guess:
        shares = np.zeros(len(self))
        if not len(self):
            return Guess(shares, False)
        distances = np.abs(self._places - place)
        near = np.argsort(distances)[:_NEAREST]
        gaps = (self.inputs[near] - given).T / tolerance
        # Where the points have settled, the map has had little room to bend.
        room = np.clip(np.linalg.norm(gaps[self._straight :], axis=0) / _SETTLED, _LEAST_ROOM, 1)
        misses = np.vstack([gaps, np.diag(room * distances[near] + 1e-9)])
        inverse = np.linalg.inv(np.linalg.qr(misses, mode="r"))
        sums = inverse.sum(axis=0)
        loss = 1 / (sums @ sums)
        shares[near] = loss * (inverse @ sums)
        return Guess(shares, loss <= _MOST_LOSS)


def widened(coordinates: Array, width: int) -> Array:
    """With 0 along the directions that were found later."""
    more = np.zeros((*coordinates.shape[:-1], width - coordinates.shape[-1]))
    return np.concatenate([coordinates, more], axis=-1)


class Directions:
    """Orthogonal ones that span some functions of the points. Each has a mean square of 1."""

    def __init__(self, points: int) -> None:
        self._found = [np.broadcast_to(1.0, points)]

    def added(self, values: Array, negligible: float) -> Array:
        """The coordinates of a function, which brings a direction of its own unless the others all but give it."""
        rest, coordinates = values.copy(), []
        for direction in self._found:
            coordinates.append(direction @ rest / len(rest))
            rest -= coordinates[-1] * direction
        if (size := np.sqrt(rest @ rest / len(rest))) > negligible:
            self._found.append(rest / size)
            coordinates.append(size)
        return np.array(coordinates)

    def function(self, coordinates: Array) -> Array:
        return combined(coordinates, self._found)

    def means(self, chances: Array) -> Array:
        return np.array([direction @ chances for direction in self._found])


def combined(shares: Array, parts: list[Array]) -> Array:
    total = np.zeros(len(parts[0]))
    for place in np.flatnonzero(shares):
        total += shares[place] * parts[place]
    return total
