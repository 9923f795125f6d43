"""Causes that are too faint to draw, and too many to ignore.

One that is missed biases an estimate by about z_A z_Y / sqrt(n) standard errors, where those are its z-scores for the
action and the outcome. Each is small, but many can add up, while adjusting for an idle variable costs next to nothing.
"""

from collections.abc import Collection, Mapping
from itertools import chain
from math import log
from typing import Final

from ..independence.claims import Terms
from ..model.terms import Term
from .blocks import Blocks
from .search import Parents, lag

_BY_CHANCE: Final = 0.5
"""Over the number of candidates, it is the largest product of two p. About three idle ones get in."""
_MOST: Final = 20


def suspects(blocks: Blocks, found: Mapping[Term, Parents], rewarded: Collection[str]) -> Terms:
    """What is new at a decision, and hints at both the action and an outcome."""
    outcomes = [term for term in chain(blocks.early, blocks.late, blocks.final) if term.name in rewarded]
    outcomes = outcomes or [*blocks.late, *blocks.final]
    causes = {cause for action in blocks.actions for cause in found[action].evidence}
    scores: dict[Term, float] = {}
    for action in blocks.actions:
        new = {term: log_p for term, log_p in found[action].faint.items() if not lag(term) and term not in causes}
        for term, log_p in new.items():
            seen = (found[outcome].faint.get(_as_seen_from(outcome, term, blocks), 0) for outcome in outcomes)
            if (score := log_p + min(seen, default=0)) < log(_BY_CHANCE / len(new)):
                scores[term] = min(score, scores.get(term, 0))
    return tuple(sorted(scores, key=scores.__getitem__)[:_MOST])


def _as_seen_from(outcome: Term, term: Term, blocks: Blocks) -> Term:
    """What is early on a row is an outcome of the decision on the row before."""
    if term.index and outcome in blocks.final:
        return Term.at(term.name, "T")
    return Term.at(term.name, "t", -(outcome in blocks.early)) if term.index else term
