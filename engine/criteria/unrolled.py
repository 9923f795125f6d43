"""Finite graphs for people to look at: the unrolled model, a d-SWIG, a latent projection."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Final, Literal

from ..errors import Error
from ..horizons.decide import WORK
from ..model.expressions import terms_in
from ..model.reward import Payments, Reward
from ..model.template import Template
from ..model.terms import Vertex
from ..model.timeline import Timeline
from ..walks.graph import FLIPPED, Arrow, Graph
from ..walks.projection import projected_edges
from ..walks.search import Budget, Exhausted
from ..walks.semirings import Semiring
from .matrices import WalkMatrix, walk_matrix
from .swig import Under

if TYPE_CHECKING:
    import networkx as nx

MAX_EDGES: Final = 2_000_000

Role = Literal["action", "reward", "latent", "observed"]


class Unrolled:
    """A mixed graph at one horizon. Vertices are labelled as in results: `"A[1]"`, `"Sex"`."""

    def __init__(self, timeline: Timeline, numbers: Iterable[int], edges: Iterable[tuple[int, Arrow, int]]) -> None:
        template = timeline.template
        self.timeline = timeline
        self.horizon = timeline.horizon
        self.positions: dict[str, tuple[float, float]] = {}
        """Where an imported drawing put vertices, with y running downwards."""
        self.now: int | None = None
        """In a view of the steps around `t`, the step that `t` stands for."""
        self.points: dict[int, Vertex] = {number: template.vertex(number) for number in sorted(numbers)}
        self.roles: dict[str, Role] = {}
        is_reward = _rewards(timeline)
        for number, vertex in self.points.items():
            variable = template.numbers[vertex.name]
            role: Role = "action" if variable in template.actions else "reward" if is_reward(number) else "observed"
            self.roles[str(vertex)] = role if timeline.is_observed(number) else "latent"
        if len(self.roles) < len(self.points):
            twice = next(v.name for v in self.points.values() if v.name in self.roles and "[" in v.name)
            raise Error(f'the variable "{twice}" reads the same as a step of another variable', help="rename it")
        self._edges: list[tuple[int, Arrow, int]] = []
        for edge in edges:
            if edge[2] in self.points:
                self._edges.append(edge)
            if len(self._edges) > MAX_EDGES:
                raise Error(f"this graph has more than {MAX_EDGES:,} edges", help="choose a shorter horizon")

    @classmethod
    def whole(cls, timeline: Timeline) -> "Unrolled":
        vertices = timeline.vertices()
        return cls(timeline, vertices, _edges(timeline, vertices))

    @classmethod
    def swig(cls, timeline: Timeline, under: Under) -> "Unrolled":
        under.require_decision(timeline.horizon)
        swig = under.swig(timeline, marked="set")
        vertices = sorted({half for vertex in swig.timeline.vertices() for half in (vertex, swig.acted(vertex))})
        return cls(swig.timeline, vertices, _edges(swig, vertices))

    @classmethod
    def projection(cls, timeline: Timeline) -> "Unrolled":
        observed = set(filter(timeline.is_observed, timeline.with_few_edges(timeline.vertices(), MAX_EDGES)))
        try:
            return cls(timeline, observed, projected_edges(timeline, observed, Budget(WORK)))
        except Exhausted:
            message = f"this projection needs more than the limit of {WORK:,} search steps"
            raise Error(message, help="choose a shorter horizon") from None

    def placed(self, positions: dict[str, tuple[float, float]]) -> "Unrolled":
        placed = copy(self)
        placed.positions = {label: at for label, at in positions.items() if label in self.roles}
        return placed

    def only(self, keep: Callable[[Vertex], bool]) -> "Unrolled":
        """Some of the vertices, with the edges among them."""
        kept = {number for number, vertex in self.points.items() if keep(vertex)}
        part = copy(self)
        part.points = {number: vertex for number, vertex in self.points.items() if number in kept}
        part.roles = {str(vertex): self.roles[str(vertex)] for vertex in part.points.values()}
        part._edges = [edge for edge in self._edges if edge[0] in kept and edge[2] in kept]
        vars(part).pop("edges", None)
        return part

    @property
    def vertices(self) -> tuple[str, ...]:
        return tuple(self.roles)

    @cached_property
    def edges(self) -> tuple[tuple[str, Arrow, str], ...]:
        """Each edge once, as `(source, "->", target)` or `(one, "<->", other)`."""
        return tuple((str(self.points[u]), arrow, str(self.points[v])) for u, arrow, v in self._edges)

    def edges_of(self, path: Sequence[str]) -> set[tuple[str, Arrow, str]]:
        """The edges of this graph that lie on a path, which is written as vertices and arrows in turn."""
        links = set(zip(path[::2], path[1::2], path[2::2], strict=False))
        return {(u, arrow, v) for u, arrow, v in self.edges if {(u, arrow, v), (v, FLIPPED[arrow], u)} & links}

    def to_networkx(self) -> "nx.MultiDiGraph[str]":
        """Edges are keyed by their arrow. A bidirected edge is there in both directions."""
        import networkx as nx

        graph: nx.MultiDiGraph[str] = nx.MultiDiGraph(horizon=self.horizon)
        for vertex in self.points.values():
            graph.add_node(str(vertex), variable=vertex.name, step=vertex.step, role=self.roles[str(vertex)])
        for label, (x, y) in self.positions.items():
            graph.nodes[label]["pos"] = x, -y
        for source, arrow, target in self.edges:
            graph.add_edge(source, target, key=arrow, arrow=arrow)
            if arrow == "<->":
                graph.add_edge(target, source, key=arrow, arrow=arrow)
        return graph

    def matrix(self, kind: str, given: Iterable[str] = (), semiring: "str | Semiring[Any]" = "boolean") -> WalkMatrix:
        """The matrix of the walks of one kind that are open given some vertices and never return to their start."""
        return walk_matrix(self.vertices, self.edges, kind, given, semiring)


def _edges(graph: Graph, vertices: Iterable[int]) -> Iterable[tuple[int, Arrow, int]]:
    for vertex in vertices:
        yield from ((vertex, "->", child) for child in sorted(set(graph.neighbours(vertex, "->"))))
        yield from ((vertex, "<->", other) for other in sorted(set(graph.neighbours(vertex, "<->"))) if other > vertex)


def _rewards(timeline: Timeline) -> Callable[[int], bool]:
    """Whether the declared reward reads a vertex."""
    template, expression = timeline.template, timeline.template.model.reward
    if expression is None:
        return lambda _: False
    try:
        payments = Payments(timeline, Reward(template, expression))
    except Error:
        # A model that is not ready for checks, such as one with an outcome and no action, can still be shown.
        terms = [term for term in terms_in(expression) if term.name in template.numbers]
        moving = {template.numbers[term.name] for term in terms if term.moves}
        fixed = {vertex for term in terms if not term.moves for vertex in timeline.select(term)}
        return lambda vertex: vertex in fixed or template.variable_of(vertex) in moving
    return lambda vertex: payments.is_read(vertex, 1, timeline.horizon)


def horizon_to_show(template: Template, at_least: int = 1) -> int:
    """The model's horizon or, if it has none, a short one at which each edge has a copy."""
    return template.horizon or short_horizon(template, at_least)


def short_horizon(template: Template, at_least: int = 1) -> int:
    """A horizon at which each edge has a copy, and which is no longer than the model's."""
    enough = max(3, at_least, template.extent.head, template.extent.lag + 1)
    return min(enough, template.horizon or enough)
