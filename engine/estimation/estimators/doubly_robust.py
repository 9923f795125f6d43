"""The doubly robust, or one-step, estimator (Robins, Rotnitzky and Zhao 1994; Kallus and Uehara 2020): the headline.

    V(g) = mean of V_1(S_1) + Σ_k w_k (R + V_{k+1}(S') - Q_k(S, A))

It is right if, at each node, either Q or w is. Its influence values are the terms of that mean.
"""

from dataclasses import replace

import numpy as np

from ...arrays import ratio
from ...logs.transitions import Seen
from ..data.sample import Sample
from ..inference.estimate import Estimate, Margins
from ..ledger import Ledger
from . import Estimator


def doubly_robust(sample: Sample, ledger: Ledger) -> list[Estimate]:
    """One for each column of the ledger."""
    values = np.clip(ledger.plug_in + ledger.correction, *ledger.limits)
    estimates = sample.with_uneven_units(sample.estimates(values, ledger.scores), ledger.weight_scores())
    effective = _effective_units(sample, ledger)
    rewards = _seen_rewards(sample)
    doubt = ledger.doubt + np.maximum([-ledger.drift, ledger.drift], 0)
    return [
        replace(
            estimate,
            unshown_variance=Margins(*[float(ledger.unshown_variance[n])] * 2),
            unsupported=min(1.0, float(ledger.unsupported[n])),
            doubt=Margins(*doubt[:, n].tolist()),
            limits=(float(ledger.limits[0][n]), float(ledger.limits[1][n])),
        )
        .allowing_for_rare_events(effective)
        .resting_on(rewards)
        for n, estimate in enumerate(estimates)
    ]


def _seen_rewards(sample: Sample) -> float:
    pairs = zip(sample.stages, sample.tallies, strict=True)
    paying = [tally for stage, tally in pairs if stage.payment or stage.is_last]
    return sum(float(tally.counts @ (tally.rows.seen >= Seen.REWARD)) for tally in paying) or np.inf


def _effective_units(sample: Sample, ledger: Ledger) -> float:
    """Kish's number, at the stage whose rewards rest on the fewest."""
    sizes = [np.inf]
    for number, weights in ledger.weights.items():
        tally = sample.tallies[number]
        shares = np.abs(weights) * tally.weights
        if (
            tally.rows.rewards.any() or sample.stages[number].payment or sample.stages[number].is_last
        ) and shares.any():
            sizes.append(shares.sum() / ratio(shares**2, tally.counts).sum())
    return float(min(sizes))


ESTIMATOR = Estimator("doubly robust", 3, lambda evidence: evidence.curve[-1])
