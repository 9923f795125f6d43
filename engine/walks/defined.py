"""D-separation (Geiger, Verma and Pearl 1990): a vertex that the given ones fix counts as given.

A defined vertex has no noise of its own, so no walk has its top there. The walk must climb on to an ordinary vertex,
and may then come back down, which it can do exactly if the vertex is not fixed. That rule is local, so whatever holds
of walks at every horizon holds of these too.
"""

from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, fields, replace

from .graph import Arrow, reachable
from .kinds import BACKDOOR, CONFOUNDING, CONNECTING, HEAD, STATES, TAIL
from .search import Question


@dataclass(frozen=True)
class DefinedQuestion(Question):
    defined: Container[int] = frozenset()
    """The vertices that are functions of their parents."""

    def accepts(self, node: int) -> bool:
        return super().accepts(node) and not (node % STATES == TAIL and node // STATES in self.defined)

    def successors(self, node: int, colliders: Container[int] = ()) -> Iterator[tuple[int, Arrow]]:
        moves = super().successors(node, colliders)
        must_climb = node % STATES != HEAD and node // STATES in self.defined
        return (move for move in moves if move[1] != "->") if must_climb else moves


def with_definitions(question: Question, defined: Container[int] | None) -> Question:
    """Only a question about dependence changes."""
    if not defined or not _is_about_dependence(question):
        return question
    parts = {part.name: getattr(question, part.name) for part in fields(Question)}
    return DefinedQuestion(**parts, defined=defined)


def never_revisited(sources: set[int], defined: Container[int] | None) -> set[int]:
    """A connecting walk could as well start at the last source on it. From a defined one, it must climb and return."""
    return {vertex for vertex in sources if vertex not in defined} if defined else sources


def without_fixed(question: Question, targets: Collection[int], defined: Container[int] | None) -> Question:
    """For paths, which cannot climb and come back: the question with its fixed vertices taken out of the graph."""
    if not defined:
        return question

    def parents(vertex: int) -> Collection[int]:
        return question.graph.neighbours(vertex, "<-")

    def is_fixed(vertex: int) -> bool:
        causes = reachable([vertex], lambda own: (parent for parent in parents(own) if parent not in question.given))
        return vertex not in question.given and all(cause in defined for cause in causes)

    ends = [*question.sources, *targets, *question.given] if _is_about_dependence(question) else []
    fixed = set(filter(is_fixed, reachable(ends, parents)))
    return replace(question, sources=set(question.sources) - fixed, avoid=fixed.union(question.sources))


def _is_about_dependence(question: Question) -> bool:
    return question.kind in (CONNECTING, BACKDOOR, CONFOUNDING)
