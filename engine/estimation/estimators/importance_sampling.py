"""Self-normalised importance sampling of whole episodes, or inverse probability weighting (Hájek 1971; Precup 2000).

    V(g) = Σ w G / Σ w,    w = Π_k g(A_k | S_k) / P(A_k and staying in view | S_k)

G is an episode's discounted total.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...arrays import Array, ratio
from ...logs.transitions import Seen
from ...model.expressions import terms_in
from ...model.mechanisms import Policy
from ...policies.rules import only_leaves_to_null
from ..data.nodes import Node
from ..data.sample import TalliedBlock
from ..inference.estimate import Estimate
from ..inference.weights import WeightSummary
from ..nuisance.protocol import NO_LIMITS, Nuisance
from ..plan.weighting import why_weights_mislead
from ..targets.memory import RememberingNode
from ..targets.products import importance_ratios, inverse_propensities
from ..targets.visits import Visit
from ..thresholds import FEWEST_EFFECTIVE, LEAST_MEAN_WEIGHT
from . import Estimator, Evidence

_Ratios = Mapping[int, Sequence[tuple[range, Array]]]
"""For each tally and run of decisions, the logarithm of each row's factor in w."""


def importance_sampling(evidence: Evidence) -> Estimate | None:
    plan = evidence.models.plan
    if why := why_weights_mislead(plan):
        evidence.notes.append(f"importance sampling is left out: {why}")
        return None
    if not plan.has_whole_episodes or (plan.method == "regression" and not _is_ever_followed(evidence)):
        return None
    if not (ratios := _log_ratios(evidence, _ratios)):
        return None
    sample = evidence.sample
    weights = WeightSummary()
    centre = evidence.curve[-1].value
    measure = partial(_weighted, ratios, plan.discount, sample.reader.horizon, centre)
    mean_weight, mean_gain = sample.means(measure, lambda pieces, values: weights.add(pieces, values[:, 0]))
    # The mean weight should be 1. Far below that, the logs lack whole kinds of episode that the policy would have.
    if not weights.effective or not mean_weight.interval or mean_weight.interval[1] < LEAST_MEAN_WEIGHT:
        return None
    gain = mean_gain / mean_weight
    if min(weights.effective, evidence.curve[-1].effective_units) < FEWEST_EFFECTIVE:
        return Estimate(centre + gain.value)
    return Estimate(centre + gain.value, gain.influence, gain.counts)


def _is_ever_followed(evidence: Evidence) -> bool:
    """Whether some episode keeps to the policy throughout. If none does, no chances need be fitted."""
    if not (ratios := _log_ratios(evidence, lambda visit, _: np.sign(visit.target.at_rows(visit.node)))):
        return False
    return bool(evidence.sample.means(partial(_weights, ratios))[0].value)


def _log_ratios(evidence: Evidence, ratios_at: Callable[[Visit, Evidence], Array | None]) -> _Ratios | None:
    sample, horizon = evidence.sample, evidence.sample.reader.horizon
    products: dict[tuple[int, range], Array] = {}
    for visit, stay in evidence.ledger.stays.items():
        node = visit.node
        stage = sample.stages[visit.node.number]
        seen = visit.node.tally.rows.seen
        if isinstance(node, RememberingNode) or node.options.is_continuum:
            return None  # An episode's weight is then no product of chances over its rows.
        if node.role == "decision" and stage.following == stage.decision and _skips_rows(node):
            return None  # The regression did without the last step.
        if not node.precedes_reward and stage.following == stage.decision:
            # Pooled steps take the end of the logs for a loss, which it is not for a whole episode.
            order = sample.cohort.followup.order
            if order.at_end == "censored" or (order.censored and order.losses(stay.steps[0]).after_reward):
                return None
            continue
        if (factors := ratios_at(visit, evidence)) is None:
            return None
        first, last = stay.steps[0], stay.steps[-1]
        # After the last decision nothing is lost.
        runs = [(range(first, min(last + 1, horizon)), Seen.END), (range(horizon, last + 1), Seen.REWARD)]
        for steps, enough in (run for run in runs if run[0]):
            product = products.setdefault((node.number, steps), (seen >= enough).astype(float))
            product[node.rows] *= factors
    ratios = defaultdict(list)
    for (number, steps), product in products.items():
        ratios[number].append((steps, np.log(product, out=np.full(len(product), -np.inf), where=product > 0)))
    return ratios


def _skips_rows(node: Node) -> bool:
    return len(node.rows) < int(np.count_nonzero((node.tally.rows.seen >= Seen.REWARD) & (node.tally.weights > 0)))


def _ratios(visit: Visit, evidence: Evidence) -> Array | None:
    """For each row, the policy's chance of it over the logs'. None where no model of the logs' choices gives that."""
    node, target, models = visit.node, visit.target, evidence.models
    if node.role != "decision" or not node.options.actions:
        return _inverse_chances_of_showing(node, visit.nuisance)
    reads_natural = _computes_with_natural(evidence.policy)
    if node.tally.rows.propensities is not None and not reads_natural:
        inverse = inverse_propensities(models.plan.nodes, node, target, models.quick)
        factors = np.zeros(len(node.tally))
        factors[node.rows] = importance_ratios(node, target, inverse[node.rows])
        acting = models.plan.nodes.untilted(node.number)[0].without_options()
        if node.points is acting.points:  # Otherwise a node of the natural action stands for those who took none.
            factors[acting.rows] *= _inverse_chances_of_showing(acting, models.quick(acting))
        return np.asarray(factors[node.rows])
    if models.plan.method == "tables":
        return visit.nuisance.fit(np.zeros((len(node.rows), 1)), visit.supported, NO_LIMITS).weights(node.mass)
    if not (reads_natural or target.is_natural.any()):
        return ratio(target.at_rows(node), visit.nuisance.propensities())
    if not target.is_natural.all():
        is_plain = node.shows_all and not reads_natural
        return importance_ratios(node, target, ratio(1, visit.nuisance.propensities())) if is_plain else None
    staying = replace(node, role="loss")
    return _inverse_chances_of_showing(staying, models.quick(staying))


def _computes_with_natural(policy: Policy) -> bool:
    """Whether it does more with a natural action than leave a whole decision to it."""
    names = {rule.target.name for rule in policy.rules}
    own = (({rule.target.name: rule.expression}, terms_in(rule.expression)) for rule in policy.rules)
    return any(
        term.is_natural and (len(names) > 1 or not only_leaves_to_null(term, rule))
        for rule, terms in own
        for term in terms
    )


def _inverse_chances_of_showing(node: Node, nuisance: Nuisance) -> Array:
    return np.ones(len(node.rows)) if node.shows_all else ratio(1, nuisance.propensities())


def _weights(ratios: _Ratios, block: TalliedBlock) -> Array:
    logs = np.zeros(len(block.pieces))
    for part in block.parts:
        for steps, factors in ratios.get(part.number, ()):
            grid, rows = part.grid.during(steps)
            if grid.steps and factors.any():
                logs += grid.by_episode(part.spread(factors, rows))
    return np.asarray(np.exp(np.minimum(logs, 100))[:, None])


def _weighted(ratios: _Ratios, discount: float, horizon: int, centre: float, block: TalliedBlock) -> Array:
    weights = _weights(ratios, block)
    return np.hstack([weights, weights * (block.earnings(discount, [horizon]) - centre)])


ESTIMATOR = Estimator("importance sampling", 2, importance_sampling)
