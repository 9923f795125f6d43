"""Dynamic single-world intervention graphs (d-SWIGs), of the paper's section 2.3."""

from collections.abc import Sequence

from ..errors import Error
from ..model.extent import Extent
from ..model.mechanisms import Policy, closes_a_cycle
from ..model.model import State
from ..model.readers import natural_extent, state_of
from ..model.template import Template
from ..model.terms import Half
from ..model.timeline import Timeline
from ..walks.graph import Arrow, depth_first
from .process import Problem, Process
from .splits import ByRules, ByState, Split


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

    def cycle_within(self, step: int) -> list[int] | None:
        """A policy closes one if it reads a natural action that follows from the action being set."""

        def children(vertex: int) -> list[int]:
            return [v for v in self.neighbours(vertex, "->") if self.timeline.step(self.template.whole(v)) == step]

        return depth_first(map(self.acted, self.timeline.actions(step)), children)[1]

    def _children(self, vertex: int, whole: int) -> list[int]:
        children: list[int] = []
        if vertex == self.acted(whole):
            children += map(self.natural, self.timeline.neighbours(whole, "->"))
            children += map(self.acted, self.split.readers(whole))
        if vertex == self.natural(whole) and self.template.variable_of(whole) in self.template.actions:
            children += map(self.acted, self.split.readers(self.template.half(whole, "natural")))
        return children


class Under:
    """A named policy, or any that reads a state, from step `start` on. It is checked against the model."""

    def __init__(self, template: Template, subject: State | Policy, start: int = 1) -> None:
        self.subject = subject
        self.start = start
        self._problem = Problem(template, subject if isinstance(subject, State) else state_of(template, subject))
        self.extent = self._problem.extent | Extent(head=start - 1)
        if isinstance(subject, Policy) and subject.natural_terms:
            self.extent |= natural_extent(subject)
            self._refuse_cycles(subject)

    def require_decision(self, horizon: int) -> None:
        if self.start > horizon:
            message = f"there is no decision {self.start} at horizon {horizon}"
            raise Error(message, help=f"write `from {horizon}` or less")

    def swig(self, timeline: Timeline, marked: Half = "natural") -> Swig:
        if isinstance(self.subject, State):
            return Swig(ByState(Process(self._problem, timeline), self.start), marked)
        return Swig(ByRules(timeline, self.subject, self.start), marked)

    def _refuse_cycles(self, policy: Policy) -> None:
        template, long = self._problem.template, 2 * self.extent.margin
        swig = self.swig(self._problem.at(min(template.horizon or long, long)).timeline)
        for step in sorted(self.extent.special_steps(swig.timeline.horizon)):
            if cycle := swig.cycle_within(step):
                raise closes_a_cycle(policy, [template.vertex(vertex).name for vertex in cycle])
