"""The value of a policy in the tables: the g-formula, with the tables' own shares."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..simulation.categories import Vocabulary
from .policies import Choices
from .tabular import Tables

_NEGLIGIBLE = 1e-12


class Estimate(NamedTuple):
    earned: float
    """What the policy earns for as long as it stays in cells that the tables have."""
    unsupported: float
    """The chance that it leaves them."""


def evaluate_policy(choices: Choices, tables: Tables, vocabulary: Vocabulary) -> Estimate:
    layout, discount = choices.layout, choices.layout.template.model.discount
    reach, earned, unsupported = tables.opening, 0.0, 0.0
    for first, stop in pairwise([*choices.starts, layout.horizon + 1]):
        cells, following = tables.cells[layout.kind(first)], layout.following(first)
        chances = choices.chances(first, cells, vocabulary)
        moves = cells.moves[following].T if following else None
        goes_on = np.diff(cells.moves[following].indptr) > 0 if following else True
        lost = 1 - np.bincount(cells.state, chances * goes_on)
        lost[lost < _NEGLIGIBLE] = 0
        for k in range(first, stop):
            flow = reach[cells.state] * chances
            earned += discount ** (k - 1) * float((flow * cells.rewards).sum())
            unsupported += float((reach * lost).sum())
            reach = reach if moves is None else moves @ flow
    return Estimate(earned, min(1.0, unsupported))
