"""Every vertex that an open walk reaches from one source, by one search in SciPy."""

from collections.abc import Collection, Sequence
from dataclasses import replace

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
        """The sources, and all that they are connected to. No walk goes on from one of the `ends`."""
        starts, dead_ends, is_given = np.zeros(self._shape, bool), np.zeros(self._shape, bool), self.mask(given)
        starts[START, 0] = self.mask(sources)
        dead_ends[:] = is_given, ~is_given
        if ends is not None:
            dead_ends |= ends & ~starts
        found = self._product.reached(starts.ravel(), dead_ends.ravel())
        return np.asarray(found.reshape(self._shape).any(axis=(0, 1)))


class Folds:
    """Folding's proof of a separation at every step and horizon, for all the variables of one step at once."""

    def __init__(self) -> None:
        self._compiled: dict[object, Connections] = {}

    def separated(self, sides: Sides) -> Array:
        """By variable, whether it is proved separated from the left end, when put in the place of the right end."""
        (source,), (target,), given = sides.written
        width = sides.template.width

        def ask(horizon: int, t: int) -> Question:
            timeline, t = sides.timeline(horizon), t + sides.shift
            conditioned = {vertex for term in given for vertex in timeline.select(term, t)}
            rows = {vertex // width for vertex in timeline.select(target, t)}
            sources = set(timeline.select(source, t)) - conditioned
            return Question(timeline, CONNECTING, sources, lambda vertex: vertex // width in rows, conditioned)

        is_separated = np.ones(width, bool)
        for question in folded_questions(replace(sides.claim(CONNECTING), ask=ask)):
            connections = self._of(question.graph)
            rows, variables = np.divmod(
                connections.vertices[connections.reached(question.sources, question.given)], width
            )
            wanted = [row for row in np.unique(rows).tolist() if question.is_target(row * width)]
            is_separated[variables[np.isin(rows, wanted)]] = False
        return is_separated

    def _of(self, folded: Graph) -> Connections:
        assert isinstance(folded, Folded)
        timeline = folded.graph
        assert isinstance(timeline, Timeline)
        key = timeline.horizon, timeline.first, *folded.zones.values()
        if key not in self._compiled:
            self._compiled[key] = Connections(folded, [v for v in timeline.vertices(timeline.first) if v in folded])
        return self._compiled[key]
