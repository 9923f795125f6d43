"""The ID algorithm's products and sums as sympy. A sum never takes a name that is in use: it adds a prime."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Final

import sympy

from ...model.expressions import terms_in
from .. import nodes
from ..deciding.algebra import SHORT, ConditionalLaw, Multiplicand, Product, Source, free, laws_in
from ..deciding.diagram import Diagram, Vertices
from ..deciding.regimes import Earning, Regime
from . import patterns
from .patterns import Name, Names, Piece

_NODES: Final = {Source.LOGS: nodes.Probability, Source.POLICY: nodes.Policy}
_WORK_A_NAME: Final = 400
"""What sympy spends on writing and printing one step of a name, in the units of a `Budget`."""


def write(diagram: Diagram, product: Product, named: Vertices) -> sympy.Expr:
    """`named` are the vertices of the question, which no sum may hide."""
    return _written(diagram, _Writer(diagram, named | free(product)).product(product, {}))


def write_names(diagram: Diagram, vertices: Vertices) -> list[sympy.Expr]:
    return list(write(diagram, {ConditionalLaw(vertices, frozenset()): 1}, vertices).args[0])


def write_value(regime: Regime, means: Mapping[Earning, Product]) -> sympy.Expr:
    diagram = regime.diagram
    discount = patterns.DiscountPattern(regime.timeline.template.model.discount)

    def term(earning: Earning) -> Piece:
        mean = _Writer(diagram, (), earning).product(means[earning], {})
        return patterns.product([Piece(discount, (earning.decision,)), mean])

    return _written(diagram, patterns.total(map(term, means)))


def write_events(diagram: Diagram, products: Iterable[Product]) -> list[sympy.Expr]:
    """The events that these divide by. Where each has a positive chance, a formula is defined, and so it is right."""
    events = {
        law.free if divides else law.given
        for product in products
        for law, divides in laws_in(product)
        if law.source is Source.LOGS
    }
    largest: list[Vertices] = []
    holding: dict[int, list[Vertices]] = defaultdict(list)
    for event in sorted(filter(None, events), key=lambda event: (-len(event), sorted(event))):
        if not any(event <= other for other in holding[max(event)]):
            largest.append(event)
            for vertex in event:
                holding[vertex].append(event)
    piece = _Writer(diagram, ()).product({ConditionalLaw(event, frozenset()): 1 for event in largest}, {})
    return [factor for factor in _written(diagram, piece).as_ordered_factors() if factor != 1]


def _written(diagram: Diagram, piece: Piece) -> sympy.Expr:
    diagram.budget.spend(_WORK_A_NAME * len(piece.steps))
    return piece.written()


class _Writer:
    def __init__(self, diagram: Diagram, named: Iterable[int], earning: Earning | None = None) -> None:
        self.diagram = diagram
        self.earning = earning
        self._uses = Counter(named)

    def product(self, product: Product, primes: Mapping[int, int]) -> Piece:
        def order(factor: Multiplicand) -> tuple[object, ...]:
            return product[factor] < 0, sorted(factor.free), sorted(factor[0]), isinstance(factor, ConditionalLaw)

        # Along a long product each sum is a step's own, and primes would keep those that are alike from folding.
        is_long = len(product) > SHORT
        pieces = []
        for factor in sorted(product, key=order):
            pattern, steps = self._factor(factor, primes, releases=is_long)
            pieces.append(Piece(patterns.PowerPattern(pattern, product[factor]), steps))
        return patterns.product(pieces)

    def _factor(self, factor: Multiplicand, primes: Mapping[int, int], releases: bool) -> Piece:
        self.diagram.budget.spend(20 + 2 * len(factor.free))
        if isinstance(factor, ConditionalLaw):
            if factor.source is Source.REWARD:
                return self._reward(factor.given, primes)
            (outcomes, steps), (given, more) = (self._names(side, primes) for side in (factor.outcomes, factor.given))
            return Piece(patterns.LawPattern(_NODES[factor.source], outcomes, given), steps + more)
        before = self._uses.copy() if releases else None
        primes = {**primes, **{vertex: self._uses[vertex] for vertex in factor.over}}
        self._uses.update(factor.over)
        body = self.product(dict(factor.body), primes)
        (over, steps) = self._names(factor.over, primes)
        self._uses = self._uses if before is None else before
        return Piece(patterns.MarginalPattern(body.pattern, over), body.steps + steps)

    def _reward(self, reads: Vertices, primes: Mapping[int, int]) -> Piece:
        assert self.earning
        _, expression, t, _ = self.earning
        if expression is None:
            names, steps = self._names(reads, primes)
            return Piece(patterns.AnyRewardPattern(names), steps)
        existing, steps = [], (t,)
        for term in dict.fromkeys(terms_in(expression)):
            names, own = self._names(self.diagram.renumbered(self.diagram.timeline.select(term, t)), primes)
            existing += [(term, name) for name in names]
            steps += own
        return Piece(patterns.RewardPattern(expression, tuple(existing)), steps)

    def _names(self, vertices: Vertices, primes: Mapping[int, int]) -> tuple[Names, tuple[int, ...]]:
        """Latest first, with the consecutive steps of a variable as one name."""
        runs = sorted(self._runs(vertices, primes), reverse=True)
        return tuple(name for _, name, _ in runs), tuple(step for _, _, steps in runs for step in steps)

    def _runs(self, vertices: Vertices, primes: Mapping[int, int]) -> Iterator[tuple[int, Name, tuple[int, ...]]]:
        template, originals = self.diagram.timeline.template, self.diagram.originals
        points = sorted(
            (template.variable_of(originals[v]), primes.get(v, 0), template.step_of(originals[v]) or 0, v)
            for v in vertices
        )
        for (variable, marks, _), members in groupby(enumerate(points), lambda p: (p[1][0], p[1][1], p[1][2] - p[0])):
            run = [point for _, point in members]
            (*_, first, _), (*_, last, latest) = run[0], run[-1]
            name = template.names[variable]
            is_indexed = template.is_indexed(variable)
            yield latest, Name(name, marks, is_indexed, template.has_past(name)), (last, first) if is_indexed else ()
