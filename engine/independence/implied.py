"""The independencies that a graph promises. Those with one later end share their separators and their proofs.

Their number is quadratic in the variables, so the earlier ends are handled as arrays, and never one by one.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Final

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.template import Template
from ..model.terms import Index, Step, Term
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..progress import Progress
from ..search.moral import Cuts
from ..search.separators import Arrays
from .claims import Claim, Given, alike, lagged, term_of
from .connections import Connections
from .proofs import Prover
from .selectors import Selectors

MAX_VERTICES: Final = 2_000
_MOST_SHARED: Final = 12
"""Sharing a separator takes a search for each of its members."""
_UNKNOWN: Final = -2
_INSEPARABLE: Final = -1


def graph_claims(
    template: Template, horizon: int, logged: Collection[str], selectors: Selectors, depth: int, progress: Progress
) -> list[Claim]:
    """One for each pair of vertices, up to `depth` steps apart, that logged ones separate.

    `selectors` decide which rows were logged. The claims are found on a few steps of the graph, and each is then
    proved for all the steps at which it is used.
    """
    unlogged = [Term(name) for name in template.names if name not in logged]
    template = Template(replace(template.model, latents=(*template.model.latents, *unlogged), horizon=horizon))
    extent = template.extent
    short = unroll(template, min(horizon, extent.head + extent.tail + 2 * extent.lag + 2))
    observed = list(filter(short.is_observed, short.vertices()))
    if (size := len(observed)) > MAX_VERTICES:
        fix = "declare `latent` the variables that matter least, or test a state with `test S`"
        raise Error(f"testing this graph takes {size:,} logged vertices, and the limit is {MAX_VERTICES:,}", help=fix)
    timeline = unroll(template, horizon)
    arrays = Arrays(short, short.vertices())
    connections = Connections(short, short.vertices(short.first))
    ledger, groups = _Ledger(short, timeline, selectors), _alike(short, observed, selectors)
    fixed = Step("T", short.horizon) if extent.tail and short.horizon < horizon else Step("", 0)
    # The latest come first, because their separators are not cut short by the start.
    for done, right in enumerate(reversed(observed)):
        progress("proving independencies", done / size)
        separators = _Separators(arrays, connections, right)
        parents = sorted(
            {vertex for vertex in short.neighbours(right, "<-") if vertex >= 0 and short.is_observed(vertex)}
        )
        for lefts in _earlier(short, groups, right, selectors, min(depth, extent.lag + 1)):
            moving = [v // short.width for v in (int(lefts[0]), right) if v % short.width in template.periodic]
            for origin in (Step("t", max(moving)), fixed) if moving else (fixed,):
                # The parents leave the least noise in `right`, and one regression serves all that they separate.
                rest = ledger.claim(
                    separators.separable(ledger.unclaimed(lefts, right, origin)), right, parents, origin
                )
                unproved = [
                    rest[:0],
                    *(ledger.claim(ends, right, given, origin) for given, ends in separators.of(rest)),
                ]
                if not len(lefts := np.concatenate(unproved)):
                    break
        if right % short.width in template.periodic and right + short.width not in short:
            ledger.claim_distant(right, parents, range(extent.lag + 2, min(depth, horizon - 1) + 1))
    return ledger.claims[::-1]


class _Ledger:
    """The claims so far. Vertices are those of `short`, and become terms when they are counted from an origin."""

    def __init__(self, short: Timeline, full: Timeline, selectors: Selectors) -> None:
        self.short = short
        self.full = full
        self.terms: Array = np.empty(0, object)
        self.claims: list[Claim] = []
        self._prover = Prover(short, selectors)
        self._known: dict[Term, int] = {}
        self._numbers = cache(self._numbered)
        self._claimed: dict[int, Array] = defaultdict(lambda: np.zeros(0, int))

    def unclaimed(self, lefts: Array, right: int, origin: Step) -> Array:
        numbers = self._numbers(origin)
        return np.asarray(lefts[~np.isin(numbers[lefts], self._claimed[numbers[right]])])

    def claim(self, lefts: Array, right: int, given: Sequence[int], origin: Step) -> Array:
        """Enters those of `lefts` whose separation can be proved, and returns the others."""
        if not len(lefts):
            return lefts
        numbers = self._numbers(origin)
        other, *between = self.terms[numbers[[right, *given]]]
        holds = self._prover.holds(self.terms[numbers[lefts]], lefts % self.short.width, other, between)
        if len(proved := numbers[lefts[holds]]):
            self._claimed[numbers[right]] = np.append(self._claimed[numbers[right]], proved)
            instances = _instances(self.full, self.terms[proved[0]], other, between)
            self.claims.append(Claim(tuple(self.terms[proved[::-1]]), other, instances))
        return np.asarray(lefts[~holds])

    def claim_distant(self, right: int, parents: Sequence[int], lags: range) -> None:
        """Past the graph's own lags, only the parents are tried as a separator, and one proof covers all lags."""
        template = self.short.template
        names = [name for name in template.observed_names if name not in self._prover.selectors.names]
        variables = [variable for variable in map(template.numbers.__getitem__, names) if variable in template.periodic]
        if not (lags and variables):
            return
        origin = Step("t", self.short.step(right))
        other, *between = (term_of(self.short, vertex, origin) for vertex in (right, *parents))
        index = Index(Step("t", -lags[-1]), Step("t", -lags[0]))
        spans = np.fromiter((Term(template.names[variable], index) for variable in variables), object)
        if len(proved := spans[self._prover.holds(spans, np.array(variables), other, between)]):
            lefts = tuple(lagged(span.name, lag) for lag in lags for span in proved)
            self.claims.append(Claim(lefts, other, _instances(self.full, lefts[0], other, between)))

    def _numbered(self, origin: Step) -> Array:
        """By vertex, the number of its term."""
        short, known = self.short, self._known
        numbers = np.full(short.after(short.horizon + 1), -1)
        for vertex in short.vertices():
            numbers[vertex] = known.setdefault(term_of(short, vertex, origin), len(known))
        self.terms = np.fromiter(known, object)
        return numbers


def _alike(short: Timeline, observed: list[int], selectors: Selectors) -> list[Array]:
    """The vertices, latest first, in groups that exist at the same steps and meet the same selection."""
    template = short.template
    groups = defaultdict(list)
    for vertex in reversed(observed):
        step, variable = divmod(vertex, short.width)
        name = template.names[variable]
        is_last_logged = short.after(short.horizon) + variable in short
        is_plain = name not in selectors.names and (variable in template.periodic or not step)
        groups[step, short.step(variable), is_last_logged, name in selectors.always_shown, is_plain or name].append(
            vertex
        )
    return list(map(np.array, groups.values()))


def _earlier(short: Timeline, groups: list[Array], right: int, selectors: Selectors, depth: int) -> Iterator[Array]:
    """The vertices of each group to set against `right`."""
    template, width = short.template, short.width
    for group in (group for group in groups if group[-1] < right):
        step, variable = divmod(int(group[0]), width)
        gap = right // width - step
        is_far = variable in template.periodic and right % width in template.periodic and gap > depth
        if not is_far and not (gap and template.names[variable] in selectors.names):
            yield group[group < right]


class _Separators:
    """Minimal sets of observed vertices that separate one vertex from others, as close to it as can be."""

    def __init__(self, arrays: Arrays, connections: Connections, right: int) -> None:
        self.arrays = arrays
        self.connections = connections
        self.right = right
        self._found: list[tuple[int, ...]] = []
        self._chosen = np.full(arrays.vertices[-1] + 1, _UNKNOWN)
        """By vertex, which of those found is its separator."""
        self._connected = cache(self._search)

    def separable(self, lefts: Array) -> Array:
        """Nothing can block a walk that passes through latent vertices alone."""
        return np.asarray(lefts[~self._adjacent[lefts]])

    @cached_property
    def _adjacent(self) -> Array:
        is_observed = np.isin(self.connections.vertices, self.arrays.vertices[self.arrays.observed])
        return self._search(frozenset(), is_observed)

    def of(self, lefts: Array) -> Iterator[tuple[tuple[int, ...], Array]]:
        """Each separator, with those of `lefts` that it serves."""
        while len(unknown := lefts[self._chosen[lefts] == _UNKNOWN]):
            self._separate(int(unknown[0]))
        chosen = self._chosen[lefts]
        for number in np.unique(chosen[chosen != _INSEPARABLE]):
            yield self._found[number], lefts[chosen == number]

    def _separate(self, left: int) -> None:
        arrays = self.arrays
        cuts = Cuts(arrays.graph, arrays.mask([self.right]), arrays.mask([left]), arrays.observed, arrays.mask(()))
        given = next((tuple(arrays.listed(cut)) for cut in cuts.minimal()), None)
        if given is None:
            self._chosen[left] = _INSEPARABLE
            return
        if given not in self._found:
            self._found.append(given)
        self._chosen[left] = number = self._found.index(given)
        if len(given) <= _MOST_SHARED:
            self._chosen[self._served_by(frozenset(given)) & (self._chosen == _UNKNOWN)] = number

    def _served_by(self, given: frozenset[int]) -> Array:
        """A separator is minimal if no one member can be spared (Tian, Paz and Pearl)."""
        served = ~self._connected(given)
        served[[self.right, *given]] = False
        for member in given:
            served &= self._connected(given - {member})
        return served

    def _search(self, given: frozenset[int], ends: Array | None = None) -> Array:
        """By vertex, whether it is connected to `right`."""
        reached = self.connections.vertices[self.connections.reached([self.right], given, ends)]
        return np.bincount(reached[reached >= 0], minlength=len(self._chosen)) > 0


def _instances(timeline: Timeline, left: Term, right: Term, given: Sequence[Term]) -> Given:
    reach = max((abs(offset) for term in (left, right, *given) for offset in term.offsets()), default=0)
    moves = left.moves or right.moves
    instances = defaultdict(list)
    for steps in alike(timeline.horizon + 1, timeline.template.extent.margin + reach) if moves else [range(1, 2)]:
        if timeline.select(left, steps[0]) and timeline.select(right, steps[0]):
            instances[tuple(term for term in given if timeline.select(term, steps[0]))].append(steps)
    return dict(instances)
