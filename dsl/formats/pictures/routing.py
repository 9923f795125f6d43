"""Bends each edge as little as will take it round the vertices and apart from the other edges."""

from collections.abc import Iterable
from functools import cache
from typing import Final

import numpy as np

from ....engine.arrays import Array
from .shapes import Link, Node, bezier

_BENDS: Final = [sign * bend for bend in (9, 16, 24, 33, 44, 58, 76, 100, 135) for sign in (-1, 1)]
_CANDIDATES: Final = np.array(
    [(0, 0, 0)]
    + [(bend, bend, is_flat) for bend in _BENDS for is_flat in (0, 1)]
    + [(bend * first, bend * second, 0) for bend in _BENDS[2:14] for first, second in ((1, 0), (0, 1), (1, -1))]
    # These hook round a neighbour, such as the other half of a split action.
    + [(bend * first, bend * second, 1) for bend in _BENDS[8:14] for first, second in ((1, 0.3), (0.3, 1))],
    dtype=float,
)
"""How far each control lies to the side of the straight line, and whether both sit near the ends."""

# Costs, for each point of an edge's length.
_THROUGH_NODE: Final = 60
_NEAR_NODE: Final = 2.5
_OVER_EDGE: Final = 0.55
_OVER_HEAD: Final = 2.5
_HEAD_OVER_EDGE: Final = 4

_BENT: Final = 11
"""For each end that leaves the straight line."""

_AROUND: Final = np.array([x + 1j * y for x in (-1, 0, 1) for y in (-1, 0, 1)])
_MAX_CELLS: Final = 2_000_000
_MAX_SAMPLES: Final = 200
_MAX_LINKS_TO_REVISE: Final = 400


def route(nodes: list[Node], families: Iterable[list[Link]]) -> None:
    """Give each link its curve. The links of a family, the copies of one edge, get the same bend."""
    families = sorted(families, key=lambda links: abs(nodes[links[0].target].centre - nodes[links[0].source].centre))
    if not families:
        return
    board = _Board(nodes)
    for is_revision in (False, True)[: 1 + (sum(map(len, families)) <= _MAX_LINKS_TO_REVISE)]:
        for links in families:
            for link in links if is_revision else ():
                board.ink(link, -1)
            options = [board.curves(link) for link in links]
            best = np.argmin(sum(board.costs(link, curves) for link, curves in zip(links, options, strict=True)))
            for link, curves in zip(links, options, strict=True):
                link.curve = tuple(curves[:, best].tolist())
                board.ink(link, 1)


class _Board:
    """The picture as a coarse grid of what is already there."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = nodes
        self.sides = [np.array(node.sides()).conj() for node in nodes]
        corners = np.array([node.centre + sign * (node.size / 2 + 110 + 110j) for node in nodes for sign in (-1, 1)])
        self.origin = complex(corners.real.min(), corners.imag.min())
        width, height = np.ptp(corners.real), np.ptp(corners.imag)
        self.cell = max(2.5, (width * height / _MAX_CELLS) ** 0.5)
        self.shape = int(width / self.cell) + 1, int(height / self.cell) + 1
        self.owner = np.full(self.shape[0] * self.shape[1], -1, dtype=np.int32)
        self.toll, self.inked = np.zeros((2, self.owner.size), dtype=np.float32)
        for margin, toll in ((9, _NEAR_NODE), (4, _THROUGH_NODE)):
            for number in range(len(nodes)):
                cells = self._covered(number, margin)
                self.owner[cells], self.toll[cells] = number, toll

    def curves(self, link: Link) -> Array:
        """The four points of each candidate."""
        one, other = self.nodes[link.source].centre, self.nodes[link.target].centre
        along = (other - one) / abs(other - one)
        start, end = self._exit(link.source, np.array([other])), self._exit(link.target, np.array([one]))
        first, second, is_flat = _CANDIDATES.T
        reach = np.abs(end - start) / 3
        reach = np.where(is_flat, np.minimum(reach / 4, 15), reach)
        controls = start + along * (reach + 1j * first), end + along * (1j * second - reach)
        return np.array([self._exit(link.source, controls[0]), *controls, self._exit(link.target, controls[1])])

    def costs(self, link: Link, curves: Array) -> Array:
        points = self._samples(curves)
        cells = self._cells(points)
        owners = self.owner[cells]
        tolls = self.toll[cells] * (owners != link.source) * (owners != link.target)
        first, second, is_flat = _CANDIDATES.T
        costs = ((tolls + self.inked[cells])[:, 1:] * np.abs(np.diff(points))).sum(axis=1)
        offset = curves[3, 0] - curves[0, 0]
        if not tolls[0].any() and abs(offset.real * offset.imag) < 1e-6:
            costs[0] = 0  # Along a row or a column, it is the other edges that give way.
        costs += 0.3 * (np.abs(first) + np.abs(second) + np.abs(first - second))
        costs += _BENT * (first != 0) + _BENT * (second != 0)
        for tip in self._tips(link, curves):
            costs += _HEAD_OVER_EDGE * self.inked[self._cells(tip)].sum(axis=1)
        if link.is_bidirected:
            least = min(12 + abs(offset) / 8, 44)
            costs += 1e6 * ((first * second <= 0) | (np.abs(first + second) < 2 * least))
        return np.asarray(costs + 6 * is_flat)

    def ink(self, link: Link, sign: int) -> None:
        around = _AROUND * self.cell
        curves = np.array(link.curve)[:, None]
        self.inked[self._cells(self._samples(curves).T + around)] += sign * _OVER_EDGE
        for tip in self._tips(link, curves):
            self.inked[self._cells(tip.T + around)] += sign * _OVER_HEAD

    def _tips(self, link: Link, curves: Array) -> list[Array]:
        """Points along each arrowhead."""
        ends = (curves[:, :, None][[tip, control]] for tip, control in ((3, 2), (0, 1))[: 1 + link.is_bidirected])
        return [tip + np.exp(1j * np.angle(control - tip)) * np.array([2, 5, 8]) for tip, control in ends]

    def _samples(self, curves: Array) -> Array:
        count = min(int(1.3 * abs(curves[3, 0] - curves[0, 0]) / self.cell) + 12, _MAX_SAMPLES)
        return np.asarray(np.einsum("pc,ps->cs", curves, _weights(count)))

    def _exit(self, number: int, towards: Array) -> Array:
        """Where lines from the centre of a node cross its outline."""
        offsets = towards - self.nodes[number].centre
        return np.asarray(self.nodes[number].centre + offsets / self._gauge(number, offsets))

    def _gauge(self, number: int, offsets: Array) -> Array:
        """1 on the outline of a node, less inside it and more outside."""
        return np.asarray(np.maximum((offsets[..., None] * self.sides[number]).real.max(axis=-1), 1e-9))

    def _covered(self, number: int, margin: float) -> Array:
        node = self.nodes[number]
        reaches = (node.size.real / 2 + margin, node.size.imag / 2 + margin)
        xs, ys = (np.linspace(-reach, reach, int(3 * reach / self.cell) + 2) for reach in reaches)
        shrunk = xs[:, None] * (1 - margin / reaches[0]) + 1j * ys * (1 - margin / reaches[1])
        return self._cells(node.centre + (xs[:, None] + 1j * ys)[self._gauge(number, shrunk) <= 1.001])

    def _cells(self, points: Array) -> Array:
        scaled = (points - self.origin) * (1 / self.cell)
        cells = scaled.real.astype(int) * self.shape[1] + scaled.imag.astype(int)
        return np.asarray(np.minimum(np.abs(cells), self.owner.size - 1))


@cache
def _weights(count: int) -> Array:
    """How much each of a curve's four points counts, at this many places along it."""
    return np.asarray(bezier(np.eye(4, dtype=complex)[:, :, None], np.linspace(0, 1, count)))
