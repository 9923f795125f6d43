"""The steps before step 1, under `start running`: which edges reach them, and how many stand for all."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from heapq import heappop, heappush
from itertools import count
from typing import Final, NamedTuple

from ..errors import Error
from ..walks.graph import ARROWS, FLIPPED, Arrow
from .mechanisms import reads
from .model import Edge, Model
from .pairing import FAR, Pairing, StepRange, as_written
from .terms import Term

MAX_PAIRS: Final = 2_000_000

_BEFORE: Final = StepRange(high=0)


class Link(NamedTuple):
    """The other end of some edges, and their pairs of steps. An unindexed end counts as step 1."""

    name: str
    pairs: Pairing
    lag: int | None = None
    """The one lag, if every step has a copy of the edge and of both its ends."""


class Past:
    """Only variables written with `t` have copies before step 1."""

    def __init__(self, model: Model, periodic: set[str]) -> None:
        self.links: dict[Arrow, dict[str, list[Link]]] = {arrow: defaultdict(list) for arrow in ARROWS}
        """For each variable, its edges that may have an end before step 1."""
        treks = _Treks(periodic - {term.name for term in model.latents})
        for edge, pairs in _edges(model):
            source, target = edge.source.name, edge.target.name
            early_ends = [Pairing(source=_BEFORE)] if source in periodic else []
            early_ends += [Pairing(target=_BEFORE)] if target in periodic else []
            if any(not pairs.meet(early).is_empty(first=-FAR) for early in early_ends):
                is_shift = periodic.issuperset((source, target)) and pairs.repeats and pairs.lag.low == pairs.lag.high
                for near, arrow, far, own in (
                    (source, edge.arrow, target, pairs),
                    (target, FLIPPED[edge.arrow], source, pairs.flipped()),
                ):
                    self.links[arrow][near].append(Link(far, own, own.lag.low if is_shift else None))
                treks.add(edge, pairs)
        self.depth = treks.depth()
        """Where nothing is conditioned on, so many steps join the same vertices as an endless past does."""


def _edges(model: Model) -> Iterator[tuple[Edge, Pairing]]:
    """The copies of each edge, if steps had no lower bound."""
    overrides = [rule for rule in model.mechanisms if rule.step]
    early_reads = (
        Edge.between(term, "->", rule.target)
        for rule in overrides
        for term in reads(rule, model.params, is_running=True)
        if term.index and not term.index.last.anchor and term.index.last.offset < 1
    )
    for edge in (*model.edges, *early_reads):
        if not (edge.pairings or edge.removed):
            continue
        cuts = [cut for unwanted in edge.removed for cut in _cuts(edge, unwanted)]
        if edge.is_implied and edge.target.moves:
            cuts += (as_written(None, rule.target.index) for rule in overrides if rule.target.name == edge.target.name)
        pieces = [_pairs(edge)]
        for cut in cuts:
            pieces = [rest for piece in pieces for rest in piece.minus(cut, first=-FAR)]
        yield from ((edge, piece) for piece in pieces)


def _pairs(edge: Edge) -> Pairing:
    pairs = as_written(edge.source.index, edge.target.index)
    if _is_history(edge.source):
        pairs = pairs._replace(source=StepRange())
    if _is_history(edge.target):
        pairs = pairs._replace(target=StepRange())
    if edge.arrow == "->" and edge.source.index and edge.target.index:
        pairs = pairs.meet(Pairing(lag=StepRange(low=0)))
    return pairs


def _is_history(term: Term) -> bool:
    """`L[1..t]` is how an edge says "all that came before", and a running process has more of that."""
    return term.index is not None and term.index.first == ("", 1) and term.index.last.anchor == "t"


def _cuts(edge: Edge, unwanted: Edge) -> Iterator[Pairing]:
    if unwanted.source.name == edge.source.name:
        yield _pairs(unwanted)
    if edge.arrow == "<->" and unwanted.target.name == edge.source.name:
        yield _pairs(unwanted).flipped()


class _Treks:
    """How far back two vertices must go to meet, if they ever do.

    Where nothing is conditioned on, an open walk is a trek: it goes up, turns once and comes down. So all that the
    distant past adds to a question is which of its last vertices have a trek between them. The past repeats, so that
    depends only on two variables and their distance. Dijkstra's algorithm grows both sides of each trek from its top,
    and keeps them within one lag of each other. Chains of periods 9 and 11 are thus found to meet 90 steps back.

    An edge with no bound on its lag is a chain of nodes that waits a step at a time. Such chains also bring to the
    present what a walk may enter from, or leave for, at any depth: a baseline variable, an outcome, an observed end.
    """

    def __init__(self, observed: set[str]) -> None:
        self.children: dict[Hashable, set[tuple[Hashable, int]]] = defaultdict(set)
        self.tops: list[tuple[Hashable, Hashable, int]] = []
        """The two ends of a bidirected edge, or one variable twice, and how much later the second is."""
        for name in observed:
            self.children[name].add((self._chain("observed"), 0))

    def add(self, edge: Edge, pairs: Pairing) -> None:
        source = edge.source.name
        target = edge.target.name
        lag = pairs.lag
        self.tops += ((name, name, 0) for name in (source, target))
        is_endless = [
            term.index is not None and step.low == from_end.low == -FAR
            for term, step, from_end in ((edge.source, *pairs[:2]), (edge.target, *pairs[2:4]))
        ]
        if all(is_endless):
            for each in range(min(lag.bounds(), default=0), max(lag.bounds(), default=0) + 1):
                self._join(source, edge.arrow, target, each)
            if lag.high >= FAR:
                self._join(source, edge.arrow, self._chain("until", target), max(lag.bounds(), default=0))
            if lag.low <= -FAR:
                self._join(target, edge.arrow, self._chain("until", source), -min(lag.bounds(), default=0))
        if len(lag.bounds()) < 2:
            for name in (source, target):
                self.children[name].add((self._chain("leaving", name), 0))
                self.tops.append((name, self._chain("entering", name), 0))

    def _join(self, source: Hashable, arrow: Arrow, target: Hashable, lag: int) -> None:
        if arrow == "->":
            self.children[source].add((target, lag))
        else:
            self.tops.append((source, target, lag))

    def _chain(self, role: str, name: str = "") -> Hashable:
        self.children[role, name].add(((role, name), 1))
        if role == "until":
            self.children[role, name].add((name, 0))
        return role, name

    def depth(self) -> int:
        lags = [lag for children in self.children.values() for _, lag in children]
        longest = max([1, *lags, *(abs(lag) for *_, lag in self.tops)])
        order = count()
        frontier = sorted((abs(gap), next(order), one, other, gap) for one, other, gap in self.tops)
        seen: set[tuple[Hashable, Hashable, int]] = set()
        deepest = 0
        while frontier:
            depth, _, one, other, gap = heappop(frontier)
            if (one, other, gap) in seen:
                continue
            seen.update([(one, other, gap), (other, one, -gap)])
            if len(seen) > MAX_PAIRS:
                raise Error(
                    f"an endless past needs more than the limit of {MAX_PAIRS:,} pairs of vertices in this model",
                    help="use shorter lags, or `start fresh` if step 1 is the true start",
                )
            deepest = depth
            for still, moving, ahead in ((one, other, gap), (other, one, -gap)):
                for child, lag in self.children.get(moving, ()):
                    if ahead + lag <= longest and (still, child, ahead + lag) not in seen:
                        gain = max(0, ahead + lag) - max(0, ahead)
                        heappush(frontier, (depth + gain, next(order), still, child, ahead + lag))
        return deepest + longest
