"""Collects edges, and refuses those that are wrong whatever else the model says."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Final

from ..errors import Error, closest
from ..walks.graph import depth_first
from .model import Edge
from .pairing import FAR, SAME_STEP, Pairing, StepRange, pairing
from .terms import Term, quoted

MAX_EDGES: Final = 1_000_000


class GraphBuilder:
    """Edges arrive in groups. A refused group leaves no trace."""

    def __init__(self, edges: Iterable[Edge] = ()) -> None:
        self._unsettled: list[int] = []
        """Where each group starts that has not been searched for cycles."""
        self._frozen: tuple[Edge, ...] | None = None
        self._restart(edges)

    def add(self, group: Sequence[Edge]) -> None:
        """Add edges. Cycles wait for `settle`, so that a long run of groups costs one search."""
        start = len(self.edges)
        try:
            for edge in group:
                _check_direction(edge)
                self._check_spelling(edge.source)
                self._check_spelling(edge.target)
                self._record(edge)
        except BaseException:
            self._restart(self.edges[:start])
            raise
        self._unsettled.append(start)

    def reserve(self, count: int) -> None:
        if len(self.edges) + count > MAX_EDGES:
            raise Error(f"a model may have at most {MAX_EDGES:,} edges", help="write repeated edges once, with `[t]`")

    def settle(self) -> None:
        """Refuse the first group that closed a cycle within a step, and drop the groups after it."""
        starts = self._unsettled
        self._unsettled = []
        if not starts or not self._cycle(starts[0], len(self.edges)):
            return
        ends = [*starts[1:], len(self.edges)]
        culprit = bisect_left(ends, True, key=lambda end: bool(self._cycle(starts[0], end)))
        positions = self._cycle(starts[0], ends[culprit])
        after_last = positions.index(max(positions)) + 1
        cycle = [self.edges[position] for position in positions[after_last:] + positions[:after_last]]
        self._restart(self.edges[: starts[culprit]])
        indexed = cycle[0].source.index is not None
        names = [quoted(edge.source.name) + "[t]" * indexed for edge in (*cycle, cycle[0])]
        fix = f"let the effect take a step: `{names[-2]} -> {quoted(cycle[0].source.name)}[t+1]`"
        raise Error(
            f"this edge closes a cycle: {' -> '.join(names)}",
            cycle[-1].place,
            fix if indexed else "reverse or drop one of these edges, or write feedback over time: `X[t] -> Y[t+1]`",
        )

    def remove(self, group: Sequence[Edge]) -> None:
        changed: dict[int, Edge] = {}
        for unwanted in group:
            for term in (unwanted.source, unwanted.target):
                check_use(term, self.variables.get(term.name), self.variables)
            found = False
            for position, cut in self._parallel(unwanted):
                edge = changed.get(position, self.edges[position])
                if any(not piece.meet(cut).is_empty() for piece in self.edges[position].pairings):
                    if edge.is_implied:
                        message = f"the mechanism of `{edge.target}` reads `{edge.source}`, so this edge must stay"
                        raise Error(message, unwanted.place, f"give `{edge.target}` a mechanism that does not read it")
                    found = True
                    rest = tuple(left for piece in edge.pairings for left in piece.minus(cut))
                    changed[position] = edge._replace(pairings=rest, removed=(*edge.removed, unwanted))
            if not found:
                raise self._no_such_edge(unwanted)
        for position, edge in changed.items():
            self.edges[position] = edge
        self._frozen = None

    def frozen(self) -> tuple[Edge, ...]:
        """The edges as they stand. Until the next edit it is one tuple, so a query on a large graph copies nothing."""
        if self._frozen is None:
            self._frozen = tuple(self.edges)
        return self._frozen

    def has_variable(self, name: str) -> bool:
        return name in self.variables

    def forget_implied(self, names: Collection[str]) -> None:
        """Drop the edges that the mechanisms of these variables implied."""
        if any(self.edges[position].is_implied for name in names for position in self._leaving[name]):
            self._restart([edge for edge in self.edges if not (edge.is_implied and edge.target.name in names)])

    def _restart(self, edges: Iterable[Edge]) -> None:
        self.edges: list[Edge] = []
        self._frozen = None
        self.variables: dict[str, Term] = {}
        self._spellings: dict[str, str] = {}
        self._leaving: dict[str, list[int]] = defaultdict(list)
        for edge in edges:
            self._remember(edge.source)
            self._remember(edge.target)
            self._record(edge)

    def _remember(self, term: Term) -> None:
        self.variables.setdefault(term.name, term)
        self._spellings.setdefault(term.name.casefold(), term.name)

    def _record(self, edge: Edge) -> None:
        self._leaving[edge.source.name].append(len(self.edges))
        self.edges.append(edge)
        self._frozen = None

    def _check_spelling(self, term: Term) -> None:
        if earlier := self.variables.get(term.name):
            check_use(term, earlier, ())
        elif (twin := self._spellings.get(term.name.casefold())) and not term.exact:
            raise Error(
                f"`{term.name}` differs from the variable `{quoted(twin)}` only in case",
                term.place,
                f'write `{quoted(twin)}`, or `"{term.name}"` in quotes if it is another variable',
            )
        else:
            self._remember(term)

    def _cycle(self, start: int, end: int) -> list[int]:
        """The positions of a cycle among the first `end` edges, if those from `start` on closed one."""

        children: dict[str, dict[str, int]] = {}

        def within_a_step(name: str) -> dict[str, int]:
            leaving = children[name] = {}
            for position in self._leaving[name]:
                if position < end and _always_within_a_step(edge := self.edges[position]):
                    leaving[edge.target.name] = position
            return leaving

        _, names = depth_first((edge.target.name for edge in self.edges[start:end]), within_a_step)
        return [children[name][following] for name, following in pairwise(names or ())]

    def _parallel(self, unwanted: Edge) -> Iterator[tuple[int, Pairing]]:
        """Edges of this type between these variables, each with the unwanted pairs seen from its own source."""
        source = unwanted.source.name
        target = unwanted.target.name
        cut = unwanted.pairings[0]
        ways = [(source, target, cut), (target, source, cut.flipped())]
        for start, end, seen in ways[: 2 if unwanted.arrow == "<->" else 1]:
            for position in self._leaving[start]:
                if (self.edges[position].arrow, self.edges[position].target.name) == (unwanted.arrow, end):
                    yield position, seen

    def _no_such_edge(self, unwanted: Edge) -> Error:
        ends = {unwanted.source.name, unwanted.target.name}
        others = [f"`{edge}`" for edge in self.edges if edge.pairings and {edge.source.name, edge.target.name} == ends]
        fix = f"between these variables there is {', '.join(others)}" if others else "`show graph` lists the edges"
        return Error(f"there is no edge `{unwanted}` to remove", unwanted.place, fix)


def check_use(term: Term, first_use: Term | None, names: Iterable[str]) -> None:
    """Refuse a term that names no variable, or that disagrees with the variable's first use about having an index."""
    if first_use is None:
        raise unknown_variable(term, names)
    if (term.index is None) != (first_use.index is None):
        name = quoted(term.name)
        raise Error(
            f"`{name}` is written both with and without a time index: `{first_use}` and `{term}`",
            term.place,
            f"write `{name}[t]` here" if first_use.index else f"write `{name}` here",
        )


def unknown_variable(term: Term, names: Iterable[str]) -> Error:
    guess = closest(term.name, names)
    fix = f"did you mean `{quoted(guess)}`?" if guess else "a variable exists once an edge or `variable` mentions it"
    return Error(f"there is no variable `{quoted(term.name)}`", term.place, fix)


def _always_within_a_step(edge: Edge) -> bool:
    if edge.arrow != "->" or (edge.source.index is None) != (edge.target.index is None):
        return False
    return _holds_every_same_step(edge.pairings)


@lru_cache(maxsize=4096)
def _holds_every_same_step(pairings: tuple[Pairing, ...]) -> bool:
    return any(piece.repeats and piece.lag.low <= 0 <= piece.lag.high for piece in pairings)


def _check_direction(edge: Edge) -> None:
    if not edge.pairings:
        return
    source, target = edge.source, edge.target
    if edge.arrow == "<->":
        if source == target and (source.index is None or source.index.first == source.index.last):
            raise Error(f"`{edge}` joins a variable to itself", edge.place, "name two variables, or two steps")
    elif source.index and target.index and (pairs := pairing(source.index, target.index)).lag.low < 0:
        # Where it depends on the horizon, as in `A[t] -> Y[3]`, the unrolling decides.
        always = pairs.repeats or pairs.lag.low > -FAR or pairs.meet(Pairing(lag=StepRange(low=0))).is_empty()
        if always:
            fix = f"causes come first: did you mean `{target} -> {source}`?"
            if not pairs.meet(SAME_STEP).is_empty():
                fix = "end the cause's range no later than the effect's first step"
            raise Error(f"`{edge}` points into the past", edge.place, fix)
