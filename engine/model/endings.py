"""Why episodes end early, and when the condition of an ending is judged."""

from dataclasses import dataclass
from typing import Literal

from .expressions import Expression, Operation, terms_in
from .extent import Extent
from .mechanisms import with_params
from .reward import lateness
from .template import extent_of
from .terms import Term
from .timeline import PAST, Timeline


@dataclass(frozen=True)
class Ending:
    """A terminal episode earns nothing more. A censored one goes on unseen."""

    kind: Literal["terminal", "censored"]
    condition: Expression | None
    """None is `at end`: whatever stops before the horizon."""
    hides_terminal: bool = False
    """Whether a last row may leave blank what `terminal` reads. That episode was lost before it could end."""


class EndingCondition:
    """Like a reward, it is shifted so that its latest variable is first known after the decision.

    Decision 0 stands for the start, before the first one.
    """

    def __init__(self, ending: Ending, timeline: Timeline) -> None:
        assert ending.condition
        template = timeline.template
        self.kind = ending.kind
        self.timeline = timeline
        self.condition = with_params(ending.condition, template.model.params)
        self._terms = terms_in(self.condition)
        for term in self._terms:
            template.variable(term)
            template.require_observed(term, f"part of `{ending.kind}`")
        self._lateness = {term: lateness(timeline, term) for term in self._terms if term.moves}
        self.names = {term.name for term in self._terms}
        self.shift = -max(self._lateness.values(), default=0)
        """After decision k, `t` is k + shift."""
        fixed = (vertex for term in self._terms if not term.moves for vertex in timeline.select(term))
        self.earliest = max((timeline.known(vertex) - 1 for vertex in fixed), default=0)

    @property
    def extent(self) -> Extent:
        offsets = [offset for term in self._terms for offset in term.offsets()]
        lag = max(offsets) - min(offsets) + 1 if offsets else 0
        return extent_of(term.index for term in self._terms if term.index) | Extent(lag=lag)

    @property
    def is_detached(self) -> bool:
        """Whether the graph says nothing about it, as of a flag such as `done`."""
        edges = (edge for edge in self.timeline.template.model.edges if edge.pairings)
        return not any(end.name in self.names for edge in edges for end in (edge.source, edge.target))

    def reads(self, decision: int) -> set[int]:
        return {vertex for term in self._terms for vertex in self.timeline.select(term, decision + self.shift)}

    def news(self, decision: int) -> set[int]:
        """What it reads that is first known after this decision."""
        if decision < self.earliest:
            return set()
        return {
            vertex
            for vertex in self.reads(decision)
            if vertex not in PAST and self.timeline.known(vertex) == decision + 1
        }

    def after(self, decision: int) -> Expression | None:
        """The part that can be judged after this decision. Nothing ends before step 1, though older steps are read."""
        t = decision + self.shift

        def is_there(term: Term) -> bool:
            is_early = term.moves and t + term.offsets()[0] < 1
            return self.is_older(term) if is_early else bool(self.timeline.select(term, t))

        ready = tuple(option for option in options(self.condition) if all(map(is_there, terms_in(option))))
        if decision < self.earliest or not ready:
            return None
        return Operation("or", ready) if ready[1:] else ready[0]

    def is_older(self, term: Term) -> bool:
        """Whether a term with a `t` is known before the condition's latest variable."""
        return self._lateness[term] + self.shift < 0


def options(condition: Expression) -> list[Expression]:
    """The operands of an `or`. One that holds settles the matter, even if another cannot be judged."""
    if isinstance(condition, Operation) and condition.operator == "or":
        return [option for operand in condition.operands for option in options(operand)]
    return [condition]
