"""Asks one question of a graph with each of many edges added, without starting again for each.

A walk that an edge opens begins as a walk of the graph as drawn. So that search is done once, and for each edge it is
taken up again where the edge's copies touch it. Most edges touch it nowhere.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from ...model.template import Template
from ...walks.graph import FLIPPED, Arrow
from ...walks.kinds import STATES
from ...walks.search import Question, reached_nodes, shortest_walk
from ...walks.walk import Walk
from .amending import Amendable
from .edges import MissingEdge


class Probe:
    def __init__(self, model: Amendable, question: Question) -> None:
        """The question's graph is one of the model's timelines, or a view of one."""
        self.model = model
        self.question = replace(question, is_target=cache(question.is_target))
        self._variable: Callable[[int], int] = cache(partial(_variable_of, model.template))
        self.is_open = False
        """Whether a walk is open in the graph as drawn."""
        self._reached: set[int] = set()
        for node in reached_nodes(self.question):
            if self.question.accepts(node):
                self.is_open = True
                break
            self._reached.add(node)
        self._exits: dict[tuple[int, Arrow], list[int]] = defaultdict(list)
        """The nodes reached at a variable, from which a walk could go on by an arrow."""
        for node in sorted(self._reached):
            vertex, state = divmod(node, STATES)
            for arrow, _ in question.kind.moves[state][vertex in question.given]:
                self._exits[self._variable(node), arrow].append(node)
        self._as_drawn: dict[int, list[int]] = {}

    def target_opened_by(self, edge: MissingEdge) -> int | None:
        """A target that only a walk with this edge reaches, if no walk is open without it."""
        source, target = ends = [self.model.template.numbers[end.name] for end in (edge.source, edge.target)]
        queue = [*self._exits.get((source, edge.arrow), ()), *self._exits.get((target, FLIPPED[edge.arrow]), ())]
        if not queue:
            return None
        new = set()
        with self.model.adding(edge):
            for node in queue:
                for successor in self._beyond(node, ends):
                    if successor not in new:
                        if self.question.accepts(successor):
                            return successor // STATES
                        new.add(successor)
                        queue.append(successor)
        return None

    def is_opened_by(self, edge: MissingEdge) -> bool:
        return self.is_open or self.target_opened_by(edge) is not None

    def shortest_walk(self, edge: MissingEdge) -> Walk[int] | None:
        with self.model.adding(edge):
            return shortest_walk(self.question)

    def _beyond(self, node: int, ends: list[int]) -> list[int]:
        """The successors that the first search did not reach. Away from its ends, they are the same for every edge."""
        is_end = self._variable(node) in ends
        if not is_end and node in self._as_drawn:
            return self._as_drawn[node]
        found = [successor for successor, _ in self.question.successors(node) if successor not in self._reached]
        if not is_end:
            self._as_drawn[node] = found
        return found


def _variable_of(template: Template, node: int) -> int:
    """Both halves of a split action give the action."""
    return template.variable_of(template.whole(node // STATES))
