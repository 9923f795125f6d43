"""The edges that a graph might be missing."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Final, Literal, NamedTuple

from ...errors import Error
from ...model.model import Edge
from ...model.template import Template
from ...model.terms import Term
from ...model.timeline import Timeline
from ...walks.graph import reachable

MAX_CANDIDATES: Final = 500_000


class MissingEdge(NamedTuple):
    """Between variables that are written with `t`, it has a copy at every step."""

    source: Term
    arrow: Literal["->", "<->"]
    target: Term
    lag: int

    def added_to(self, template: Template) -> Template:
        edge = Edge.between(self.source, self.arrow, self.target)
        return Template(replace(template.model, edges=(*template.model.edges, edge)))

    def __str__(self) -> str:
        return f"{self.source} {self.arrow} {self.target}"


def missing_edges(timeline: Timeline, depth: int) -> list[MissingEdge]:
    """Those with a lag up to `depth`, but for any that closes a cycle or changes when a variable becomes known."""
    template = timeline.template
    ends = sorted(_ends(timeline), key=lambda end: (end.name, end.index or ()))
    if (count := 2 * len(ends) ** 2 * (1 + depth * bool(template.periodic))) > MAX_CANDIDATES:
        message = f"there are about {count:,} edges to try, and the limit is {MAX_CANDIDATES:,}"
        raise Error(message, help="ask with a smaller `depth`, or leave out the variables that matter least")
    order = _Order(timeline)
    defined = {template.names[variable] for variable in template.defined.variables} if template.defined else ()
    found = []
    for (i, one), (j, other) in product(enumerate(ends), repeat=2):
        for source, target, lag in _at_each_lag(one, other, depth):
            if source == target or target.name in defined:
                continue
            copies = order.copies(source, target)
            if copies and all(order.allows(*copy) for copy in copies) and not all(order.has("->", *c) for c in copies):
                found.append(MissingEdge(source, "->", target, lag))
            if (lag or i < j) and source.name not in defined and not all(order.has("<->", *copy) for copy in copies):
                found.append(MissingEdge(source, "<->", target, lag))
    return found


def _ends(timeline: Timeline) -> Iterator[Term]:
    template = timeline.template
    for variable, name in enumerate(template.names):
        if variable in template.periodic:
            yield Term.at(name, "t")
        elif variable in template.numbered:
            from_end = any(index.mentions("T") for index in template.numbered[variable])
            for step in map(timeline.step, timeline.copies(variable, range(1, timeline.horizon + 2))):
                yield Term.at(name, "T", step - timeline.horizon) if from_end else Term.at(name, "", step)
        else:
            yield Term(name)


def _at_each_lag(source: Term, target: Term, depth: int) -> Iterator[tuple[Term, Term, int]]:
    """An unindexed end has no lag. A numbered end fixes the step of the other."""
    if source.index is None or target.index is None:
        yield source, target, 0
    elif source.moves and target.moves:
        yield from ((source.shifted(-lag), target, lag) for lag in range(depth + 1))
    else:
        first, last = source.index.first, target.index.first
        for lag in range(depth + 1):
            if source.moves:
                yield Term.at(source.name, last.anchor, last.offset - lag), target, lag
            elif target.moves:
                yield source, Term.at(target.name, first.anchor, first.offset + lag), lag
        if first.anchor == last.anchor and 0 <= last.offset - first.offset <= depth:
            yield source, target, last.offset - first.offset


class _Order:
    """Which vertex may cause which, at the steps that can differ."""

    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        template = timeline.template
        is_plain = not (template.extent.head or template.extent.tail)
        self._steps = (
            sorted({1, timeline.horizon, timeline.horizon + 1}) if is_plain else range(1, timeline.horizon + 2)
        )
        self._vertices: dict[Term, list[int | None]] = {}
        self._followers: dict[int, set[int]] = defaultdict(set)

    def copies(self, source: Term, target: Term) -> list[tuple[int, int]]:
        pairs = zip(self._at_each_step(source), self._at_each_step(target), strict=True)
        return [(one, other) for one, other in pairs if one is not None and other is not None]

    def has(self, arrow: Literal["->", "<->"], source: int, target: int) -> bool:
        return target in self.timeline.neighbours(source, arrow)

    def allows(self, cause: int, effect: int) -> bool:
        timeline = self.timeline
        if timeline.step(cause) != timeline.step(effect) and cause >= 0:
            return timeline.step(cause) < timeline.step(effect)
        if not (followers := self._followers[effect]):
            followers.update(reachable([effect], timeline.children_within_step))
        return timeline.known(cause) <= timeline.known(effect) and cause not in followers

    def _at_each_step(self, term: Term) -> list[int | None]:
        if term not in self._vertices:
            self._vertices[term] = [next(iter(self.timeline.select(term, t)), None) for t in self._steps]
        return self._vertices[term]
