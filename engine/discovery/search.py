"""The parents of one variable: the fewest of its candidates that screen off the rest.

This is Margaritis and Thrun's grow-shrink search for a Markov boundary, taking the strongest candidate first.
"""

from collections.abc import Mapping, Sequence
from math import exp, log
from typing import Final, NamedTuple, Protocol

from ..independence.claims import Terms
from ..independence.dependence import Evidence
from ..model.terms import Term

LEVEL: Final = 0.03
"""The chance that a variable gets any false parent."""
MOST_PARENTS: Final = 30
_OWN_PAST: Final = 10
"""How much likelier a variable's own last value is to be a parent than another's is."""
_SLACK: Final = log(3)
"""By how much the screen may overstate a p."""
_MOST_TRIED: Final = 8
_TRUSTED: Final = 4
_OVERWHELMING: Final = log(1e-3)
"""The first few parents need only a screened p this far below the level. All are tested at the end."""


class Test(Protocol):
    """Of conditional independence."""

    def __call__(self, left: Term, right: Term, given: Terms, notable: float) -> Evidence:
        """A p above `notable` may be too small."""

    def screen(self, lefts: Terms, right: Term, given: Terms) -> Sequence[float]:
        """A rough log p for each of `lefts`."""

    def pair(self, lefts: Terms, right: Term, given: Terms) -> tuple[Terms, float]:
        """Two that predict `right` together, and a log p that is adjusted for the choice."""


class Parents(NamedTuple):
    evidence: dict[Term, Evidence]
    """For each parent, given the others. Its p is adjusted for the number of candidates."""
    faint: dict[Term, float]
    """The rough log p of each other candidate, given the parents."""
    is_complete: bool
    """False if the search stopped at `MOST_PARENTS`."""


def parents_of(test: Test, effect: Term, candidates: Terms, known: Terms) -> Parents:
    """`known` are the declared parents, which stay whatever the evidence."""
    priors = log_priors(effect, candidates)
    parents, refused = known, set[Term]()
    faint: dict[Term, float] = {}
    while len(parents) < len(known) + MOST_PARENTS:
        rest = tuple(term for term in candidates if term not in parents)
        faint = dict(zip(rest, test.screen(rest, effect, parents), strict=True))
        if found := strongest(test, effect, parents, faint, priors, log(LEVEL), refused):
            parents += (found,)
            continue
        pair, log_p = test.pair(rest, effect, parents)
        if log_p > log(LEVEL / 2):
            break
        parents += pair
    is_complete = len(parents) < len(known) + MOST_PARENTS

    def weighed(parent: Term) -> Evidence:
        others, prior = tuple(term for term in parents if term != parent), priors.get(parent, 0)
        return _adjusted(test(parent, effect, others, LEVEL * exp(prior)), prior)

    while True:
        evidence = {parent: weighed(parent) for parent in reversed(parents)}
        spare = [term for term, own in evidence.items() if term not in known and own.log_p > log(LEVEL)]
        if not spare:
            return Parents(evidence, faint, is_complete)
        weakest = max(spare, key=lambda term: (evidence[term].log_p, -evidence[term].share))
        parents = tuple(term for term in parents if term != weakest)


def strongest(
    test: Test,
    effect: Term,
    given: Terms,
    rough: Mapping[Term, float],
    priors: Mapping[Term, float],
    log_level: float,
    refused: set[Term],
) -> Term | None:
    """The first that the test confirms, of those that the screen puts first. The others are added to `refused`."""
    scores = {term: score for term, log_p in rough.items() if (score := log_p - priors[term]) < log_level + _SLACK}
    # Rounding lets the first of two duplicate columns win everywhere.
    for term in sorted(scores, key=lambda term: (term in refused, float(f"{scores[term]:.3g}")))[:_MOST_TRIED]:
        is_plain = len(given) < _TRUSTED and scores[term] < log_level + _OVERWHELMING
        if is_plain or test(term, effect, given, 0).log_p - priors[term] <= log_level:
            return term
        refused.add(term)
    return None


def log_priors(effect: Term, candidates: Terms) -> dict[Term, float]:
    """How the level is shared among the candidates. A false edge does more harm the longer its lag."""
    weights = [
        _OWN_PAST if term.name == effect.name and lag(term) == 1 else 1 / max(lag(term), 1) for term in candidates
    ]
    total = sum(weights)
    return {term: log(weight / total) for term, weight in zip(candidates, weights, strict=True)}


def lag(term: Term) -> int:
    return -term.index.first.offset if term.index and term.index.first.anchor else 0


def _adjusted(evidence: Evidence, log_prior: float) -> Evidence:
    return evidence._replace(log_p=min(0, evidence.log_p - log_prior))
