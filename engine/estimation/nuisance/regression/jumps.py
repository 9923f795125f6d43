"""Thresholds at which the outcome jumps, as it does at a guideline's cut-off. A smooth fit would smear them."""

from collections.abc import Iterator, Sequence

import numpy as np

from ....arrays import Array
from ...data.nodes import Node
from .features import Feature


def likeliest_jumps(features: Sequence[Feature], node: Node, residuals: Array) -> Iterator[Array]:
    """By point and option, a step function for each variable at whose threshold the residuals' running sum peaks.

    About a smeared jump the residuals are negative on one side and positive on the other, so the peak is the jump.
    """
    weighted = node.weights * residuals
    everywhere = np.ones(node.options.size, bool)
    each = np.eye(node.options.size, dtype=bool) if 1 < node.options.size <= 4 else ()
    for feature in features:
        for options in (everywhere, *each):
            own = weighted * options[node.option]
            sums = np.cumsum(np.bincount(feature.level[node.point], own, len(feature.levels)))[:-1]
            peak = int(np.abs(sums).argmax())
            # A smooth fit leaves a running sum that wanders less than this by chance.
            if abs(sums[peak]) > 0.5 * np.sqrt((own**2 / node.counts).sum()):
                yield np.outer(feature.level > peak, options).astype(float)
