"""The parts of a picture. A point is a complex number, in points, with y running downwards."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from math import floor
from typing import Any, Final, Literal, NamedTuple

from ....engine.criteria.unrolled import Role
from .labels import LINE_HEIGHT, Label

Shape = Literal["round", "box", "hexagon", "left half", "right half"]
Path = list[tuple[complex, ...]]
"""Where it starts, and then pieces: the end of a line, or the two controls and the end of a cubic curve."""

INK: Final = "#222222"
GREY: Final = "#707070"
WITNESS: Final = "#d1410c"
POLICY: Final = "#1b64b0"
STATE: Final = "#a9cdee"
FILLS: Final[dict[Role, str]] = {"action": "#fdeccb", "reward": "#e1f1dc", "latent": "#ffffff", "observed": "#ffffff"}
SHAPES: Final[dict[Role, Shape]] = {"action": "box", "reward": "hexagon", "latent": "round", "observed": "round"}

THIN: Final = 0.8
THICK: Final = 2.0
DASHES: Final = (3.5, 2.5)

PAGE: Final = 450 + 640j
"""The room for a figure on a page of A4 or letter paper."""
MIN_SCALE: Final = 0.5
"""Names shrink no further than this to fit a page."""

_CIRCLE: Final = 0.5523
"""How far along its tangents a cubic curve needs its controls to pass for a quarter circle."""
_POINT: Final = 0.29
"""The length of a hexagon's pointed end, as a share of its height."""


class Stroke(NamedTuple):
    path: Path
    colour: str
    width: float
    is_dashed: bool = False
    fill: str | None = None
    """A path with a fill is closed."""


class Caption(NamedTuple):
    text: str
    start: complex
    """The left end of its baseline."""


@dataclass
class Node:
    title: str
    label: Label
    role: Role
    shape: Shape
    size: complex
    centre: complex = 0j
    in_state: bool = False
    on_witness: bool = False

    @property
    def is_set_by_policy(self) -> bool:
        return self.shape == "right half"

    def stroke(self) -> Stroke:
        is_latent = self.role == "latent"
        colour = WITNESS if self.on_witness else GREY if is_latent else POLICY if self.is_set_by_policy else INK
        fill = STATE if self.in_state else FILLS[self.role]
        return Stroke(self.outline(), colour, THICK if self.on_witness else THIN, is_latent, fill)

    def outline(self) -> Path:
        x, y = self.size.real / 2, self.size.imag / 2
        if self.shape == "hexagon":
            inner = x - 2 * y * _POINT
            corners = [-x, complex(-inner, -y), complex(inner, -y), x, complex(inner, y), complex(-inner, y)]
            return [(self.centre + corner,) for corner in corners]
        left = min(x, y) if self.shape in ("round", "left half") else 2
        right = min(x, y) if self.shape in ("round", "right half") else 2
        path: Path = []
        heading = -1j
        for corner, radius in ((-x - y * 1j, left), (x - y * 1j, right), (x + y * 1j, right), (-x + y * 1j, left)):
            before, after = heading * radius, heading * 1j * radius
            start, end = self.centre + corner - before, self.centre + corner + after
            path += [(start,), (start + _CIRCLE * before, end - _CIRCLE * after, end)]
            heading *= 1j
        return path

    def sides(self) -> list[complex]:
        """The outline as half-planes: a point `centre + p` lies inside if `dot(p, side) <= 1` for each side."""
        points: list[complex] = []
        for piece in self.outline():
            curve = (*points[-1:], *piece)
            points += [bezier(curve, n / 4) for n in range(1, 5)] if piece[1:] else piece
        normals = ((a - self.centre, (b - a) * 1j) for a, b in pairwise([*points, points[0]]) if abs(b - a) > 1e-6)
        return [normal / (point * normal.conjugate()).real for point, normal in normals]


def size_for(label: Label, shape: Shape) -> complex:
    height = 16 + LINE_HEIGHT * max(1, len(label.lines))
    margin = 12 if shape == "box" else 0.45 * height + 3 * (shape != "round")
    return complex(max(height * (1.155 if shape == "hexagon" else 1), label.width + margin), height)


@dataclass
class Link:
    """An edge between two nodes, known by their positions in the picture's list."""

    source: int
    target: int
    is_bidirected: bool
    on_witness: bool = False
    is_read_by_policy: bool = False
    is_threat: bool = False
    curve: tuple[complex, complex, complex, complex] = (0j, 0j, 0j, 0j)
    """A cubic curve, from outline to outline."""

    @property
    def is_straight(self) -> bool:
        start, first, second, end = self.curve
        return all(abs(((control - start) / (end - start)).imag) < 1e-6 for control in (first, second))

    def shaft(self) -> tuple[complex, complex, complex, complex]:
        """The curve, less the room for its arrowheads."""
        start, first, second, end = self.curve
        back = self._head(end, second)
        forth = self._head(start, first) * self.is_bidirected
        return start + 0.7 * forth, first + 0.4 * forth, second + 0.4 * back, end + 0.7 * back

    def strokes(self) -> list[Stroke]:
        start, first, second, end = self.curve
        colour = WITNESS if self.on_witness or self.is_threat else POLICY if self.is_read_by_policy else INK
        width = THICK if self.on_witness else THIN
        shaft = self.shaft()
        strokes = [Stroke([shaft[:1], shaft[3:] if self.is_straight else shaft[1:]], colour, width, self.is_bidirected)]
        for tip, control in ((end, second), (start, first))[: 1 + self.is_bidirected]:
            corners = (tip + self._head(tip, control) * turn for turn in (0.1, 1.1 + 0.36j, 0.85, 1.1 - 0.36j))
            strokes.append(Stroke([(corner,) for corner in corners], colour, 0, fill=colour))
        return strokes

    def _head(self, tip: complex, control: complex) -> complex:
        """From the tip of an arrowhead to its base."""
        return (control - tip) / (abs(control - tip) or 1) * (9.5 if self.on_witness else 7)


@dataclass
class Picture:
    """It lies between 0 and `size`."""

    size: complex
    nodes: list[Node]
    links: list[Link]
    keys: list[Node]
    """The samples in the legend."""
    captions: list[Caption]

    @property
    def scale(self) -> float:
        """How far it shrinks to fit a page: upright if it can, and else on its side."""
        fits = page_fit(self.size), page_fit(complex(self.size.imag, self.size.real))
        return next((floor(100 * fit) / 100 for fit in fits if fit >= MIN_SCALE), MIN_SCALE)

    @property
    def words(self) -> str:
        labels = (node.label for node in self.nodes)
        names = (text for label in labels for text in (*label.lines, label.subscript, label.superscript))
        return "".join([*names, *(caption.text for caption in self.captions)])


def page_fit(size: complex) -> float:
    return min(1, PAGE.real / max(size.real, 1), PAGE.imag / max(size.imag, 1))


def bezier(curve: Iterable[Any], t: Any) -> Any:
    """The point at `t` of a cubic curve. Its four points, and `t`, may be arrays."""
    (start, first, second, end), s = curve, 1 - t
    return s**3 * start + 3 * s * s * t * first + 3 * s * t * t * second + t**3 * end
