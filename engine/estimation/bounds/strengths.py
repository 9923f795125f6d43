"""A scale for the strength of confounding: how strong each member of the state would be, if it were hidden.

Hiding U leaves Q / P within the range of the odds ratio (Tan 2006)

    odds(a | s, u) / odds(a | s)
"""

from collections import defaultdict
from dataclasses import replace
from typing import Final

import numpy as np

from ...arrays import Array, grouped
from ..data.nodes import Node
from .switches import BehaviourPolicies, BehaviourPolicy

COVERED: Final = 0.95
"""The share of the logged decisions that a member's strength covers. Its largest odds ratio would be mostly noise."""
_MOST_STAGES: Final = 5
_SUREST: Final = 0.999


def member_strengths(behaviours: BehaviourPolicies) -> dict[str, float]:
    """The strongest first. Over a long horizon, a few decisions stand for the rest."""
    nodes = (behaviours.node(node.number) for node in behaviours.models.plan.nodes.decisions)
    decisions = [node for node in nodes if node.options.actions and node.points.terms and len(node.rows)]
    spaced = np.unique(np.linspace(0, len(decisions) - 1, min(len(decisions), _MOST_STAGES)).round().astype(int))
    found: dict[str, list[tuple[Array, Array]]] = defaultdict(list)
    for node in (decisions[number] for number in spaced):
        log_odds = _log_odds(behaviours.of(node))
        for position, term in enumerate(node.points.terms):
            hidden = BehaviourPolicy(behaviours.models, _without(node, position))
            found[term.plain()].append((np.abs(log_odds - _log_odds(hidden)), node.weights))
    strengths = {}
    for name, parts in found.items():
        gaps, weights = map(np.concatenate, zip(*parts, strict=True))
        strengths[name] = float(np.exp(np.quantile(gaps, COVERED, weights=weights, method="inverted_cdf")))
    return dict(sorted(strengths.items(), key=lambda pair: -pair[1]))


def _log_odds(behaviour: BehaviourPolicy) -> Array:
    """Of the action that each row took."""
    chances = np.clip(behaviour.fit.values[behaviour.node.point, behaviour.node.option], 1 - _SUREST, _SUREST)
    return np.asarray(np.log(chances / (1 - chances)))


def _without(node: Node, position: int) -> Node:
    points = node.points
    terms = (*points.terms[:position], *points.terms[position + 1 :])
    columns = [*points.columns[:position], *points.columns[position + 1 :]]
    state = grouped(columns, points.size).ids if points.folds is None else points.state
    return replace(node, points=replace(points, terms=terms, columns=columns, state=state))
