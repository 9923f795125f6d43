"""Influence values, added up within independent units."""

from collections.abc import Iterable
from typing import Final

import numpy as np

from ...arrays import Array
from ...logs.episodes import Logs
from ...logs.recording import recording_of
from ...logs.units import Pieces

_MOST_UNITS: Final = 2**21
_MOST_VALUES: Final = 2**24
"""Influence values that are kept for an estimate, and for a curve. Past either, units are pooled at random."""


def influence_by_unit(blocks: Iterable[tuple[Pieces, Array]], logs: Logs, steps: int = 1) -> tuple[Array, Array | None]:
    """From the influence of one copy of each piece, in columns: that of each unit, and how many it stands for.

    A count repeats a piece, and a sampling weight magnifies it. A cluster is the sum of all that it holds.
    `steps` is the length of the question's curves: all its estimates must have the same units.
    """
    episodes, is_survey = logs.episodes, logs.is_survey
    parts = []
    counts = []
    labels = []
    pooled = None
    for number, (pieces, influence) in enumerate(blocks):
        weights = np.ones(len(pieces)) if pieces.weights is None else pieces.weights
        if pieces.clusters is not None:
            own, cluster = np.unique(pieces.clusters[weights > 0], return_inverse=True)
            parts.append(_sums(cluster, (weights[:, None] * influence)[weights > 0], len(own)))
            labels.append(own)
            counts.append(_largest(cluster, weights[weights > 0], len(own)))
        elif _is_pooled(episodes, steps):
            # Random signs keep the sum of squares, whatever the counts: this is a count sketch.
            random = np.random.default_rng(number)
            groups = min(_MOST_UNITS // 32, _MOST_VALUES // 16 // steps)
            scale = (weights if is_survey else np.sqrt(weights)) * (
                2 * random.integers(2, size=len(weights), dtype=np.int8) - 1
            )
            sums = _sums(random.integers(groups, size=len(weights)), scale[:, None] * influence, groups)
            pooled = sums if pooled is None else pooled + sums
        elif pieces.weights is None:
            parts.append(influence)
        else:
            parts.append((weights[:, None] * influence if is_survey else influence)[weights > 0])
            counts += [] if is_survey else [weights[weights > 0]]
    if pooled is not None:
        return pooled, None
    if labels:
        own, cluster = np.unique(np.concatenate(labels), return_inverse=True)
        sums = _sums(cluster, np.concatenate(parts), len(own))
        if not recording_of(logs).counts_clusters:
            return sums, None
        copies = _largest(cluster, np.concatenate(counts), len(own))
        return sums / copies[:, None], copies
    return np.hstack([part.T for part in parts]).T, np.concatenate(counts) if counts else None


def may_be_uneven(logs: Logs, steps: int = 1) -> bool:
    """Whether a few units may bear much of an estimate, as `influence_by_unit` gives them. It never pools clusters."""
    return logs.is_clustered or (logs.is_survey and not _is_pooled(logs.episodes, steps))


def _is_pooled(episodes: int, steps: int) -> bool:
    return episodes > min(_MOST_UNITS, _MOST_VALUES // steps)


def _largest(groups: Array, values: Array, size: int) -> Array:
    largest = np.zeros(size)
    np.maximum.at(largest, groups, values)
    return largest


def _sums(groups: Array, values: Array, size: int) -> Array:
    return np.column_stack([np.bincount(groups, column, size) for column in values.T])
