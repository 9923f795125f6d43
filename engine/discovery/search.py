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
_OWN_PAST: Final = 10
"""How much likelier a variable's own last value is to be a parent than another's is."""
_SLACK: Final = log(3)
"""By how much the screen may overstate a p."""
_SHORT: Final = 3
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
    """False if the search stopped at its limit."""


def parents_of(test: Test, effect: Term, candidates: Terms, known: Terms, most: int, summaries: Terms = ()) -> Parents:
    """`known` are the declared parents, which stay whatever the evidence. Up to `most` others are sought.

    The `summaries` that predict anything enter first. Otherwise enough of their terms would, and keep them out.
    """
    priors = log_priors(effect, candidates)
    summaries = tuple(term for term in summaries if term not in known)
    rough = zip(summaries, test.screen(summaries, effect, known) if summaries else (), strict=True)
    parents, refused = (*known, *(term for term, log_p in rough if log_p < log(LEVEL) + priors[term])), set[Term]()
    # Long lags are costly to screen and seldom matter, so they wait until the short ones have nothing more to give.
    pool = tuple(term for term in candidates if lag(term) <= _SHORT)
    while True:
        rest = tuple(term for term in pool if term not in parents)
        faint = dict(zip(rest, test.screen(rest, effect, parents), strict=True))
        if found := strongest(test, effect, parents, faint, priors, log(LEVEL), refused):
            added: Terms = (found,)
        elif len(pool) < len(candidates):
            pool = candidates
            continue
        else:
            pair, log_p = test.pair(rest, effect, parents)
            added = pair if log_p <= log(LEVEL / 2) else ()
        if not added or len(parents) >= len(known) + most:
            return Parents(_pruned(test, effect, parents, known, priors), faint, is_complete=not added)
        parents += added


def _pruned(
    test: Test, effect: Term, parents: Terms, known: Terms, priors: Mapping[Term, float]
) -> dict[Term, Evidence]:
    """Without those that the others screen off. They go one by one, since two may stand in for each other."""

    def weighed(parent: Term) -> Evidence:
        prior = priors.get(parent, 0)
        evidence = test(parent, effect, tuple(term for term in parents if term != parent), LEVEL * exp(prior))
        return evidence._replace(log_p=min(0, evidence.log_p - prior))

    while True:
        evidence = {parent: weighed(parent) for parent in reversed(parents)}
        spare = [term for term, own in evidence.items() if term not in known and own.log_p > log(LEVEL)]
        if not spare:
            return dict(reversed(evidence.items()))
        for parent in sorted(spare, key=lambda term: (-evidence[term].log_p, evidence[term].share)):
            if len(parents) == len(evidence) or weighed(parent).log_p > log(LEVEL):
                parents = tuple(term for term in parents if term != parent)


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
