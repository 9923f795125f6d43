"""A claim about a variable that its conditions fix is true by definition. A test would find only its own misfit."""

from collections.abc import Iterable

from ..model.definitions import definitions_in, is_function_of
from ..model.model import Model
from .claims import Claim


def testable(claims: Iterable[Claim], model: Model) -> list[Claim]:
    if not (definitions := definitions_in(model)):
        return list(claims)
    found = []
    for claim in claims:
        given = frozenset(claim.fullest)
        lefts = tuple(term for term in claim.lefts if not is_function_of(term, given, definitions))
        if lefts and not is_function_of(claim.right, given, definitions):
            found.append(claim._replace(lefts=lefts))
    return found
