"""Follows a policy through a decision whose kernel is as bad, or as good, as an instrument allows:

    V(s) = min Σ_a g(a | s) E[R + V' | s, do(a)]        over the laws of response types that give P(A, N | s, Z)

The programme's dual solution is the influence function. Picking the best of several duals flatters the bound, by at
most sqrt(2 log levels) standard errors in each state, and the interval allows for that.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...arrays import Array, grouped, ratio
from ...logs.transitions import Seen
from ..bounds.adversary import LOWER, Adversary, Prospect, Side, limit
from ..data.nodes import Node
from ..hedges.first_stage import members_of
from ..hedges.response_types import ResponseTypes, Solution
from ..ledger import Ledger
from ..sweep import Continuation
from ..targets.visits import Visit
from .following import onward


class Responses:
    """The response types of each state of a decision. Here a state lacks the instrument, as does the next one."""

    def __init__(self, node: Node, instrument: int | None, next_instrument: int | None) -> None:
        points, rows = node.points, node.tally.rows
        self.node = node
        self.state, self.examples = grouped([c for n, c in enumerate(points.columns) if n != instrument], points.size)
        reached = (column[node.rows] for n, column in enumerate(rows.reached) if n != next_instrument)
        # Rewards that differ by a rounding error are one outcome.
        rewards = np.round(node.rewards / (np.abs(node.rewards).max() or 1), 10)
        self._outcome = grouped([rewards, rows.seen[node.rows] == Seen.END, *reached], len(node.rows)).ids
        self._level = np.zeros(len(node.rows), int) if instrument is None else points.columns[instrument][node.point]
        self.rows = members_of(self.state[node.point], len(self.examples))

    @cached_property
    def types(self) -> list[ResponseTypes | None]:
        node = self.node
        columns = self._level, node.option, self._outcome, node.weights, node.counts
        return [ResponseTypes(*(each[rows] for each in columns)) if len(rows) else None for rows in self.rows]


class WorstKernel:
    """What follows a decision, by the point of view of an adversary who pushes the value to one side."""

    def __init__(self, responses: Responses, adversary: Adversary, side: Side, continuation: Continuation) -> None:
        node = responses.node
        self.responses = responses
        self.side = side
        self.continuation = continuation
        self.outcomes = continuation.outcomes(node)[:, 0]
        later, (counts,) = continuation.later[:, 0], continuation.counts
        prospect = Prospect(self.outcomes, counts, later, continuation.limits, continuation.later_limits)
        worst = adversary.worst(node, prospect, side)
        self.unseen = worst.unseen[responses.examples]
        """By state and option, the worst outcome that is possible."""
        self.ahead = np.full(self.unseen.shape, -1) if worst.following is None else worst.following[responses.examples]

    def solved(self, state: int, chances: Array) -> tuple[float, Solution | None]:
        """The bound for these chances of each option, and what attains it."""
        types, unseen = self.responses.types[state], self.unseen[state]
        if types is None:
            return float(chances @ unseen), None
        worth = np.concatenate([self.outcomes[self.responses.rows[state][types.examples]], unseen[types.options]])
        solution = types.least(-self.side * worth * chances[types.options][types.action])
        never_taken = np.delete(chances, types.options) @ np.delete(unseen, types.options)
        return -self.side * solution.value + float(never_taken), solution


@dataclass
class BoundedValues:
    kernel: WorstKernel
    visit: Visit

    def __post_init__(self) -> None:
        kernel, responses = self.kernel, self.kernel.responses
        self._chances = self.visit.target.by_option(responses.node)[responses.examples]
        self._solved = [kernel.solved(state, own) for state, own in enumerate(self._chances)]
        unlogged = (1 - self._chances.sum(axis=1)) * limit(kernel.continuation.limits, kernel.side)
        self.values: Array = (np.array([value for value, _ in self._solved]) + unlogged)[responses.state, None]

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        """The chances go forward under the worst kernel."""
        kernel, responses, node = self.kernel, self.kernel.responses, self.visit.node
        ledger.book_visit(self.visit, arriving)
        masses = np.bincount(responses.state, arriving)
        influence, weights, flow = np.zeros((3, len(node.rows)))
        unseen = masses[:, None] * self._chances
        optimism = 0.0
        for state, (types, rows, (_, solution)) in enumerate(
            zip(responses.types, responses.rows, self._solved, strict=True)
        ):
            if types and solution:
                terms = -kernel.side * masses[state] * types.shares * solution.slopes
                influence[rows] = ratio(terms, node.weights[rows])
                weights[rows] = masses[state] / node.weights[rows].sum()
                optimism += np.sqrt(2 * np.log(len(types.counts)) * (terms**2 / node.counts[rows]).sum())
                leads = unseen[state, types.options][types.action] * solution.chances
                flow[rows[types.examples]], unseen[state, types.options] = np.split(leads, [len(types.examples)])
        ledger.book_influence(node, influence[:, None], weights[:, None])
        ledger.book_doubt(*((optimism, 0) if kernel.side == LOWER else (0, optimism)))
        chances = onward(node.following, flow, kernel.continuation)
        return np.asarray(chances + onward(kernel.ahead.ravel(), unseen.ravel(), kernel.continuation))
