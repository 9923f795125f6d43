"""The dynamic single-world intervention graph (d-SWIG) of the paper's section 2.3."""

from collections.abc import Sequence

from ..walks.graph import Arrow
from .process import Process


class Swig:
    """The graph of a policy that acts from step `start` on.

    Each of those actions is split. The natural half keeps the action's number and its incoming edges. The half that
    the policy sets has the state as its parents, and takes over the outgoing edges.
    """

    def __init__(self, process: Process, start: int) -> None:
        self.process, self.timeline, self.start = process, process.timeline, start
        template = process.timeline.template
        self._spare = {action: len(template.names) + n - action for n, action in enumerate(template.actions)}
        self._back = {action + gap: gap for action, gap in self._spare.items()}

    def __contains__(self, vertex: int) -> bool:
        natural = self.natural(vertex)
        return natural in self.timeline and vertex in (natural, self.acted(natural))

    def acted(self, vertex: int) -> int:
        """The vertex whose value the rest of the process sees."""
        gap = self._spare.get(vertex % self.timeline.width)
        return vertex + gap if gap and self.timeline.step(vertex) >= self.start else vertex

    def natural(self, vertex: int) -> int:
        return vertex - self._back.get(vertex % self.timeline.width, 0)

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        process, natural = self.process, self.natural(vertex)
        if arrow == "->":
            if vertex != self.acted(natural):
                return ()
            steps = process.holders(natural, self.start, process.horizon)
            readers = (self.acted(action) for step in steps for action in process.actions(step))
            return [*self.timeline.neighbours(natural, arrow), *readers]
        if arrow == "<-":
            is_set = vertex != natural
            parents = process.state(self.timeline.step(natural)) if is_set else self.timeline.neighbours(vertex, arrow)
            return [self.acted(parent) for parent in parents]
        return self.timeline.neighbours(vertex, arrow) if vertex == natural else ()
