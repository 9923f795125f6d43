"""P(outcomes | do(treated), given) in one finite graph: by adjustment if that works, and else by IDC."""

from contextlib import suppress
from functools import cached_property

from ...walks.graph import reachable
from ...walks.kinds import BACKDOOR
from .algebra import SHORT, ConditionalLaw, Product, Total, free, inverse, laws_in, tidied, times, total
from .diagram import Diagram, Vertices
from .tian import Solver, Unidentified


class Effect:
    """Raises `Unidentified` if it has no formula."""

    def __init__(self, diagram: Diagram, outcomes: Vertices, treated: Vertices, given: Vertices) -> None:
        self.diagram = diagram
        self.outcomes = outcomes
        self.treated = treated
        self.given = given
        if self.adjustment is not None:
            return
        # Shpitser and Pearl's IDC. By rule 2, with no open back-door to the outcomes, to see a vertex is to set it.
        self._seen = given
        moved = treated
        for vertex in sorted(given):
            if not diagram.is_linked(BACKDOOR, {vertex}, outcomes, self._seen - {vertex}, avoid=moved | {vertex}):
                self._seen = self._seen - {vertex}
                moved = moved | {vertex}
        self._needed = diagram.ancestors(outcomes | self._seen, diagram.observed - moved)
        self._solver = Solver(diagram, moved)
        self._solver.require(self._needed)

    @cached_property
    def adjustment(self) -> Vertices | None:
        """A small set that, with what is given, meets the back-door criterion."""
        diagram, outcomes, treated, given = self.diagram, self.outcomes, self.treated, self.given
        if not diagram.is_linked(BACKDOOR, treated, outcomes, given, avoid=treated):
            return frozenset()
        affected = frozenset(reachable(treated, lambda vertex: diagram.neighbours(vertex, "->")))
        covariates = diagram.observed - affected - outcomes
        if given & affected or diagram.is_linked(BACKDOOR, treated, outcomes, covariates, avoid=treated):
            return None
        # What tells nothing more about the outcomes, or then about the treatment, sums out of the formula.
        covariates = diagram.boundary(outcomes, covariates | treated) - treated
        return diagram.boundary(treated, covariates | given) - given

    def formula(self) -> Product:
        """Vertices that it can do without are treated as latent, if that makes it shorter."""
        diagram = self.diagram
        best = tidied(self.diagram, self._formula())
        if self.adjustment is not None:
            return best
        named = self.outcomes | self.treated | self.given
        others = sorted(diagram.observed - named) if len(diagram.observed) <= 2 * SHORT else []
        for hidden in filter(None, [free(best) - named, *({vertex} for vertex in others)]):
            with suppress(Unidentified):
                smaller = diagram.hiding(hidden)
                product = tidied(smaller, Effect(smaller, self.outcomes, self.treated, self.given)._formula())
                if _length(product) < _length(best):
                    diagram, best = smaller, product
        return best

    def _formula(self) -> Product:
        diagram, outcomes, covariates = self.diagram, self.outcomes, self.adjustment
        if covariates is None:
            joint = total(diagram, self._needed - outcomes - self._seen, self._solver.kernel(self._needed))
            return times(joint, inverse(total(diagram, outcomes, joint))) if self._seen else joint
        law: Product = {ConditionalLaw(outcomes, diagram.boundary(outcomes, self.treated | self.given | covariates)): 1}
        if not (covariates := covariates & free(law)):
            return law
        law[ConditionalLaw(covariates, diagram.boundary(covariates, self.given))] = 1
        return {Total(covariates, frozenset(law.items()), free(law) - covariates): 1}


def _length(product: Product) -> int:
    return sum(1 + len(law.free) for law, _ in laws_in(product))
