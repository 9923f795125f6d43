"""Questions about walks between sets of variables that the user names."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, combinations, islice
from typing import TYPE_CHECKING, Final, NamedTuple
from weakref import WeakKeyDictionary

from ..errors import Error
from ..horizons.claim import Claim, Failure, Verdict
from ..horizons.decide import WORK, decide
from ..model.extent import Extent
from ..model.template import Template, extent_of
from ..model.terms import Term, Vertex
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..walks.defined import never_revisited, with_definitions, without_fixed
from ..walks.kinds import CONNECTING, Kind
from ..walks.listing import open_paths
from ..walks.search import Budget, Exhausted, Question, shortest_walk
from ..walks.walk import Walk
from .swig import Under

if TYPE_CHECKING:
    from ..walks.sparse import SparseProduct

_LARGE: Final = 2_000
"""From this many vertices on, a static graph is worth compiling for SciPy."""

_compiled: "WeakKeyDictionary[Template, SparseProduct]" = WeakKeyDictionary()


class Moment(NamedTuple):
    """The horizon and the step at which a query with symbolic indices is made concrete."""

    horizon: int
    t: int


class Sides:
    """Two sets of ends and a conditioned set. Their `t` is moved so that the latest end lies at step t."""

    def __init__(
        self,
        template: Template,
        left: Sequence[Term],
        right: Sequence[Term],
        given: Sequence[Term],
        depth: int = 0,
        under: Under | None = None,
    ) -> None:
        """`depth` is how many more steps of a running process's past to unroll than a verdict needs.

        With `under`, the question is asked in that d-SWIG.
        """
        self.template = template
        self.written = (left, right, given)
        terms = [*left, *right, *given]
        for term in terms:
            template.variable(term)
            if term.is_natural and not under:
                fix = "add `under S` for any policy that reads a state, or `under g` for a named one"
                raise Error(f"`{term}` is a vertex of a d-SWIG, and no policy is named", term.place, fix)
        offsets = [offset for term in terms if term.index for offset in term.offsets()]
        self.moves = bool(offsets)
        self.shift = -max([offset for term in (*left, *right) for offset in term.offsets()] or offsets or [0])
        self.extent = template.extent | extent_of(term.index for term in terms if term.index)
        self.span = max(offsets) - min(offsets) if offsets else 0
        self.extent |= Extent(lag=self.span)
        self.under = under
        if under:
            under.require_decision(template.horizon or under.start)
            self.extent |= under.extent
        lag = self.extent.lag + self.extent.tail + depth
        self.timeline = lru_cache(4)(lambda horizon: unroll(template, horizon, lag))
        self._swig = lru_cache(4)(lambda horizon: under and under.swig(self.timeline(horizon)))
        self._refuse_missing()

    def question(self, kind: Kind, horizon: int, t: int) -> tuple[Question, set[int]]:
        """The question at one step, and its targets. Where terms such as `X[1]` and `X[t]` meet, the end gives way."""
        left, right, given = (self._select(self.timeline(horizon), side, t) for side in self.written)
        left, right = left - right - given, right - left - given
        graph = self._swig(horizon) or self.timeline(horizon)
        avoid = never_revisited(left, self.template.defined)
        return Question(graph, kind, left, right.__contains__, given, avoid=avoid), right

    def claim(self, kind: Kind) -> Claim:
        return Claim(self.template, self.extent, lambda *at: self.question(kind, *at)[0], self.moves, overhang=1)

    def moment(self, kind: Kind, apart: bool = True) -> Moment:
        """Where to list walks: a typical step if the two ends exist there, and otherwise the first where they do."""
        typical = self._typical(kind)
        long = 2 * self.extent.margin
        horizons = [self.template.horizon] if self.template.horizon else [typical.horizon, long]
        others = (Moment(horizon, t) for horizon in horizons for t in range(1, min(horizon, long) + 2))
        for moment in chain([typical], others):
            question, right = self.question(kind, *moment)
            ends = (self._select(self.timeline(moment.horizon), side, moment.t) for side in self.written[:2])
            if all((question.sources, right) if apart else ends):
                return moment
        raise Error(
            "there is no step at which these are two vertices", self.written[0][0].place, "choose a longer `horizon`"
        )

    def _typical(self, kind: Kind) -> Moment:
        """Late enough for every lag to reach back, and for a walk to be open if any ever is."""
        template, extent = self.template, self.extent
        if template.is_static:
            return Moment(1, 1)
        failure = decide(self.claim(kind)).failure
        horizon = template.horizon or max(
            1, extent.head, self.span + template.extent.lag, failure.horizon if failure else 1
        )
        if not self.moves:
            return Moment(horizon, 1)
        if failure and not self.claim(kind).slides:
            return Moment(template.horizon or failure.horizon, failure.step)
        t = max(1 + self.span + template.extent.lag, failure.step if failure else 1)
        if template.horizon is None:
            return Moment(max(horizon, t), t)
        if failure and extent.tail:
            return Moment(horizon, failure.step + horizon - failure.horizon)
        return Moment(horizon, max(min(t, horizon), failure.step if failure else 1))

    def _select(self, timeline: Timeline, terms: Iterable[Term], t: int) -> set[int]:
        vertices = {vertex for term in terms for vertex in timeline.select_halves(term, t + self.shift)}
        swig = self._swig(timeline.horizon)
        return set(map(swig.named, vertices)) if swig else vertices

    def _refuse_missing(self) -> None:
        template, margin = self.template, self.extent.margin
        timeline = self.timeline(1 if template.is_static else min(template.horizon or 2 * margin, 2 * margin))
        steps = range(1, timeline.horizon + 2) if self.moves else range(1, 2)
        where = f" at horizon {template.horizon}" if template.horizon else ""
        left, right, given = self.written
        for term in (*left, *right, *given):
            if term.index and not term.moves and not timeline.select(term):
                raise Error(f"`{term}` does not exist{where}", term.place, "see `show graph` for its steps")
        if not any(self._select(timeline, left, t) and self._select(timeline, right, t) for t in steps):
            raise Error(f"the two ends never exist together{where}", left[0].place, "choose a longer `horizon`")

    def disjoint(self) -> "Sides":
        """Itself, unless the same vertex is always in two of the sets."""
        left, right, _ = self.written
        shared = {term.name for term in (*left, *right)}
        roles = ("on the left", "on the right", "conditioned on")
        placed = [(role, term) for role, side in zip(roles, self.written, strict=True) for term in side]
        by_name: dict[str, list[tuple[str, Term]]] = {name: [] for name in shared}
        for role, term in placed:
            by_name.get(term.name, []).append((role, term))
        for (role, term), (other_role, other) in (pair for same in by_name.values() for pair in combinations(same, 2)):
            if role != other_role and self._always_meet(term, other):
                subject = f"`{term}` is" if term == other else f"`{term}` and `{other}` share a vertex, which is"
                message = f"the sets overlap: {subject} both {role} and {other_role}"
                raise Error(message, other.place, "keep it in one of them")
        return self

    def _always_meet(self, one: Term, other: Term) -> bool:
        t = self.extent.margin
        horizon = 2 * t if self.moves else self.template.horizon or 2 * t
        if one.is_natural != other.is_natural:
            # An action that the policy leaves alone is its own natural value.
            timeline = self.timeline(horizon)
            return not self._select(timeline, [one], t).isdisjoint(self._select(timeline, [other], t))
        if one.index is None or other.index is None:
            return True
        first, second = one.index.at(t + self.shift, horizon), other.index.at(t + self.shift, horizon)
        return max(first.start, second.start) < min(first.stop, second.stop)


def separation(sides: Sides) -> Verdict:
    template = sides.template
    if not template.is_static:
        return decide(sides.claim(CONNECTING))
    question, targets = sides.question(CONNECTING, 1, 1)
    question = with_definitions(question, template.defined)
    is_large = template.width >= _LARGE and not (sides.under or template.defined)
    walk = _search_large(template, question, targets) if is_large else shortest_walk(question)
    return Verdict(None, True, 1, Failure.of(template, 1, 1, question, walk)) if walk else Verdict(None)


def paths(sides: Sides, kind: Kind, moment: Moment, limit: int) -> tuple[list[Walk[Vertex]], bool]:
    """The shortest open paths, and whether there are more."""
    question, targets = sides.question(kind, *moment)
    question = without_fixed(question, targets, sides.template.defined)
    try:
        found = list(islice(open_paths(question, targets, Budget(WORK)), limit + 1))
    except Exhausted:
        raise Error(
            f"listing these paths needs more than the limit of {WORK:,} search steps",
            help="ask with a lower `limit`, or about earlier steps",
        ) from None
    return [path.map(sides.template.vertex) for path in found[:limit]], len(found) > limit


def _search_large(template: Template, question: Question, targets: set[int]) -> Walk[int] | None:
    if template not in _compiled:
        from ..walks.sparse import SparseProduct

        _compiled[template] = SparseProduct(template.width, template.single, CONNECTING)
    product, sources = _compiled[template], question.sources
    left, right = (max(product.rank[vertex] for vertex in side) for side in (sources, targets))
    # If the conditioned set is a wall between the ends, a search stays on its own side. So start on the smaller one.
    walls = [rank for vertex in question.given if min(left, right) < (rank := product.rank[vertex]) < max(left, right)]
    from_earlier = bool(walls) and max(walls) < max(left, right) - min(walls)
    if (left < right) == from_earlier:
        return product.short_walk(sources, targets, question.given)
    walk = product.short_walk(targets, sources, question.given)
    return walk and walk.reversed()
