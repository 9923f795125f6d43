"""Dynamic single-world intervention graphs (d-SWIGs), of the paper's section 2.3."""

from collections.abc import Sequence

from ..model.terms import Half
from ..walks.graph import Arrow
from .splits import Split


class Swig:
    """The graph under a policy, in which each action that it sets is split.

    The natural half keeps the incoming and bidirected edges. The set half takes over the outgoing edges, and has as
    parents what the policy reads. The half that is `marked` is written `natural(A[1])` or `A[1](g)`, and the
    other keeps the action's number and name.
    """

    def __init__(self, split: Split, marked: Half = "natural") -> None:
        self.split = split
        self.marked = marked
        self.timeline = split.timeline
        self.template = self.timeline.template

    def __contains__(self, vertex: int) -> bool:
        whole = self.template.whole(vertex)
        return whole in self.timeline and vertex in (self.natural(whole), self.acted(whole))

    def is_split(self, vertex: int) -> bool:
        return self.timeline.is_action(vertex) and self.split.sets(vertex)

    def acted(self, vertex: int) -> int:
        """The half whose value the rest of the process sees. A vertex that is not split is both its halves."""
        return self.template.half(vertex, "set") if self.marked == "set" and self.is_split(vertex) else vertex

    def natural(self, vertex: int) -> int:
        is_marked = self.marked == "natural" and self.is_split(vertex)
        return self.template.half(vertex, "natural") if is_marked else vertex

    def named(self, vertex: int) -> int:
        """The vertex here that a policy or a query means by `A[1]`, or by `natural(A[1])`."""
        whole = self.template.whole(vertex)
        return self.acted(whole) if vertex == whole else self.natural(whole)

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        whole = self.template.whole(vertex)
        if arrow == "->":
            return self._children(vertex, whole)
        if vertex != self.natural(whole):
            return list(map(self.named, self.split.reads(whole))) if arrow == "<-" else ()
        return list(map(self.acted if arrow == "<-" else self.natural, self.timeline.neighbours(whole, arrow)))

    def _children(self, vertex: int, whole: int) -> list[int]:
        children: list[int] = []
        if vertex == self.acted(whole):
            children += map(self.natural, self.timeline.neighbours(whole, "->"))
            children += map(self.acted, self.split.readers(whole))
        if vertex == self.natural(whole) and self.template.variable_of(whole) in self.template.actions:
            children += map(self.acted, self.split.readers(self.template.half(whole, "natural")))
        return children
