"""One analysis from those of a cohort's shards: their mean, as in Zhang, Duchi and Wainwright (2015).

To first order each shard's error is the sum of its influence values, so the mean is as precise as one fit to all.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np

from ..arrays import Array
from .data.shards import Shard
from .inference.estimate import Estimate, Margins
from .report import Evaluation, Headcount


class Averaging:
    """For each shard: the weight of its first states, the labels of any clusters, and the number of its episodes."""

    def __init__(self, starts: Sequence[float], clusters: Sequence[Array | None], episodes: Sequence[int]) -> None:
        self._shares = np.array(starts) / sum(starts)
        labels = [own for own in clusters if own is not None]
        self.clusters = np.unique(np.concatenate(labels)) if labels else None
        if self.clusters is not None:
            self._units = [np.searchsorted(self.clusters, own) for own in labels]
        else:
            places = np.arange(sum(episodes))
            self._units = [np.flatnonzero(Shard(n, len(starts)).holds(places)) for n in range(len(starts))]

    def evaluation(self, parts: Sequence[Evaluation]) -> Evaluation:
        first = parts[0]
        weights = [part.weights for part in parts if part.weights]
        curve = self._curve([part.curve for part in parts])
        estimators = {}
        for name in first.estimators:
            own = [each for part in parts if (each := part.estimators.get(name))]
            is_headline = first.estimators[name] is first.curve[-1]
            estimators[name] = curve[-1] if is_headline else self._estimate(own) if len(own) == len(parts) else None
        return replace(
            first,
            curve=curve,
            upper=first.upper and self._curve([part.upper or [] for part in parts]),
            estimators=estimators,
            # Their ranges differ from shard to shard, so those of one stand for all.
            violations=max(parts, key=lambda part: part.curve[-1].unsupported).violations,
            weights=reduce(add, weights) if weights else None,
            left=None if first.left is None else float(self._shares @ [part.left or 0 for part in parts]),
            notes=_of_most([part.notes for part in parts]),
            estimator_notes=_of_most([part.estimator_notes for part in parts]),
            headcounts=[Headcount(*step) for step in np.sum([part.headcounts for part in parts], axis=0).tolist()],
        )

    def _curve(self, curves: Sequence[Sequence[Estimate]]) -> list[Estimate]:
        return [self._estimate(parts) for parts in zip(*curves, strict=True)]

    def _estimate(self, parts: Sequence[Estimate]) -> Estimate:
        """What no unit shows may be the same error in every shard, so it does not average out."""
        shares = self._shares
        lows, highs = zip(*(part.limits for part in parts), strict=True)
        effective = [part.effective_units for part in parts]
        return Estimate(
            float(shares @ [part.value for part in parts]),
            *self._influence(parts),
            Margins(*np.square(shares @ np.sqrt([part.unshown_variance for part in parts])).tolist()),
            float(shares @ [part.unsupported for part in parts]),
            Margins(*(shares @ [part.doubt for part in parts]).tolist()),
            (min(lows), max(highs)),
            sum(effective) if self.clusters is None else max(effective),
        )

    def _influence(self, parts: Sequence[Estimate]) -> tuple[Array, Array | None]:
        sizes = [len(part.influence) for part in parts]
        if not all(sizes):
            return np.zeros(0), None
        influence = np.concatenate([share * part.influence for share, part in zip(self._shares, parts, strict=True)])
        counts = [part.counts for part in parts if part.counts is not None]
        copies = np.concatenate(counts) if counts else None
        if sizes != list(map(len, self._units)):
            return influence, copies  # Units were pooled at random, and have no order.
        units = np.concatenate(self._units)
        if copies is None:
            return np.bincount(units, influence), None
        most = np.zeros(units.max() + 1)
        np.maximum.at(most, units, copies)
        return np.bincount(units, influence * copies) / most, most


def _of_most(notes: Sequence[list[str]]) -> list[str]:
    """What holds of a few shards only is put down to chance."""
    counts = Counter(note for own in notes for note in dict.fromkeys(own))
    return [note for note, count in counts.items() if 2 * count >= len(notes)]
