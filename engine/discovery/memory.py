"""Whether a variable's memory ends. A lasting hidden cause, or a running total, shows as memory that does not."""

from collections.abc import Mapping
from math import exp, log
from typing import Final

from ..independence.claims import Terms
from ..independence.dependence import Evidence
from ..model.terms import Term
from .search import Test, lag, log_priors, strongest

LEVEL: Final = 0.02
"""The chance of any false alarm from older steps, over all variables."""
_SHORTEST_TAIL: Final = 3
_FAINT: Final = log(1e-15)
"""A step with two thirds of the effect of one that has this p is often missed."""


def older_cause(test: Test, effect: Term, parents: Terms, older: Terms, level: float) -> Term | None:
    """One of `older` that still predicts the variable, given its parents."""
    priors = log_priors(effect, older)
    rough = dict(zip(older, test.screen(older, effect, parents), strict=True))
    found = strongest(test, effect, parents, rough, priors, log(level), set())
    if found and test(found, effect, parents, bar := level * exp(priors[found])).log_p <= log(bar):
        return found
    return None


def fading_cause(evidence: Mapping[Term, Evidence]) -> Term | None:
    """The oldest of many steps of one variable whose effects only fade out of sight, so that more would follow."""
    for name in dict.fromkeys(term.name for term in evidence):
        steps = sorted((term for term in evidence if term.name == name), key=lag)
        if len(steps) >= _SHORTEST_TAIL and lag(steps[_SHORTEST_TAIL - 1]) - lag(steps[0]) < _SHORTEST_TAIL:
            newest, oldest = evidence[steps[0]], evidence[steps[-1]]
            if oldest.log_p > _FAINT and oldest.share < newest.share / 2:
                return steps[-1]
    return None
