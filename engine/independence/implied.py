"""The independencies that a graph promises. Those with one later end share their separators and their proofs."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Final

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
from ..walks.kinds import CONNECTING, STATES
from ..walks.search import Question, reached_nodes
from .claims import Claim, Terms, alike, term_of

MAX_VERTICES: Final = 700
_MOST_SHARED: Final = 12
"""Sharing a separator takes a search for each of its members."""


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
    spelt = cache(partial(term_of, short))
    fixed = Step("T", short.horizon) if extent.tail and short.horizon < horizon else Step("", 0)
    # The latest come first, because their separators are not cut short by the start.
    for done, right in enumerate(reversed(observed)):
        progress("proving independencies", done / size)
        separators = _Separators(short, arrays, right)
        for lefts in _earlier(short, observed[: size - done - 1], right, selectors):
            moving = [v // short.width for v in (lefts[0], right) if v % short.width in template.periodic]
            for origin in (Step("t", max(moving)), fixed) if moving else (fixed,):
                other, separated = spelt(right, origin), defaultdict(list)
                for left in lefts:
                    if (spelt(left, origin), other) not in claims and (given := separators.of(left)) is not None:
                        separated[given].append(left)
                lefts = []
                for given, ends in separated.items():
                    between = [spelt(vertex, origin) for vertex in given]
                    proved = _proved(short, [spelt(left, origin) for left in ends], other, between, selectors)
                    lefts += (left for left in ends if spelt(left, origin) not in proved)
                    if proved:
                        instances = _instances(timeline, proved[0], other, between)
                        claims |= {(one, other): Claim(one, other, instances) for one in proved}
    return list(reversed(claims.values()))


def _earlier(short: Timeline, before: list[int], right: int, selectors: Collection[str]) -> Iterator[list[int]]:
    """The vertices to set against `right`, in groups that exist at the same steps and meet the same selection."""
    template, width = short.template, short.width
    groups = defaultdict(list)
    for left in reversed(before):
        (step, variable), name = divmod(left, width), template.names[left % width]
        gap, is_periodic = right // width - step, variable in template.periodic
        is_far = is_periodic and right % width in template.periodic and gap > template.extent.lag + 1
        if is_far or (gap and name in selectors):
            continue
        is_plain = name not in selectors and (is_periodic or not step)
        groups[step, short.step(variable), short.after(short.horizon) + variable in short, is_plain or name].append(
            left
        )
    return iter(groups.values())


class _Separators:
    """Minimal sets of observed vertices that separate one vertex from others, as close to it as can be."""

    def __init__(self, timeline: Timeline, arrays: Arrays, right: int) -> None:
        self.timeline = timeline
        self.arrays = arrays
        self.right = right
        adjacent = (vertex for arrow in ARROWS for vertex in timeline.neighbours(right, arrow))
        self._known: dict[int, tuple[int, ...] | None] = dict.fromkeys(adjacent)
        self._connected = cache(self._search)

    def of(self, left: int) -> tuple[int, ...] | None:
        if left not in self._known:
            arrays = self.arrays
            cuts = Cuts(arrays.graph, arrays.mask([self.right]), arrays.mask([left]), arrays.observed, arrays.mask(()))
            self._known[left] = given = next((tuple(arrays.listed(cut)) for cut in cuts.minimal()), None)
            if given is not None and len(given) <= _MOST_SHARED:
                self._known = dict.fromkeys(self._served_by(given), given) | self._known
        return self._known[left]

    def _served_by(self, given: tuple[int, ...]) -> set[int]:
        """A separator is minimal if no one member can be spared (Tian, Paz and Pearl)."""
        served = set(self.arrays.listed(self.arrays.observed)) - self._connected(frozenset(given)) - set(given)
        return served.intersection(*(self._connected(frozenset(given) - {member}) for member in given))

    def _search(self, given: frozenset[int]) -> set[int]:
        question = Question(self.timeline, CONNECTING, [self.right], lambda _: False, given)
        return {node // STATES for node in reached_nodes(question)}


def _proved(
    short: Timeline, lefts: list[Term], right: Term, given: Sequence[Term], selectors: Collection[str]
) -> list[Term]:
    """Those of `lefts` that are separated. One proof serves them all, and where it fails they are halved."""
    if _is_proved(short, lefts, right, given, selectors):
        return lefts
    halves = (lefts[: len(lefts) // 2], lefts[len(lefts) // 2 :]) if lefts[1:] else ()
    return [left for half in halves for left in _proved(short, half, right, given, selectors)]


def _instances(timeline: Timeline, left: Term, right: Term, given: Sequence[Term]) -> dict[Terms, list[range]]:
    reach = max((abs(offset) for term in (left, right, *given) for offset in term.offsets()), default=0)
    moves = left.moves or right.moves
    instances = defaultdict(list)
    for steps in alike(timeline.horizon + 1, timeline.template.extent.margin + reach) if moves else [range(1, 2)]:
        if timeline.select(left, steps[0]) and timeline.select(right, steps[0]):
            instances[tuple(term for term in given if timeline.select(term, steps[0]))].append(steps)
    return dict(instances)


def _is_proved(
    short: Timeline, lefts: list[Term], right: Term, given: Sequence[Term], selectors: Collection[str]
) -> bool:
    """Whether the separation holds at every step, also among the episodes that last long enough to show both ends."""
    template = short.template
    earlier, same_row = list[Term](), list[Term]()
    for end in (lefts[0], right):
        waits = Step("T", 1) if short.step(template.numbers[end.name]) else None
        if (step := end.index.last if end.index else waits) is None:
            continue
        for name in selectors:
            is_indexed, before = template.is_indexed(template.numbers[name]), step._replace(offset=step.offset - 1)
            if is_indexed and before != Step("", 0):
                earlier.append(Term(name, Index(Step("", 1), before)))
            if name not in (lefts[0].name, right.name):
                same_row.append(Term(name, Index(Step("", 1), step) if is_indexed else None))
    try:
        # The separator lies close to `right`, so a search from there soon ends.
        verdicts = (
            separation(Sides(template, [right], lefts, [*given, *selection]))
            for selection in dict.fromkeys((tuple(earlier), (*earlier, *same_row)))
        )
        return all(verdict.holds and verdict.complete for verdict in verdicts)
    except Error:  # One of the vertices does not exist at the full horizon.
        return False
