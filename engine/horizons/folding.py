"""A quick proof for every horizon.

Fold the plain past into one vertex a variable, and the plain future likewise. Each open walk of any longer
unrolling folds to an open walk here, so finding none proves the claim. Finding one proves nothing, since folding
forgets lags: chains of periods 5 and 10 may never meet.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from ..walks.graph import Arrow, Graph
from ..walks.search import Budget, Question, shortest_walk
from .claim import POSING, Claim


class Folded:
    """A graph in which the first step of each zone stands for all its steps."""

    def __init__(self, graph: Graph, width: int, zones: Iterable[range]) -> None:
        self.graph = graph
        self.width = width
        self.zones = {step: zone for zone in zones for step in zone}

    def __contains__(self, vertex: int) -> bool:
        return vertex in self.graph and self.fold(vertex) == vertex

    def fold(self, vertex: int) -> int:
        zone = self.zones.get(vertex // self.width)
        return zone.start * self.width + vertex % self.width if zone else vertex

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        width, zones = self.width, self.zones
        if zone := zones.get(vertex // width):
            copies = range(vertex, zone.stop * width, width)
            return list({self.fold(other) for copy in copies for other in self.graph.neighbours(copy, arrow)})
        return [
            self.fold(other) if other // width in zones else other for other in self.graph.neighbours(vertex, arrow)
        ]


def folds_clear(claim: Claim, budget: Budget, only_long: bool = False) -> bool:
    """Whether folding proves the claim for every horizon or, with `only_long`, for those from twice the margin on."""
    for question in folded_questions(claim, only_long):
        budget.spend(4 * POSING + len(question.given))  # Each has a horizon of its own to unroll.
        if shortest_walk(question, budget):
            return False
    return True


def folded_questions(claim: Claim, only_long: bool = False) -> Iterator[Question]:
    """One question for each distance from the start and from the end. The margin stands for any larger one."""
    margin = claim.extent.margin
    befores = [margin] if claim.slides else range(margin if claim.stepwise else 1, 0, -1)
    afters = [margin] if claim.lasts else range(margin, -claim.overhang - 1, -1)
    for t in befores:
        for after in afters:
            horizon = t + after
            if horizon < 1 or (only_long and margin not in (t, after)):
                continue
            zones = [claim.plain_past(horizon, t)] * (t == margin) + [claim.plain_future(horizon, t)] * (
                after == margin
            )
            question = claim.ask(horizon, t)
            graph = Folded(question.graph, claim.template.width, zones)
            yield replace(question, graph=graph, sources=set(map(graph.fold, question.sources)))
