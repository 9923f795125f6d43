"""Products and sums of conditional laws, kept simple as they are built. Each rewrite is exact in the diagram."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from enum import IntEnum
from typing import Final, NamedTuple

from ...walks.graph import reachable
from ...walks.kinds import CONNECTING
from .diagram import Diagram, Vertices

SHORT: Final = 12
"""A longer sum over steps keeps its factors local: they then repeat, and none needs a table over all the steps."""


class Source(IntEnum):
    LOGS = 0
    POLICY = 1
    REWARD = 2


class ConditionalLaw(NamedTuple):
    """P(outcomes | given), g(outcomes | given), or a reward that reads `given`."""

    outcomes: Vertices
    given: Vertices
    source: Source = Source.LOGS

    @property
    def free(self) -> Vertices:
        return self.outcomes | self.given


class Total(NamedTuple):
    """A sum. Inside it, a vertex of `over` hides any outer use of the same vertex."""

    over: Vertices
    body: frozenset[tuple["Multiplicand", int]]
    free: Vertices


Multiplicand = ConditionalLaw | Total
Product = dict[Multiplicand, int]
"""Each factor with its power, which is never 0."""


def times(*products: Product) -> Product:
    powers: Product = defaultdict(int)
    for product in products:
        for factor, power in product.items():
            powers[factor] += power
    return {factor: power for factor, power in powers.items() if power}


def inverse(product: Product) -> Product:
    return {factor: -power for factor, power in product.items()}


def free(product: Iterable[Multiplicand]) -> Vertices:
    return frozenset().union(*(factor.free for factor in product))


def laws_in(product: Product, divides: bool = False) -> Iterator[tuple[ConditionalLaw, bool]]:
    """Each law, however deep, and whether it stands in a denominator."""
    for factor, power in product.items():
        if isinstance(factor, ConditionalLaw):
            yield factor, divides or power < 0
        else:
            yield from laws_in(dict(factor.body), divides or power < 0)


def total(diagram: Diagram, over: Set[int], product: Product) -> Product:
    """The sum of a product over some vertices. Equal sums tend to come out in one form, so that they cancel."""
    if not over:
        return product
    pending = _Sum(diagram, over, product)
    pending.sum_out()
    return pending.split()


class _Sum:
    def __init__(self, diagram: Diagram, over: Set[int], product: Product) -> None:
        self.diagram = diagram
        self.over = set(over)
        self.product: Product = {}
        self.users: dict[int, dict[Multiplicand, None]] = defaultdict(dict)
        taken = {*over, *free(product)}
        for factor, power in product.items():
            if isinstance(factor, Total) and power == 1 and over & factor.free and taken.isdisjoint(factor.over):
                taken |= factor.over
                self.over |= factor.over
                self._multiply(dict(factor.body))
            else:
                self._multiply({factor: power})

    def sum_out(self) -> None:
        """Remove each vertex whose factors are together one law of the logs."""
        size = None
        while size != len(self.over):
            size = len(self.over)
            merges = size <= SHORT or self.diagram.timeline.template.is_static
            for vertex in sorted(self.over, reverse=True):
                users = self.users[vertex]
                if (merges or len(users) == 1) and all(self.product[user] == 1 for user in users):
                    law = joined(self.diagram, users)
                    if law and vertex in law.outcomes:
                        self.over.remove(vertex)
                        self._multiply(dict.fromkeys(users, -1))
                        self._multiply(chain(self.diagram, law.outcomes - {vertex}, law.given))

    def split(self) -> Product:
        """One sum for each group of factors that share summed vertices."""
        rest, left = dict(self.product), set(self.over)
        sums: list[Product] = []

        def linked(vertex: int) -> Iterator[int]:
            for user in self.users[vertex]:
                if user in rest:
                    body[user] = rest.pop(user)
                    yield from user.free & left

        for start in sorted(self.over):
            if start in left:
                body: Product = {}
                over = frozenset(reachable([start], linked))
                left -= over
                sums.append({Total(over, frozenset(body.items()), free(body) - over): 1})
        return times(rest, *sums)

    def _multiply(self, product: Product) -> None:
        for factor, power in product.items():
            vertices = factor.free
            self.diagram.budget.spend(2 + len(vertices) // 2)
            if power := power + self.product.pop(factor, 0):
                self.product[factor] = power
                for vertex in vertices:
                    self.users[vertex][factor] = None
            else:
                for vertex in vertices:
                    del self.users[vertex][factor]


def chain(diagram: Diagram, outcomes: Set[int], given: Vertices) -> Product:
    """P(outcomes | given) by the chain rule, with no needless conditioning."""
    order = sorted(outcomes)
    return {
        ConditionalLaw(frozenset([v]), diagram.boundary({v}, given.union(order[:n]))): 1 for n, v in enumerate(order)
    }


def joined(diagram: Diagram, factors: Iterable[Multiplicand]) -> ConditionalLaw | None:
    """The one law of the logs that is the product of these, if there is one."""
    factors = list(factors)
    laws = [factor for factor in factors if isinstance(factor, ConditionalLaw) and factor.source is Source.LOGS]
    outcomes: Vertices = frozenset().union(*(law.outcomes for law in laws))
    if not laws or len(laws) < len(factors) or len(outcomes) < sum(len(law.outcomes) for law in laws):
        return None
    known = given = free(laws) - outcomes
    for law in sorted(laws, key=lambda law: max(law.outcomes)):
        if not law.given <= known or diagram.is_linked(CONNECTING, law.outcomes, known - law.given, law.given):
            return None
        known |= law.outcomes
    return ConditionalLaw(outcomes, given)


def tidied(diagram: Diagram, product: Product) -> Product:
    """For reading: P(a | b, c) P(b | c) becomes P(a, b | c), and P(a, b | c) / P(b | c) becomes P(a | b, c)."""
    product = times(*({_tidied_sum(diagram, f) if isinstance(f, Total) else f: n} for f, n in product.items()))
    if len(product) > SHORT:
        return product
    laws = sorted(
        (f for f in product if isinstance(f, ConditionalLaw) and f.source is Source.LOGS), key=lambda f: sorted(f.free)
    )
    for inner in laws:
        for outer in laws:
            if product[outer] == product[inner] and outer.given == inner.free:
                merged = ConditionalLaw(outer.outcomes | inner.outcomes, inner.given)
            elif product[outer] == -product[inner] and inner.outcomes < outer.outcomes and inner.given == outer.given:
                rest = outer.outcomes - inner.outcomes
                merged = ConditionalLaw(rest, diagram.boundary(rest, inner.free))
            else:
                continue
            others = {factor: power for factor, power in product.items() if factor not in (inner, outer)}
            return tidied(diagram, times(others, {merged: product[outer]}))
    return product


def _tidied_sum(diagram: Diagram, factor: Total) -> Total:
    body = tidied(diagram, dict(factor.body))
    return Total(factor.over, frozenset(body.items()), free(body) - factor.over)
