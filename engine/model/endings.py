"""Why episodes end early, and when the condition of an ending is judged."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from .expressions import Expression, Operation, terms_in
from .extent import Extent
from .mechanisms import shifted, with_params
from .reward import lateness
from .template import extent_of
from .terms import Term
from .timeline import PAST, Timeline

Kind = Literal["terminal", "censored"]


@dataclass(frozen=True)
class LostRows:
    """What the logs hold on the rows where episodes are lost, of the outcomes that the graph leaves unordered."""

    shown: frozenset[str] = frozenset()
    """The variables that are logged on some of those rows. They came before the loss there."""
    hidden: frozenset[str] = frozenset()
    """Those that are blank on some. The loss came first there."""
    overrules_edges: bool = False
    """Whether the logs time each loss, so that this also goes for an outcome that the graph puts after it."""


@dataclass(frozen=True)
class Ending:
    """A terminal episode earns nothing more. A censored one goes on unseen."""

    kind: Kind
    condition: Expression | None
    """None is `at end`: whatever else stops before the horizon."""
    parts: tuple[Expression, ...] = ()
    """If several conditions were declared, each of them. `condition` is their `or`."""
    lost_rows: LostRows | None = field(default=None, repr=False)
    """None if no logs were consulted."""

    @property
    def declared(self) -> list["Ending"]:
        """One for each statement."""
        return [Ending(self.kind, part) for part in self.parts] or [self]


def with_ending(endings: Iterable[Ending], new: Ending) -> tuple[Ending, ...]:
    """There is at most one ending of each kind with a condition, and one `at end`."""
    kept = []
    for old in endings:
        if old.condition and new.condition and old.kind == new.kind:
            parts = tuple(dict.fromkeys((*(old.parts or [old.condition]), new.condition)))
            new = Ending(new.kind, Operation("or", parts), parts) if parts[1:] else old
        elif old.condition or new.condition:
            kept.append(old)
    return (*kept, new)


class EndingCondition:
    """Like a reward, each declared condition is shifted so that its latest variable is first known after the decision.

    Decision 0 stands for the start, before the first one.
    """

    def __init__(self, ending: Ending, timeline: Timeline) -> None:
        assert ending.condition
        template = timeline.template
        self.kind = ending.kind
        self.lost_rows = ending.lost_rows or LostRows()
        self.timeline = timeline
        parts = [with_params(part, template.model.params) for part in ending.parts or [ending.condition]]
        for term in (term for part in parts for term in terms_in(part)):
            template.variable(term)
            template.require_observed(term, f"part of `{ending.kind}`")
        moving = [[term for term in terms_in(part) if term.moves] for part in parts]
        shifts = [-max((lateness(timeline, term) for term in terms), default=0) for terms in moving]
        self.shift = min(shifts)
        """After decision k, `t` is k + shift."""
        parts = [shifted(part, shift - self.shift) for part, shift in zip(parts, shifts, strict=True)]
        self.condition = Operation("or", tuple(parts)) if parts[1:] else parts[0]
        self.options = options(self.condition)
        self._detached = [option for part in parts if self._has_no_edges(part) for option in options(part)]
        self._terms = terms_in(self.condition)
        self._lateness = {term: lateness(timeline, term) for term in self._terms if term.moves}
        self.names = {term.name for term in self._terms}

    @property
    def extent(self) -> Extent:
        offsets = [offset for term in self._terms for offset in term.offsets()]
        lag = max(offsets) - min(offsets) + 1 if offsets else 0
        return extent_of(term.index for term in self._terms if term.index) | Extent(lag=lag)

    @property
    def is_detached(self) -> bool:
        """Whether the graph says nothing about it, as of a flag such as `done`."""
        return all(map(self.is_flag, self.options))

    def is_flag(self, option: Expression) -> bool:
        """Whether the graph says nothing about the declared condition that holds this option."""
        return option in self._detached

    def earliest(self, option: Expression) -> int:
        """The first decision after which all that it reads of numbered steps is known."""
        fixed = (vertex for term in terms_in(option) if not term.moves for vertex in self.timeline.select(term))
        return max((self.timeline.known(vertex) - 1 for vertex in fixed), default=0)

    def reads(self, decision: int, option: Expression | None = None) -> set[int]:
        terms = terms_in(option) if option else self._terms
        return {vertex for term in terms for vertex in self.timeline.select(term, decision + self.shift)}

    def news(self, decision: int, option: Expression | None = None) -> set[int]:
        """What it, or one of its options, reads that is first known after this decision."""
        ready = (each for each in ([option] if option else self.options) if decision >= self.earliest(each))
        read = (vertex for each in ready for vertex in self.reads(decision, each))
        return {vertex for vertex in read if vertex not in PAST and self.timeline.known(vertex) == decision + 1}

    def after(self, decision: int) -> Expression | None:
        """The part that can be judged after this decision. Nothing ends before step 1, though older steps are read."""
        t = decision + self.shift

        def is_there(term: Term) -> bool:
            is_early = term.moves and t + term.offsets()[0] < 1
            return self.is_older(term) if is_early else bool(self.timeline.select(term, t))

        ready = [
            each for each in self.options if decision >= self.earliest(each) and all(map(is_there, terms_in(each)))
        ]
        return Operation("or", tuple(ready)) if ready[1:] else next(iter(ready), None)

    def is_older(self, term: Term) -> bool:
        """Whether a term with a `t` is known before the condition's latest variable."""
        return self._lateness[term] + self.shift < 0

    def _has_no_edges(self, condition: Expression) -> bool:
        names = {term.name for term in terms_in(condition)}
        edges = (edge for edge in self.timeline.template.model.edges if edge.pairings)
        return not any(end.name in names for edge in edges for end in (edge.source, edge.target))


def options(condition: Expression) -> list[Expression]:
    """The operands of an `or`. One that holds settles the matter, even if another cannot be judged."""
    if isinstance(condition, Operation) and condition.operator == "or":
        return [option for operand in condition.operands for option in options(operand)]
    return [condition]
