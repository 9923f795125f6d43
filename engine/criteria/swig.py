"""Dynamic single-world intervention graphs (d-SWIGs), of the paper's section 2.3."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from ..model.terms import Half
from ..model.timeline import Timeline
from ..walks.graph import Arrow
from .process import Process


class Intervention(Protocol):
    """Which actions are set, and from what. A natural half that is read has the number of `Template.half`."""

    @property
    def timeline(self) -> Timeline: ...

    def sets(self, action: int) -> bool: ...

    def reads(self, action: int) -> Iterable[int]: ...

    def readers(self, vertex: int) -> Iterable[int]: ...


class ByState(NamedTuple):
    """Any policy that reads the state, from step `start` on."""

    process: Process
    start: int = 1

    @property
    def timeline(self) -> Timeline:
        return self.process.timeline

    def sets(self, action: int) -> bool:
        return self.timeline.step(action) >= self.start

    def reads(self, action: int) -> Iterable[int]:
        return self.process.state(self.timeline.step(action))

    def readers(self, vertex: int) -> Iterable[int]:
        process = self.process
        return (action for t in process.holders(vertex, self.start, process.horizon) for action in process.actions(t))


class ByNothing(NamedTuple):
    """Every decision is set, and reads nothing. The d-SWIG of this is the split graph."""

    timeline: Timeline

    def sets(self, action: int) -> bool:
        return self.timeline.step(action) >= 1

    def reads(self, action: int) -> Iterable[int]:
        return ()

    def readers(self, vertex: int) -> Iterable[int]:
        return ()


class Swig:
    """The graph under an intervention, in which each action that it sets is split.

    The natural half keeps the incoming and bidirected edges. The set half takes over the outgoing edges, and has as
    parents what the intervention reads. The half that is `marked` is written `natural(A[1])` or `A[1](g)`, and the
    other keeps the action's number and name.
    """

    def __init__(self, intervention: Intervention, marked: Half = "natural") -> None:
        self.intervention, self.timeline, self.marked = intervention, intervention.timeline, marked
        self.template = self.timeline.template

    def __contains__(self, vertex: int) -> bool:
        whole = self.template.whole(vertex)
        return whole in self.timeline and vertex in (self.natural(whole), self.acted(whole))

    def is_split(self, vertex: int) -> bool:
        return self.timeline.is_action(vertex) and self.intervention.sets(vertex)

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
            return list(map(self.named, self.intervention.reads(whole))) if arrow == "<-" else ()
        return list(map(self.acted if arrow == "<-" else self.natural, self.timeline.neighbours(whole, arrow)))

    def _children(self, vertex: int, whole: int) -> list[int]:
        children: list[int] = []
        if vertex == self.acted(whole):
            children += map(self.natural, self.timeline.neighbours(whole, "->"))
            children += map(self.acted, self.intervention.readers(whole))
        if vertex == self.natural(whole) and self.template.variable_of(whole) in self.template.actions:
            children += map(self.acted, self.intervention.readers(self.template.half(whole, "natural")))
        return children
