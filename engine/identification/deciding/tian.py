"""The ID algorithm in Tian's form. Q[D] is the law of the vertices D when all other observed vertices are set."""

from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from .algebra import ConditionalLaw, Product, inverse, times, total
from .diagram import Diagram, Vertices


@dataclass(frozen=True)
class Hedge:
    """Hidden causes link all of `outer`, and all of `inner`. Within `outer`, each vertex is an ancestor of `inner`.

    `inner` matters to the outcome and holds nothing that is set. `outer` holds it, and the set vertices `treated`.
    """

    outer: tuple[str, ...]
    inner: tuple[str, ...]
    treated: tuple[str, ...]


class Unidentified(Exception):
    def __init__(self, hedge: Hedge) -> None:
        self.hedge = hedge


class Solver:
    def __init__(self, diagram: Diagram, treated: Vertices) -> None:
        self.diagram = diagram
        self.treated = treated
        self._districts = diagram.districts(diagram.observed)
        self._routes: dict[Vertices, list[tuple[Vertices, Vertices]]] = {}
        self._kernels: dict[Vertices, Product] = {}

    def require(self, vertices: Set[int]) -> list[Vertices]:
        """The districts of `vertices`. Raises `Unidentified` unless Q of each is identified."""
        districts = sorted(set(self.diagram.districts(vertices).values()), key=max)
        for district in districts:
            if district not in self._routes:
                self._routes[district] = list(self._route(district))
        return districts

    def kernel(self, vertices: Set[int]) -> Product:
        """Q[vertices]."""
        districts = self.require(vertices)
        for district in districts:
            if district not in self._kernels:
                self._kernels[district] = self._follow(district)
        return times(*map(self._kernels.__getitem__, districts))

    def _route(self, target: Vertices) -> Iterator[tuple[Vertices, Vertices]]:
        """Narrow the target's district down to it: to its ancestors there, then to its district among those."""
        diagram = self.diagram
        member = min(target)
        district = self._districts[member]
        while district != target:
            ancestors = diagram.ancestors(target, district)
            if ancestors == district:
                sets = district, target, district & self.treated
                raise Unidentified(Hedge(*(tuple(map(diagram.label, sorted(each))) for each in sets)))
            district = diagram.districts(ancestors)[member]
            yield ancestors, district

    def _follow(self, target: Vertices) -> Product:
        district = self._districts[min(target)]
        kernel: Product = {self._laws[vertex]: 1 for vertex in sorted(district)}
        for ancestors, narrower in self._routes[target]:
            kernel = self._part(total(self.diagram, district - ancestors, kernel), ancestors, narrower)
            district = narrower
        return kernel

    def _part(self, kernel: Product, vertices: Vertices, district: Vertices) -> Product:
        """Q of one district of `vertices`: the product of the laws of its members, each given all before it."""
        laws = []
        first = min(district)
        for is_inside, run in groupby(sorted((v for v in vertices if v >= first), reverse=True), district.__contains__):
            earlier = total(self.diagram, set(run), kernel)
            if is_inside:
                laws += [kernel, inverse(earlier)]
            kernel = earlier
        return times(*laws)

    @cached_property
    def _laws(self) -> dict[int, ConditionalLaw]:
        """Given all before it, a vertex depends only on its district so far and that district's parents."""
        laws = {}
        for vertex, district in self.diagram.growing_districts(self.diagram.observed):
            self.diagram.budget.spend(len(district.family) // 2)
            laws[vertex] = ConditionalLaw(frozenset([vertex]), frozenset(district.family - {vertex}))
        return laws
