"""Claims of independence, each gathered over the steps at which it applies, and those that a state makes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import chain, islice
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..criteria.process import Problem, Process
from ..model.terms import Step, Term
from ..model.timeline import Timeline
from ..walks.graph import ARROWS

DEPTH: Final = 3
"""How many forgotten steps of each variable are tried. So is any older one that the graph links to the news."""
MAX_GROWING_STEPS: Final = 30

Terms = tuple[Term, ...]
Given = dict[Terms, list[range]]
"""Sets of conditions, each with the values of t at which it applies."""


class ClaimGroup(NamedTuple):
    """Each of `lefts` is independent of `right`, given the conditions. The ends are numbers of terms."""

    lefts: Array
    right: int
    given: Given

    @property
    def fullest(self) -> Terms:
        return max(self.given, key=len)

    def after_the_start(self) -> "ClaimGroup":
        """Without the first steps, at which some of the conditions lie in the unlogged past of a running process."""
        most = len(self.fullest)
        return self._replace(given={given: steps for given, steps in self.given.items() if len(given) == most})


class Claims:
    """A table with a row for each pair of ends: the numbers of its two terms, and of the block that owns it."""

    def __init__(self, terms: list[Term], blocks: list[ClaimGroup]) -> None:
        self.terms = terms
        self.blocks = blocks
        self.owners = np.repeat(np.arange(len(blocks)), [len(block.lefts) for block in blocks])
        self.lefts = np.concatenate([np.zeros(0, int), *(block.lefts for block in blocks)])
        self.rights = np.array([block.right for block in blocks], int)[self.owners]
        self._terms = np.fromiter(terms, object)

    def __len__(self) -> int:
        return len(self.owners)

    def distinct(self, ends: Array) -> tuple[list[Term], Array]:
        """The terms with these numbers, once each, and where each end is among them."""
        numbers, places = np.unique(ends, return_inverse=True)
        return self._terms[numbers].tolist(), places

    def names(self) -> set[str]:
        ends, _ = self.distinct(np.concatenate([self.lefts, self.rights]))
        conditions = (term for block in self.blocks for given in block.given for term in given)
        return {term.name for term in (*ends, *conditions)}


def memoryless_claims(problem: Problem, horizon: int) -> tuple[Claims, int]:
    """What is forgotten is independent of what comes next, given S_t and A_t. Also, the last t that is covered.

    The paper's Assumption 2 leaves A_t out. This form follows from `check sharp`, and is what estimates rest on.
    """
    process = problem.at(horizon)
    timeline, last = process.timeline, horizon
    margin = problem.extent.margin + DEPTH
    if any(term.index and term.index.first.anchor != term.index.last.anchor for term in problem.state.members):
        last = margin = min(horizon, MAX_GROWING_STEPS)
    claims: dict[tuple[Term, Term], Given] = defaultdict(lambda: defaultdict(list))
    for steps in alike(last, margin):
        t = steps[0]
        pinned = {v for term in process.members(t) if not term.moves for v in timeline.select(term)}

        def spelt(vertex: int, t: int = t, pinned: Collection[int] = pinned) -> Term:
            return term_of(timeline, vertex, Step("", 0) if vertex in pinned else Step("t", t))

        given = tuple(map(spelt, [*sorted(process.state(t)), *process.actions(t)]))
        for old in dict.fromkeys(_forgotten(process, t)):
            for new in sorted(process.news(t + 1)):
                claims[spelt(old), spelt(new)][given].append(steps)
    numbers = {term: number for number, term in enumerate(dict.fromkeys(chain(*claims)))}
    blocks = [ClaimGroup(np.array([numbers[old]]), numbers[new], dict(given)) for (old, new), given in claims.items()]
    return Claims(list(numbers), blocks), last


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


def _forgotten(process: Process, t: int) -> Iterator[int]:
    timeline = process.timeline
    is_forgotten = process.forgotten(t)
    recent = range(max(1, t - process.problem.extent.lag - DEPTH), t + 1)
    for variable in range(len(timeline.template.names)):
        yield from islice(filter(is_forgotten, reversed(timeline.copies(variable, recent))), DEPTH)
    linked = {v for new in process.news(t + 1) for arrow in ARROWS for v in timeline.neighbours(new, arrow)}
    yield from (v for v in sorted(linked) if timeline.step(v) in recent and is_forgotten(v))
