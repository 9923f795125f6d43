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

_LEVEL: Final = log(0.02)
_MOST: Final = 20


def suspects(blocks: Blocks, found: Mapping[Term, Parents], outcomes: Collection[str]) -> Terms:
    """What is new at a decision, and hints at the action and at an outcome: the product of its two p is small."""
    rewarded = [term for term in chain(blocks.early, blocks.late, blocks.final) if term.name in outcomes]
    causes = {cause for action in blocks.actions for cause in found[action].evidence}
    scores: dict[Term, float] = {}
    for action in blocks.actions:
        for term, log_p in found[action].faint.items():
            # What is early on a row is an outcome of the decision on the row before.
            seen = (found[each].faint.get(term.shifted(-(each in blocks.early)), 0) for each in rewarded)
            if not lag(term) and term not in causes and (score := log_p + min(seen, default=0)) < _LEVEL:
                scores[term] = min(score, scores.get(term, 0))
    return tuple(sorted(scores, key=scores.__getitem__)[:_MOST])
