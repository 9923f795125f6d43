"""How like a policy's population the rows that stand for it are, before and after they are weighted.

    d = (mean of x over those rows - mean of x where the policy leads) / standard deviation of x at that decision

This is the target standardised mean difference. The weights are the headline's own, watched as the sweep hands them on.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...expressions.vocabulary import Value
from ...model.mechanisms import Policy
from ...model.terms import Term, quoted
from ..backups.courses import sweep_policy
from ..backups.following import NodeValues, onward
from ..backups.known_chances import backup_for
from ..data.sample import Sample, TalliedBlock
from ..evaluation import targets_for
from ..ledger import Ledger
from ..missing.weighting import WeightedForBlanks
from ..nuisance.models import Models
from ..plan.plan import Plan
from ..sweep import Backed, Continuation
from ..targets.visits import Visit
from ..thresholds import MAX_CURVE_STEPS, MAX_SUBGROUPS


class Imbalance(NamedTuple):
    step: int
    member: Term
    level: Value | None
    """Of a categorical variable, whose share is then compared."""
    before: float | None
    """None if no logged row follows the policy there."""
    after: float | None


@dataclass
class Balance:
    plan: Plan
    policy: Policy
    imbalances: list[Imbalance] = field(default_factory=list)
    shares: dict[int, Array] = field(default_factory=dict)
    """By tally and row, what one copy of its reward counts for in the value."""

    @property
    def sample(self) -> Sample:
        assert self.plan.sample
        return self.plan.sample

    def row_weights(self) -> Iterator[tuple[Array, Array, Array]]:
        """In batches: each row's episode, step and weight. The value is the mean over episodes of Σ weight * reward."""
        shares = self.shares
        if isinstance(self.sample, WeightedForBlanks):
            shares = {number: self.sample.by_transition(number, own) for number, own in shares.items()}
        weights = {number: own[:, 0] * self.sample.episodes for number, own in shares.items()}
        return (batch for block in self.sample.map(partial(_by_row, weights)) for batch in block)


def balance_of(plan: Plan) -> list[Balance]:
    """One for each policy."""
    if plan.stages.horizon > MAX_CURVE_STEPS:
        raise Error(f"balance is shown for at most {MAX_CURVE_STEPS:,} steps", help="choose a shorter `horizon`")
    if plan.requirements.allows_confounding:
        raise Error(
            "no state adjusts for the confounding here, so there is no balance to show", help="see `find state`"
        )
    if plan.is_mean:
        raise Error("the logs followed this policy and lose nobody, so nothing is weighted", help="name another policy")
    models = Models(plan)
    balances = [Balance(plan, policy) for policy in plan.policies]
    with models.fitting():
        for balance in balances:
            targets = targets_for(balance.policy, models)
            watched = partial(_Watched.at, balance, backup_for(balance.policy, models))
            sweep_policy(plan, targets, models.of, watched, [plan.stages.horizon], plan.ranges)
    return balances


@dataclass
class _Watched:
    """Follows the policy, and notes the weights on the way forwards."""

    balance: Balance
    backed: NodeValues

    @classmethod
    def at(
        cls, balance: Balance, backup: Callable[[Visit, Continuation], Backed], visit: Visit, continuation: Continuation
    ) -> "_Watched":
        backed = backup(visit, continuation)
        assert isinstance(backed, NodeValues)
        return cls(balance, backed)

    @property
    def values(self) -> Array:
        return self.backed.values

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        balance, visit, continuation = self.balance, self.backed.visit, self.backed.continuation
        node, k = visit.node, continuation.k
        weights = self.backed.fit.weights(arriving)
        flow = weights * node.weights
        if k:
            shares = balance.shares.setdefault(node.number, np.zeros((len(node.tally), 1)))
            node.add_by_row(shares, (balance.plan.discount ** (k - 1) * weights * node.tilt * node.pays)[:, None])
        # Where nobody decides anything, only the losses are weighted.
        is_shown = node.options.actions or not balance.plan.template.actions
        if node.role == "decision" and is_shown and arriving.any():
            balance.imbalances += self._imbalances(arriving, flow)
        return onward(node.following, flow, continuation)

    def _imbalances(self, arriving: Array, flow: Array) -> Iterator[Imbalance]:
        node, target = self.backed.visit.node, self.backed.visit.target
        unweighted = node.tally.weights[node.rows]
        # A shifted or continuous action is one that hardly any row took, so there all rows stand for the policy.
        if not (self.balance.policy.natural_terms or node.options.is_continuum):
            unweighted = unweighted * target.at_rows(node)
        before, after = (np.bincount(node.point, each, node.points.size) for each in (unweighted, flow))
        for member, column in zip(node.points.terms, node.points.columns, strict=True):
            for level, values in _measures(self.balance.plan, member.name, column):
                spread = _spread(values, node.mass)
                if spread and not member.is_natural:
                    wanted = np.average(values, weights=arriving)
                    gaps = (_gap(values - wanted, each, spread) for each in (before, after))
                    yield Imbalance(self.backed.continuation.k, member, level, *gaps)


def _measures(plan: Plan, name: str, column: Array) -> Iterator[tuple[Value | None, Array]]:
    """A quantity as it is, and names by the share of each. Of two, one says it all."""
    if name not in plan.categorical:
        yield None, column.astype(float)
        return
    codes = np.unique(column).tolist()
    if len(codes) > MAX_SUBGROUPS:
        message = f"balance is shown for at most {MAX_SUBGROUPS} categories, and `{quoted(name)}` has more"
        raise Error(message, help="group them in the logs")
    for code in codes[len(codes) == 2 :]:
        yield plan.vocabulary.value(name, code), (column == code) * 1.0


def _spread(values: Array, mass: Array) -> float:
    """0 for a member that is the same in all rows, such as one that lies before the start."""
    if not (mass.any() and np.ptp(values[mass > 0])):
        return 0.0
    return float(np.sqrt(np.average((values - np.average(values, weights=mass)) ** 2, weights=mass)))


def _gap(excess: Array, weights: Array, spread: float) -> float | None:
    return round(float(weights @ excess / weights.sum() / spread), 12) + 0.0 if weights.sum() > 0 else None


def _by_row(weights: dict[int, Array], block: TalliedBlock) -> list[tuple[Array, Array, Array]]:
    batches = []
    for part in (part for part in block.parts if part.number in weights and part.size):
        steps, episodes = part.grid.places()
        batches.append((block.pieces.ids[episodes], steps, part.spread(weights[part.number])))
    return batches
