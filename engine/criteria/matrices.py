"""The walk algebra's matrices, on a finite graph."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Final

from ..errors import Error, closest
from ..walks import kinds, semirings
from ..walks.graph import FLIPPED, Arrow
from ..walks.search import Budget, Question
from ..walks.semirings import Semiring

MAX_MATRIX_VERTICES: Final = 2_000

Edges = Iterable[tuple[str, Arrow, str]]


@dataclass(frozen=True)
class WalkMatrix:
    """`matrix["X[1]", "Y[3]"]` is the sum over the open walks from the one to the other."""

    vertices: tuple[str, ...]
    entries: dict[tuple[str, str], Any]
    """The entries that are not zero."""
    zero: Any

    def __getitem__(self, ends: tuple[str, str]) -> Any:
        if ends not in self.entries:
            for label in ends:
                _position(label, self.vertices)
        return self.entries.get(ends, self.zero)

    def tolist(self) -> list[list[Any]]:
        return [[self.entries.get((row, column), self.zero) for column in self.vertices] for row in self.vertices]


def walk_matrix(
    labels: tuple[str, ...], edges: Edges, kind: str, given: Iterable[str], semiring: "str | Semiring[Any]"
) -> WalkMatrix:
    if len(labels) > MAX_MATRIX_VERTICES:
        message = f"a walk matrix may have {MAX_MATRIX_VERTICES:,} rows, and this one has {len(labels):,}"
        raise Error(message, help="choose a shorter horizon, or ask about one pair with `paths`")
    ring = semiring if isinstance(semiring, Semiring) else _choice("semiring", semiring, semirings.BY_NAME)
    conditioned = {_position(label, labels) for label in ([given] if isinstance(given, str) else given)}
    graph = _Listed({label: n for n, label in enumerate(labels)}, edges)
    walks: kinds.Kind = _choice("kind of walk", kind, kinds.BY_NAME)
    entries = {}
    for source, label in enumerate(labels):
        question = Question(graph, walks, [source], lambda _: True, conditioned, avoid={source})
        for target, entry in semirings.row(question, ring, labels.__getitem__, Budget()).items():
            entries[label, labels[target]] = entry
    return WalkMatrix(labels, entries, ring.zero)


class _Listed:
    """A graph that stores its edges."""

    def __init__(self, positions: dict[str, int], edges: Edges) -> None:
        self.size = len(positions)
        self.adjacent: dict[tuple[int, Arrow], list[int]] = {}
        for source, arrow, target in edges:
            self.adjacent.setdefault((positions[source], arrow), []).append(positions[target])
            self.adjacent.setdefault((positions[target], FLIPPED[arrow]), []).append(positions[source])

    def __contains__(self, vertex: int) -> bool:
        return 0 <= vertex < self.size

    def neighbours(self, vertex: int, arrow: Arrow) -> list[int]:
        return self.adjacent.get((vertex, arrow), [])


def _position(label: str, labels: tuple[str, ...]) -> int:
    if label not in labels:
        guess = closest(str(label), labels)
        raise Error(f"the graph has no vertex `{label}`", help=guess and f"did you mean `{guess}`?")
    return labels.index(label)


def _choice(what: str, name: str, known: dict[str, Any]) -> Any:
    if name not in known:
        raise Error(f"there is no {what} `{name}`", help=f"choose from {', '.join(known)}")
    return known[name]
