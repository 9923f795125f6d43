"""Claims of independence, each gathered over the steps at which it applies."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple

from ..model.terms import Step, Term
from ..model.timeline import Timeline

DEPTH: Final = 14
"""The largest lag that is tried, unless another is asked for. It covers two weeks of days."""

Terms = tuple[Term, ...]
Given = dict[Terms, list[range]]
"""Sets of conditions, each with the values of t at which it applies."""


class Claim(NamedTuple):
    """Each of `lefts` is independent of `right`, given the conditions."""

    lefts: Terms
    right: Term
    given: Given

    @property
    def fullest(self) -> Terms:
        return max(self.given, key=len)

    def after_the_start(self) -> "Claim":
        """Without the first steps, at which some of the conditions lie in the unlogged past of a running process."""
        most = len(self.fullest)
        return self._replace(given={given: steps for given, steps in self.given.items() if len(given) == most})


@lru_cache(1 << 14)
def lagged(name: str, lag: int) -> Term:
    """Made once, since a wide graph asks for each many times."""
    return Term.at(name, "t", -lag)


def names_in(claims: Iterable[Claim]) -> set[str]:
    return {term.name for claim in claims for terms in (claim.lefts, [claim.right], *claim.given) for term in terms}


def alike(last: int, margin: int) -> list[range]:
    """Steps 1..last, in runs that look the same: one by one near the ends, and all together between."""
    if last <= 2 * margin:
        return [range(t, t + 1) for t in range(1, last + 1)]
    ends = [*range(1, margin + 1), *range(last - margin + 1, last + 1)]
    return [range(margin + 1, last - margin + 1), *(range(t, t + 1) for t in ends)]


def term_of(timeline: Timeline, vertex: int, origin: Step) -> Term:
    """The vertex, counted from `origin`, whose offset is the step that its anchor stands for."""
    template = timeline.template
    name, step, _ = template.vertex(vertex)
    if step is None:
        return Term(name)
    if indices := template.numbered.get(vertex % timeline.width):
        origin = Step("T", timeline.horizon) if any(index.mentions("T") for index in indices) else Step("", 0)
    return Term.at(name, origin.anchor, step - origin.offset)
