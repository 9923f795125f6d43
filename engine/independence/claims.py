"""The independencies that a state or a graph promises, each gathered over the steps at which it applies."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from math import comb
from typing import Final, NamedTuple

from ..criteria.process import Problem, Process
from ..criteria.separation import Sides, separation
from ..errors import Error
from ..model.template import Template
from ..model.terms import Index, Step, Term
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..progress import Progress
from ..search.moral import Cuts
from ..search.separators import Arrays
from ..walks.graph import ARROWS

DEPTH: Final = 3
"""How many forgotten steps of each variable are tried. So is any older one that the graph links to the news."""
MAX_GROWING_STEPS: Final = 30
MAX_VERTICES: Final = 700

Terms = tuple[Term, ...]


class Claim(NamedTuple):
    """`left` and `right` are independent, given each of these sets at its values of t."""

    left: Term
    right: Term
    given: dict[Terms, list[range]]

    @property
    def fullest(self) -> Terms:
        return max(self.given, key=len)

    def after_the_start(self) -> "Claim":
        """Without the first steps, at which some of the conditions lie in the unlogged past of a running process."""
        most = len(self.fullest)
        return self._replace(given={given: steps for given, steps in self.given.items() if len(given) == most})


def memoryless_claims(problem: Problem, horizon: int) -> tuple[list[Claim], int]:
    """What is forgotten is independent of what comes next, given S_t and A_t. Also, the last t that is covered.

    The paper's Assumption 2 leaves A_t out. This form follows from `check sharp`, and is what estimates rest on.
    """
    process = problem.at(horizon)
    timeline, last = process.timeline, horizon
    margin = problem.extent.margin + DEPTH
    if any(term.index and term.index.first.anchor != term.index.last.anchor for term in problem.state.members):
        last = margin = min(horizon, MAX_GROWING_STEPS)
    claims: dict[tuple[Term, Term], dict[Terms, list[range]]] = defaultdict(lambda: defaultdict(list))
    for steps in _alike(last, margin):
        t = steps[0]
        pinned = {v for term in process.members(t) if not term.moves for v in timeline.select(term)}

        def spelt(vertex: int, t: int = t, pinned: Collection[int] = pinned) -> Term:
            return _term(timeline, vertex, Step("", 0) if vertex in pinned else Step("t", t))

        given = tuple(map(spelt, [*sorted(process.state(t)), *process.actions(t)]))
        for old in dict.fromkeys(_forgotten(process, t)):
            for new in sorted(process.news(t + 1)):
                claims[spelt(old), spelt(new)][given].append(steps)
    return [Claim(*ends, dict(given)) for ends, given in claims.items()], last


def graph_claims(
    template: Template, horizon: int, logged: Collection[str], selectors: Collection[str], progress: Progress
) -> list[Claim]:
    """One for each pair of nearby vertices that logged ones separate. `selectors` decide which rows were logged.

    They are found on a few steps of the graph, and each is then proved for all the steps at which it is used.
    """
    unlogged = [Term(name) for name in template.names if name not in logged]
    template = Template(replace(template.model, latents=(*template.model.latents, *unlogged), horizon=horizon))
    extent = template.extent
    short = unroll(template, min(horizon, extent.head + extent.tail + 2 * extent.lag + 2))
    observed = list(filter(short.is_observed, short.vertices()))
    if (size := len(observed)) > MAX_VERTICES:
        fix = "declare `latent` the variables that matter least, or test a state with `test S`"
        raise Error(f"testing this graph takes {size:,} logged vertices, and the limit is {MAX_VERTICES}", help=fix)
    timeline, arrays, claims = unroll(template, horizon), Arrays(short, short.vertices()), dict[Terms, Claim]()
    # The latest come first, because their separators are not cut short by the start.
    for done, (right, left) in enumerate(combinations(reversed(observed), 2)):
        progress("proving independencies", done / comb(size, 2))
        steps = [vertex // short.width for vertex in (left, right)]
        moving = [v // short.width for v in (left, right) if v % short.width in template.periodic]
        is_far = len(moving) == 2 and moving[1] - moving[0] > extent.lag + 1
        if is_far or (steps[0] < steps[1] and template.vertex(left).name in selectors):
            continue
        origins = [Step("t", max(moving))] if moving else []
        for origin in (*origins, Step("T", short.horizon) if extent.tail and short.horizon < horizon else Step("", 0)):
            one, other = _term(short, left, origin), _term(short, right, origin)
            if (one, other) in claims or (given := _separator(short, arrays, left, right)) is None:
                break
            between = [_term(short, vertex, origin) for vertex in given]
            if _is_proved(short, one, other, between, selectors):
                claims[one, other] = Claim(one, other, _instances(timeline, one, other, between))
                break
    return list(reversed(claims.values()))


def _separator(timeline: Timeline, arrays: Arrays, left: int, right: int) -> list[int] | None:
    """A minimal one of observed vertices, as close to `right` as can be."""
    if any(left in timeline.neighbours(right, arrow) for arrow in ARROWS):
        return None
    cuts = Cuts(arrays.graph, arrays.mask([right]), arrays.mask([left]), arrays.observed, arrays.mask(()))
    return next(map(arrays.listed, cuts.minimal()), None)


def _alike(last: int, margin: int) -> list[range]:
    """Steps 1..last, in runs that look the same: one by one near the ends, and all together between."""
    if last <= 2 * margin:
        return [range(t, t + 1) for t in range(1, last + 1)]
    ends = [*range(1, margin + 1), *range(last - margin + 1, last + 1)]
    return [range(margin + 1, last - margin + 1), *(range(t, t + 1) for t in ends)]


def _term(timeline: Timeline, vertex: int, origin: Step) -> Term:
    """The vertex, counted from `origin`, whose offset is the step that its anchor stands for."""
    template = timeline.template
    name, step, _ = template.vertex(vertex)
    if step is None:
        return Term(name)
    if indices := template.numbered.get(vertex % timeline.width):
        origin = Step("T", timeline.horizon) if any(index.mentions("T") for index in indices) else Step("", 0)
    return Term.at(name, origin.anchor, step - origin.offset)


def _forgotten(process: Process, t: int) -> Iterator[int]:
    timeline, is_forgotten = process.timeline, process.forgotten(t)
    recent = range(max(1, t - process.problem.extent.lag - DEPTH), t + 1)
    for variable in range(len(timeline.template.names)):
        yield from islice(filter(is_forgotten, reversed(timeline.copies(variable, recent))), DEPTH)
    linked = {v for new in process.news(t + 1) for arrow in ARROWS for v in timeline.neighbours(new, arrow)}
    yield from (v for v in sorted(linked) if timeline.step(v) in recent and is_forgotten(v))


def _instances(timeline: Timeline, left: Term, right: Term, given: Sequence[Term]) -> dict[Terms, list[range]]:
    reach = max((abs(offset) for term in (left, right, *given) for offset in term.offsets()), default=0)
    moves = left.moves or right.moves
    instances = defaultdict(list)
    for steps in _alike(timeline.horizon + 1, timeline.template.extent.margin + reach) if moves else [range(1, 2)]:
        if timeline.select(left, steps[0]) and timeline.select(right, steps[0]):
            instances[tuple(term for term in given if timeline.select(term, steps[0]))].append(steps)
    return dict(instances)


def _is_proved(short: Timeline, left: Term, right: Term, given: Sequence[Term], selectors: Collection[str]) -> bool:
    """Whether the separation holds at every step, also among the episodes that last long enough to show both ends."""
    template = short.template
    earlier, same_row = list[Term](), list[Term]()
    for end in (left, right):
        waits = Step("T", 1) if short.step(template.numbers[end.name]) else None
        if (step := end.index.last if end.index else waits) is None:
            continue
        for name in selectors:
            is_indexed, before = template.is_indexed(template.numbers[name]), step._replace(offset=step.offset - 1)
            if is_indexed and before != Step("", 0):
                earlier.append(Term(name, Index(Step("", 1), before)))
            if name not in (left.name, right.name):
                same_row.append(Term(name, Index(Step("", 1), step) if is_indexed else None))
    try:
        # The separator lies close to `right`, so a search from there soon ends.
        verdicts = (
            separation(Sides(template, [right], [left], [*given, *selection]))
            for selection in dict.fromkeys((tuple(earlier), (*earlier, *same_row)))
        )
        return all(verdict.holds and verdict.complete for verdict in verdicts)
    except Error:  # One of the vertices does not exist at the full horizon.
        return False
