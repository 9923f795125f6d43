"""Cross-fitting: each quarter of the units judges the policies that were learned from the others."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...estimation.holdout.split import Roster
from ...estimation.inference.estimate import Estimate, Margins
from ...estimation.study import Study
from ...planning.learning import provenance_for

FOLDS: Final = 4


@dataclass(frozen=True, eq=False)
class Fold:
    """A `Share`: one fold, or with `is_training` all the others."""

    ranks: Array
    """Of each episode's unit, in an order that has nothing to do with the logs' own."""
    number: int
    stretch: int | None
    splits_counts: bool
    is_training: bool = False

    def weights(self, first: int, weights: Array, stretches: int) -> Array:
        ranks = self.ranks[first : first + len(weights)]
        if self.splits_counts and not self.stretch:
            parts = np.random.default_rng(first).multinomial(weights.astype(np.int64), [1 / FOLDS] * FOLDS)
            held = np.tile(parts[:, self.number], (stretches, 1)).astype(float)
        else:
            turns = ranks + bool(self.stretch) * np.arange(stretches)[:, None]
            held = weights * (turns % FOLDS == self.number)
        return np.asarray(weights - held if self.is_training else held)


def folds_of(study: Study) -> list[Fold]:
    """The units are those that `learn` would hold out."""
    if not study.logs:
        raise Error("there are no logs to compare states on", help='`load "logs.csv"`, or `simulate 1000 episodes`')
    roster = Roster(study.logs, study.template.observed_names)
    if (provenance := provenance_for(roster, study.template)).threshold is None:
        raise Error("there are too few episodes to hold any out, so states cannot be compared", help="log more")
    ranks = np.unique(roster.identities, return_inverse=True)[1]
    splits_counts = study.logs.has_counts and not study.logs.is_clustered
    return [Fold(ranks, number, provenance.stretch, splits_counts) for number in range(FOLDS)]


def averaged(estimates: Sequence[Estimate]) -> Estimate:
    """The mean of some estimates that have no unit in common."""
    count = len(estimates)
    value = float(np.mean([each.value for each in estimates]))
    unsupported = float(np.mean([each.unsupported for each in estimates]))
    if any(each.se is None for each in estimates):
        return Estimate(value, unsupported=unsupported)
    counts = [np.ones(len(each.influence)) if each.counts is None else each.counts for each in estimates]
    centred = (
        each.influence - np.average(each.influence, weights=n) for each, n in zip(estimates, counts, strict=True)
    )
    return Estimate(
        value,
        np.concatenate(list(centred)) / count,
        np.concatenate(counts),
        Margins(*(np.mean([each.unshown_variance for each in estimates], axis=0) / count).tolist()),
        unsupported,
        Margins(*np.mean([each.doubt for each in estimates], axis=0).tolist()),
        (min(each.limits[0] for each in estimates), max(each.limits[1] for each in estimates)),
        sum(each.effective_units for each in estimates),
    )
