"""Checks that logged propensities are what they are taken for."""

import numpy as np

from ...arrays import ratio
from ...errors import Error
from ..thresholds import INVERSE_PROPENSITY_ERRORS, MOST_INVERSE_PROPENSITY
from .nodes import Nodes


def require_chances_of_the_actions_taken(nodes: Nodes) -> None:
    """If they are, then for each action a the mean of 1(A = a) / P is at most 1."""
    for node in nodes.decisions:
        if (logged := node.tally.rows.propensities) is None or not len(node.rows):
            continue
        weights = node.tally.weights[node.rows] * ratio(1, logged[node.rows]) / node.mass.sum()
        means = np.bincount(node.option, weights)
        errors = np.sqrt(np.bincount(node.option, ratio(weights**2, node.counts)))
        if (is_off := means > np.maximum(MOST_INVERSE_PROPENSITY, 1 + INVERSE_PROPENSITY_ERRORS * errors)).any():
            raise Error(
                "the propensities are not the chances of the actions that were taken: "
                f"weighted by their inverses, one action's rows make {means[is_off].max():.2g} times all the rows",
                help="if `P` is the chance that `A` is 1, write `propensity if(A == 1, P, 1 - P)`",
            )
