"""Every vertex that an open walk reaches from one source, by one search in SciPy."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..criteria.separation import Sides
from ..horizons.folding import Folded, folded_questions
from ..model.timeline import Timeline
from ..search.moral import Digraph
from ..walks.graph import ARROWS, Graph
from ..walks.kinds import CONNECTING, START, STATES
from ..walks.search import Question


class Connections:
    """The product of a graph and the automaton of m-connecting walks. Masks are indexed like `vertices`.

    Each node comes twice, outside the conditioned set and inside it. A search makes the wrong one a dead end.
    """

    def __init__(self, graph: Graph, vertices: Sequence[int]) -> None:
        self.vertices = np.array(vertices, dtype=np.int64)
        self._places = places = {vertex: place for place, vertex in enumerate(vertices)}
        self._shape = (STATES, 2, len(vertices))
        nodes, edges = np.arange(np.prod(self._shape)).reshape(self._shape), []
        for arrow in ARROWS:
            pairs = [(places[v], places[other]) for v in vertices for other in graph.neighbours(v, arrow)]
            tails, heads = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
            for state, inside in np.ndindex(STATES, 2):
                if (following := dict(CONNECTING.moves[state][inside]).get(arrow)) is not None:
                    edges += ([nodes[state, inside, tails], copies[heads]] for copies in nodes[following])
        self._product = Digraph(nodes.size, np.hstack(edges))

    def mask(self, vertices: Collection[int]) -> Array:
        mask = np.zeros(len(self.vertices), bool)
        mask[[self._places[vertex] for vertex in vertices if vertex in self._places]] = True
        return mask

    def reached(self, sources: Collection[int], given: Collection[int], ends: Array | None = None) -> Array:
        """All that the sources are connected to. No walk goes on from one of the `ends`."""
        starts, dead_ends, is_given = np.zeros(self._shape, bool), np.zeros(self._shape, bool), self.mask(given)
        starts[START, 0] = self.mask(sources)
        dead_ends[:] = is_given, ~is_given
        if ends is not None:
            dead_ends |= ends & ~starts
        found = self._product.reached(starts.ravel(), dead_ends.ravel())
        return np.asarray(found.reshape(self._shape)[list(CONNECTING.ends)].any(axis=(0, 1)))


class Sweeps:
    """Asks of all the variables of one step at once whether they are separated from a vertex.

    In the `Sides`, the left end is that vertex and the right end is any one of those variables. Answers are by variable.
    """

    def __init__(self) -> None:
        self._compiled: dict[object, Connections] = {}

    def refuted(self, sides: Sides) -> Array:
        """Those with an open walk at one late step."""
        claim, horizon = sides.claim(CONNECTING), sides.template.horizon or 1
        shorter = min(horizon, 2 * sides.template.extent.margin)
        if shorter < horizon and not claim.lasts:
            return np.zeros(sides.template.width, bool)
        return self._reached(_question(sides, shorter, shorter))

    def proved(self, sides: Sides) -> Array:
        """Those that folding shows to have no open walk at any step."""
        claim = replace(sides.claim(CONNECTING), ask=partial(_question, sides))
        if not claim.slides and not claim.lasts:  # That takes too many folded graphs to compile.
            return np.zeros(sides.template.width, bool)
        return ~np.any([self._reached(question) for question in folded_questions(claim)], axis=0)

    def _reached(self, question: Question) -> Array:
        graph = question.graph
        timeline, zones = (graph.graph, graph.zones) if isinstance(graph, Folded) else (graph, {})
        assert isinstance(timeline, Timeline)
        key = timeline.horizon, timeline.first, *zones.values()
        if key not in self._compiled:
            self._compiled[key] = Connections(graph, [v for v in timeline.vertices(timeline.first) if v in graph])
        connections, width = self._compiled[key], timeline.width
        # Where an end is also the source or a condition, it gives way.
        reached = connections.reached(question.sources, question.given) & ~connections.mask([*question.sources, *question.given])
        rows, variables = np.divmod(connections.vertices[reached], width)
        wanted = [row for row in np.unique(rows).tolist() if question.is_target(row * width)]
        return np.bincount(variables[np.isin(rows, wanted)], minlength=width) > 0


def _question(sides: Sides, horizon: int, t: int) -> Question:
    """Its targets are all the vertices at the step of the right end."""
    timeline = sides.timeline(horizon)
    sources, targets, given = ({v for term in side for v in timeline.select(term, t + sides.shift)} for side in sides.written)
    rows = {vertex // timeline.width for vertex in targets}
    return Question(timeline, CONNECTING, sources - given, lambda vertex: vertex // timeline.width in rows, given)
