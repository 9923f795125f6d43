"""Asks one question of a graph with each of many edges added, without starting again for each.

A walk that an edge opens begins as a walk of the graph as drawn. So that search is done once, and for each edge it is
taken up again where the edge's copies touch it. Most edges touch it nowhere.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from ...criteria.swig import Swig
from ...horizons.folding import Folded
from ...model.terms import Term
from ...model.timeline import Timeline
from ...walks.graph import FLIPPED, Arrow, Graph
from ...walks.kinds import STATES
from ...walks.search import Question, reached_nodes, shortest_walk
from ...walks.walk import Walk
from .edges import MissingEdge


class Amended:
    """A timeline, or a split or folded view of one, with room for one more edge."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.timeline = graph, timeline_of(graph)
        self._own = cache(graph.neighbours)
        self._ends: Callable[[Term, bool], list[int | None]] = cache(self._at_each_step)
        self._added: dict[tuple[int, Arrow], list[int]] = {}

    def __contains__(self, vertex: int) -> bool:
        return vertex in self.graph

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        added = self._added.get((vertex, arrow))
        return [*self._own(vertex, arrow), *added] if added else self._own(vertex, arrow)

    def amend(self, edge: MissingEdge | None) -> None:
        """Put this edge in place of the last."""
        added: dict[tuple[int, Arrow], list[int]] = defaultdict(list)
        self._added = added
        if edge:
            sources, targets = self._ends(edge.source, edge.arrow == "->"), self._ends(edge.target, False)
            for source, target in dict.fromkeys(zip(sources, targets, strict=True)):
                if source is not None and target is not None:
                    added[source, edge.arrow].append(target)
                    added[target, FLIPPED[edge.arrow]].append(source)

    def has_added(self, vertex: int, arrow: Arrow) -> bool:
        return (vertex, arrow) in self._added

    def _at_each_step(self, term: Term, is_cause: bool) -> list[int | None]:
        timeline, template = self.timeline, self.timeline.template
        steps = range(timeline.first, timeline.horizon + 2)
        if not term.moves:
            vertex = next((v for v in timeline.select(term) if v in timeline), None)
            return [None if vertex is None else _as_seen(self.graph, vertex, is_cause)] * len(steps)
        variable, (offset, _) = template.numbers[term.name], term.offsets()
        vertices = (template.at(variable, t + offset) for t in steps)
        return [_as_seen(self.graph, vertex, is_cause) if vertex in timeline else None for vertex in vertices]


class Probe:
    def __init__(self, question: Question, graph: Amended | None = None) -> None:
        """Probes of one graph may share its `Amended`."""
        self.graph = graph or Amended(question.graph)
        self.graph.amend(None)
        self.question = replace(question, graph=self.graph, is_target=cache(question.is_target))
        self._reached = set(reached_nodes(self.question))
        self.is_open = any(map(self.question.accepts, self._reached))
        """Whether a walk is open in the graph as drawn."""
        self._exits: dict[tuple[str, Arrow], list[int]] = defaultdict(list)
        for node in sorted(self._reached):
            vertex, state = divmod(node, STATES)
            for arrow, _ in question.kind.moves[state][vertex in question.given]:
                self._exits[self.graph.timeline.template.vertex(vertex).name, arrow].append(node)

    def target_opened_by(self, edge: MissingEdge) -> int | None:
        """A target that only a walk with this edge reaches."""
        ways = ((edge.source.name, edge.arrow), (edge.target.name, FLIPPED[edge.arrow]))
        if not any(way in self._exits for way in ways):
            return None
        graph, question = self.graph, self.question
        graph.amend(edge)
        queue = [node for way in ways for node in self._exits.get(way, ()) if graph.has_added(node // STATES, way[1])]
        new = set()
        for node in queue:
            for successor, _ in question.successors(node):
                if successor not in new and successor not in self._reached:
                    if question.accepts(successor):
                        return successor // STATES
                    new.add(successor)
                    queue.append(successor)
        return None

    def is_opened_by(self, edge: MissingEdge) -> bool:
        return self.is_open or self.target_opened_by(edge) is not None

    def shortest_walk(self, edge: MissingEdge) -> Walk[int] | None:
        self.graph.amend(edge)
        return shortest_walk(self.question)


def timeline_of(graph: Graph) -> Timeline:
    match graph:
        case Folded():
            return timeline_of(graph.graph)
        case Swig():
            return graph.timeline
    assert isinstance(graph, Timeline)
    return graph


def _as_seen(graph: Graph, vertex: int, is_cause: bool) -> int:
    """Where a vertex of the timeline lies in a view. Edges leave a split action from the half that the policy sets."""
    match graph:
        case Folded():
            return graph.fold(_as_seen(graph.graph, vertex, is_cause))
        case Swig() if is_cause:
            return graph.acted(vertex)
    return vertex
