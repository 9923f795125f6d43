"""A stage's tables as a decision problem: the reward of each cell, and where it leads if nobody is lost."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array, diags_array

from ..arrays import Array, grouped, ratio
from ..estimation.data.nodes import Node
from ..estimation.nuisance.tables import CellMeans
from ..estimation.plan.plan import Plan
from ..estimation.targets.allowed import forbidden
from ..estimation.targets.target import Target
from .policy_iteration import TIE, best_cells, first_cells


@dataclass(eq=False)
class TransitionKernel:
    """Its states are the points that have a cell, numbered from 0."""

    node: Node
    points: Array
    """The point of each state."""
    state: Array
    """That of each cell. The cells are in sorted order."""
    option: Array
    counts: Array
    rewards: Array
    reward_variance: float
    """Within cells."""
    to_points: Any
    """From each cell, the chance of each point of the next decision."""
    going: Array
    """The chance that the episode goes on, whether or not the logs show where to."""

    def moves(self, following: "TransitionKernel") -> Any:
        """Among states that have a cell. A cell never seen to reach one moves as its state's commonest, or all, do."""
        moves = csr_array(self.to_points[:, following.points])
        known = moves.sum(axis=1)
        is_stranded = (known < TIE) & (self.going > TIE)
        if np.allclose(known, self.going, rtol=1e-14, atol=0) or not known.any():
            return moves
        counts = self.counts * (known >= TIE)
        donors = best_cells(self.state, first_cells(self.state), counts)[0][self.state]
        donors = np.where(is_stranded, np.where(counts[donors] > 0, donors, counts.argmax()), np.arange(len(known)))
        return csr_array(diags_array(ratio(self.going, known[donors])) @ moves[donors])


def kernel_of(plan: Plan, number: int, k: int) -> TransitionKernel:
    """Without the cells that `allow` rules out at decision k."""
    decision, *losses = plan.nodes.of(number)
    size = plan.nodes.following_size(number)
    # Backwards through the losses. Two columns: the reward, and the chance that the episode is over.
    to_points: Any = None
    ahead = np.zeros((size, 2))
    shown = np.ones(size)
    for node in (*reversed(losses), decision):
        table = CellMeans(node)
        goes_on = np.flatnonzero(node.following >= 0)
        onward = csr_array(
            (np.ones(len(goes_on)), (goes_on, node.following[goes_on])), shape=(len(node.rows), len(ahead))
        )
        outcomes = np.column_stack([node.rewards, node.following < 0]) + onward @ ahead
        ahead = table.averaging @ outcomes
        shown = table.averaging @ np.where(node.pays, 1, np.asarray(onward @ shown))
        to_points = table.averaging @ (onward if to_points is None else onward @ to_points)
        if node is not decision:
            target = Target.as_logged(node)
            to_cells = table.policy_matrix(target.only(table.supports(target.point, target.option)))
            ahead, shown, to_points = to_cells @ ahead, to_cells @ shown, to_cells @ to_points
    rewards = ratio(ahead[:, 0], shown)
    # A cell whose reward was always censored is worse than any other.
    rewards[shown == 0] = rewards.min(initial=0) - 1e-3 * np.abs(rewards).max(initial=0) - 1e-9
    spread = decision.weights @ (outcomes[:, 0] - ahead[table.cell, 0]) ** 2 + decision.tally.squares
    freedom = decision.weights.sum() - (table.weights / table.counts).sum()

    options = decision.options
    actions = {term: column[table.option] for term, column in zip(options.actions, options.columns, strict=True)}
    kept = np.flatnonzero(~forbidden(plan.stages, k, decision.points, table.state, actions, plan.vocabulary))
    state, examples = grouped([table.state[kept]], len(kept))
    return TransitionKernel(
        decision,
        table.state[kept][examples],
        state,
        table.option[kept],
        table.counts[kept],
        rewards[kept],
        float(ratio(spread, freedom)),
        to_points[kept],
        1 - ahead[kept, 1],
    )
