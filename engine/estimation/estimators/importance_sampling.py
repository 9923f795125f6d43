"""Self-normalised importance sampling of whole episodes, or inverse probability weighting (Hájek 1971; Precup 2000).

    V(g) = Σ w G / Σ w,    w = Π_k g(A_k | S_k) / P(A_k and staying in view | S_k)

G is an episode's discounted total.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from ...arrays import Array
from ...logs.transitions import Seen
from ..data.sample import TalliedBlock
from ..inference.estimate import Estimate
from ..inference.weights import WeightSummary
from ..targets.memory import RememberingNode
from ..thresholds import FEWEST_EFFECTIVE, LEAST_MEAN_WEIGHT
from . import Estimator, Evidence

_Ratios = Mapping[int, Sequence[tuple[range, Array]]]
"""For each tally and run of decisions, the logarithm of each row's factor in w."""


def importance_sampling(evidence: Evidence) -> Estimate | None:
    if not evidence.knows_behaviour:
        evidence.notes.append(
            "importance sampling is left out: the logs' choices depend on a past that the state forgets"
        )
    if not (evidence.knows_behaviour and evidence.has_whole_episodes and (ratios := _log_ratios(evidence))):
        return None
    sample = evidence.sample
    weights = WeightSummary()
    centre = evidence.curve[-1].value
    measure = partial(_weighted, ratios, evidence.recursion.discount, sample.reader.horizon, centre)
    mean_weight, mean_gain = sample.means(measure, lambda pieces, values: weights.add(pieces, values[:, 0]))
    # The mean weight should be 1. Far below that, the logs lack whole kinds of episode that the policy would have.
    if not weights.effective or not mean_weight.interval or mean_weight.interval[1] < LEAST_MEAN_WEIGHT:
        return None
    gain = mean_gain / mean_weight
    if min(weights.effective, evidence.curve[-1].effective_units) < FEWEST_EFFECTIVE:
        return Estimate(centre + gain.value)
    return Estimate(centre + gain.value, gain.influence, gain.counts)


def _log_ratios(evidence: Evidence) -> _Ratios | None:
    sample, horizon = evidence.sample, evidence.sample.reader.horizon
    products: dict[tuple[int, range], Array] = {}
    for visit in evidence.recursion.visits:
        node = visit.node
        stage = sample.stages[visit.node.number]
        seen = visit.node.tally.rows.seen
        assert visit.ratios is not None
        if isinstance(node, RememberingNode) or node.options.is_continuum:
            return None  # An episode's weight is then no product of chances over its rows.
        if node.role == "decision" and len(node.rows) < np.count_nonzero(
            (seen >= Seen.REWARD) & (node.tally.weights > 0)
        ):
            return None  # The regression did without the last step.
        if not visit.precedes_reward and stage.following == stage.decision:
            # Pooled steps take the end of the logs for a loss, which it is not for a whole episode.
            order = sample.cohort.followup.order
            if order.at_end == "censored" or (order.censored and order.losses(visit.steps[0]).after_reward):
                return None
            continue
        first, last = visit.steps[0], visit.steps[-1]
        # After the last decision nothing is lost.
        runs = [(range(first, min(last + 1, horizon)), Seen.END), (range(horizon, last + 1), Seen.REWARD)]
        for steps, enough in (run for run in runs if run[0]):
            product = products.setdefault((node.number, steps), (seen >= enough).astype(float))
            product[node.rows] *= np.maximum(visit.ratios, 0)
    ratios = defaultdict(list)
    for (number, steps), product in products.items():
        ratios[number].append((steps, np.log(product, out=np.full(len(product), -np.inf), where=product > 0)))
    return ratios


def _weighted(ratios: _Ratios, discount: float, horizon: int, centre: float, block: TalliedBlock) -> Array:
    logs = np.zeros(len(block.pieces))
    for part in block.parts:
        for steps, factors in ratios.get(part.number, ()):
            grid, rows = part.grid.during(steps)
            if grid.steps and factors.any():
                logs += grid.by_episode(part.spread(factors, rows))
    weights = np.exp(np.minimum(logs, 100))
    return np.array([weights, weights * (block.earnings(discount, [horizon])[:, 0] - centre)]).T


ESTIMATOR = Estimator("importance sampling", 2, importance_sampling)
