"""Finite graphs for people to look at: the unrolled model, a d-SWIG, a latent projection."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Literal

from ..errors import Error, closest
from ..horizons.decide import WORK
from ..model.template import Template
from ..model.terms import Vertex
from ..model.timeline import Timeline
from ..walks import kinds, semirings
from ..walks.graph import FLIPPED, Arrow, Graph
from ..walks.projection import projected_edges
from ..walks.search import Budget, Exhausted, Question
from ..walks.semirings import Semiring
from .swig import Swig

if TYPE_CHECKING:
    import networkx as nx

MAX_MATRIX_VERTICES: Final = 2_000
MAX_EDGES: Final = 2_000_000

Role = Literal["action", "latent", "observed"]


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


class Unrolled:
    """A mixed graph at one horizon. Vertices are labelled as in results: `"A[1]"`, `"Sex"`."""

    def __init__(self, timeline: Timeline, numbers: Iterable[int], edges: Iterable[tuple[int, Arrow, int]]) -> None:
        template = timeline.template
        self.horizon = timeline.horizon
        self.points: dict[int, Vertex] = {number: template.vertex(number) for number in sorted(numbers)}
        self.roles: dict[str, Role] = {}
        for number, vertex in self.points.items():
            variable = template.numbers[vertex.name]
            role: Role = "action" if variable in template.actions else "observed"
            self.roles[str(vertex)] = role if timeline.is_observed(number) else "latent"
        if len(self.roles) < len(self.points):
            twice = next(v.name for v in self.points.values() if v.name in self.roles and "[" in v.name)
            raise Error(f'the variable "{twice}" reads the same as a step of another variable', help="rename it")
        self._edges: list[tuple[int, Arrow, int]] = []
        for edge in edges:
            self._edges.append(edge)
            if len(self._edges) > MAX_EDGES:
                raise Error(f"this graph has more than {MAX_EDGES:,} edges", help="choose a shorter horizon")

    @classmethod
    def whole(cls, timeline: Timeline) -> "Unrolled":
        vertices = timeline.vertices()
        return cls(timeline, vertices, _edges(timeline, vertices))

    @classmethod
    def swig(cls, swig: Swig) -> "Unrolled":
        vertices = sorted({half for vertex in swig.timeline.vertices() for half in (vertex, swig.acted(vertex))})
        return cls(swig.timeline, vertices, _edges(swig, vertices))

    @classmethod
    def projection(cls, timeline: Timeline) -> "Unrolled":
        observed = set(filter(timeline.is_observed, timeline.vertices()))
        try:
            return cls(timeline, observed, projected_edges(timeline, observed, Budget(WORK)))
        except Exhausted:
            message = f"this projection needs more than the limit of {WORK:,} search steps"
            raise Error(message, help="choose a shorter horizon") from None

    @property
    def vertices(self) -> tuple[str, ...]:
        return tuple(self.roles)

    @cached_property
    def edges(self) -> tuple[tuple[str, Arrow, str], ...]:
        """Each edge once, as `(source, "->", target)` or `(one, "<->", other)`."""
        return tuple((str(self.points[u]), arrow, str(self.points[v])) for u, arrow, v in self._edges)

    def to_networkx(self) -> "nx.MultiDiGraph[str]":
        """Edges are keyed by their arrow. A bidirected edge is there in both directions."""
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(horizon=self.horizon)
        for vertex in self.points.values():
            graph.add_node(str(vertex), variable=vertex.name, step=vertex.step, role=self.roles[str(vertex)])
        for source, arrow, target in self.edges:
            graph.add_edge(source, target, key=arrow, arrow=arrow)
            if arrow == "<->":
                graph.add_edge(target, source, key=arrow, arrow=arrow)
        return graph

    def matrix(self, kind: str, given: Iterable[str] = (), semiring: "str | Semiring[Any]" = "boolean") -> WalkMatrix:
        """The matrix of the walks of one kind that are open given some vertices and never return to their start."""
        if len(self.points) > MAX_MATRIX_VERTICES:
            message = f"a walk matrix may have {MAX_MATRIX_VERTICES:,} rows, and this one has {len(self.points):,}"
            raise Error(message, help="choose a shorter horizon, or ask about one pair with `paths`")
        ring = semiring if isinstance(semiring, Semiring) else _choice("semiring", semiring, semirings.BY_NAME)
        labels = self.vertices
        conditioned = {_position(label, labels) for label in ([given] if isinstance(given, str) else given)}
        graph = _Listed({number: n for n, number in enumerate(self.points)}, self._edges)
        walks: kinds.Kind = _choice("kind of walk", kind, kinds.BY_NAME)
        entries = {}
        for source, label in enumerate(labels):
            question = Question(graph, walks, [source], lambda _: True, conditioned, avoid={source})
            for target, entry in semirings.row(question, ring, labels.__getitem__, Budget()).items():
                entries[label, labels[target]] = entry
        return WalkMatrix(labels, entries, ring.zero)


class _Listed:
    """A graph that stores its edges."""

    def __init__(self, positions: dict[int, int], edges: Iterable[tuple[int, Arrow, int]]) -> None:
        self.size = len(positions)
        self.adjacent: dict[tuple[int, Arrow], list[int]] = {}
        for source, arrow, target in edges:
            self.adjacent.setdefault((positions[source], arrow), []).append(positions[target])
            self.adjacent.setdefault((positions[target], FLIPPED[arrow]), []).append(positions[source])

    def __contains__(self, vertex: int) -> bool:
        return 0 <= vertex < self.size

    def neighbours(self, vertex: int, arrow: Arrow) -> list[int]:
        return self.adjacent.get((vertex, arrow), [])


def _edges(graph: Graph, vertices: Iterable[int]) -> Iterable[tuple[int, Arrow, int]]:
    for vertex in vertices:
        yield from ((vertex, "->", child) for child in sorted(set(graph.neighbours(vertex, "->"))))
        yield from ((vertex, "<->", other) for other in sorted(set(graph.neighbours(vertex, "<->"))) if other > vertex)


def _position(label: str, labels: tuple[str, ...]) -> int:
    if label not in labels:
        guess = closest(str(label), labels)
        raise Error(f"the graph has no vertex `{label}`", help=guess and f"did you mean `{guess}`?")
    return labels.index(label)


def _choice(what: str, name: str, known: dict[str, Any]) -> Any:
    if name not in known:
        raise Error(f"there is no {what} `{name}`", help=f"choose from {', '.join(known)}")
    return known[name]


def horizon_to_show(template: Template, at_least: int = 1) -> int:
    """The model's horizon or, if it has none, a short one at which each edge has a copy."""
    return template.horizon or max(3, at_least, template.extent.head, template.extent.lag + 1)
