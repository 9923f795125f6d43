"""A test that some subgroups have the same value."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from ...arrays import Array, ratio
from ..data.sample import Sample, TalliedBlock
from .estimate import Estimate


def heterogeneity(estimates: Sequence[Estimate], clusters: Sequence[Array | None]) -> float | None:
    """The p-value of Wald's statistic for their differences, by Welch's F (1951), since variances are estimated.

    `clusters` label each one's units. One cluster may have episodes in several subgroups, which links their errors.
    """
    count = len(estimates)
    if count < 2 or not all(each.se for each in estimates):
        return None
    variances = np.array([each.se for each in estimates], float) ** 2
    covariances = np.diag(variances)
    labels = [own for own in clusters if own is not None]
    if labels := labels if len(labels) == count else []:
        units = np.unique(np.concatenate(labels))
        influence = np.zeros((count, len(units)))
        for row, estimate, own in zip(influence, estimates, labels, strict=True):
            row[np.searchsorted(units, own)] = estimate.root_influence
        covariances = np.where(np.eye(count, dtype=bool), covariances, influence @ influence.T)
    contrasts = np.diff(np.eye(count), axis=0)
    gaps = contrasts @ [each.value for each in estimates]
    wald = float(gaps @ np.linalg.pinv(contrasts @ covariances @ contrasts.T, hermitian=True) @ gaps)

    shares = ratio(1 / variances, (1 / variances).sum())
    doubt = float(((1 - shares) ** 2 / [each.freedom for each in estimates]).sum())
    statistic = wald / (count - 1) / (1 + 2 * (count - 2) * doubt / (count**2 - 1))
    freedom = (count**2 - 1) / (3 * doubt)
    if labels:
        # Shared clusters are counted once, and the covariances use some of them up, as in Hotelling's T².
        if (left := len(units) - count + 1) < 1:
            return None
        if len(units) < sum(map(len, labels)):
            statistic, freedom = min(statistic, wald / (count - 1) * left / (len(units) - 1)), min(freedom, left)
    return float(fdtrc(count - 1, freedom, max(statistic, 0)))


def clusters_of(sample: Sample) -> Array | None:
    """The sorted labels of its units, if those are clusters."""
    labels = list(sample.map(_clusters)) if sample.cohort.followup.logs.is_clustered else []
    return np.unique(np.concatenate(labels)) if any(map(len, labels)) else None


def _clusters(block: TalliedBlock) -> Array:
    labels, weights = block.pieces.clusters, block.pieces.weights
    return np.zeros(0) if labels is None else np.unique(labels if weights is None else labels[weights > 0])
