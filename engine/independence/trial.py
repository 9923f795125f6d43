"""Tests many claims on the same logs, with control of the chance of any false rejection."""

from collections.abc import Hashable, Iterator
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, grouped
from ..chunks import map_chunks
from ..logs.followup import Followup
from ..progress import Progress
from .claims import Claims
from .dependence import EVIDENCE, evidence, holm
from .sample import MAX_ROWS, TestedRows

_ALL_ROWS: Final = 20_000_000
"""Over all claims together."""
_FEWEST_ROWS: Final = 10_000
_BATCH_ROWS: Final = 2_000_000
"""Over the claims that are tested at once. It bounds the memory."""


class Trial(NamedTuple):
    """The arrays are by claim on which the logs bear, with the most contradicted first."""

    claims: Array
    """Their numbers."""
    evidence: Array
    p: Array
    """Adjusted by Holm's method."""
    sample: TestedRows


def trial(followup: Followup, claims: Claims, progress: Progress) -> Trial:
    progress("reading the logs", None)
    count = max(len(claims), 1)
    sample = TestedRows(followup, sorted(claims.names()), min(MAX_ROWS, max(_FEWEST_ROWS, _ALL_ROWS // count)))

    def tested(batch: Array) -> Array:
        (lefts, ones), (rights, others) = (claims.distinct(ends[batch]) for ends in (claims.lefts, claims.rights))
        given = claims.blocks[claims.owners[batch[0]]].given
        # Holm's method takes a p above 1 / count to about 1.
        return evidence(sample, lefts, rights, given, (ones, others), notable=1 / count)

    batches = list(_batches(sample, claims))
    found = np.zeros(len(claims), EVIDENCE)
    done = 0
    for batch, results in zip(batches, map_chunks(tested, batches), strict=True):
        found[batch] = results
        done += len(batch)
        progress("testing", done / count)
    order = np.argsort(found["log_p"], kind="stable")
    order = order[found["rows"][order] > 0]
    return Trial(order, found[order], holm(found["log_p"][order]), sample)


def _batches(sample: TestedRows, claims: Claims) -> Iterator[Array]:
    """The numbers of claims that have the same conditions and rows, and so can share one regression."""
    if not len(claims):
        return
    conditions = _numbered([tuple((given, *steps) for given, steps in each.given.items()) for each in claims.blocks])
    keys = [conditions[claims.owners]]
    for ends in (claims.lefts, claims.rights):
        terms, places = claims.distinct(ends)
        keys.append(_numbered([sample.presence(term) for term in terms])[places])
    alike = grouped(keys, len(claims)).ids
    size = max(1, _BATCH_ROWS // max(len(sample.owners), 1))
    for same in np.split(np.argsort(alike, kind="stable"), np.cumsum(np.bincount(alike))[:-1]):
        yield from np.array_split(same, -(-len(same) // size))


def _numbered(keys: list[Hashable]) -> Array:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])
