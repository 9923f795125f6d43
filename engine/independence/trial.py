"""Tests many claims on the same logs, with control of the chance of any false rejection."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Final, NamedTuple

from ..chunks import map_chunks
from ..logs.followup import Followup
from ..progress import Progress
from .claims import Claim
from .dependence import Evidence, evidence, holm
from .sample import MAX_ROWS, Sample

_ALL_ROWS: Final = 20_000_000
"""Over all claims together."""
_FEWEST_ROWS: Final = 10_000
_BATCH_ROWS: Final = 2_000_000
"""Over the claims that are tested at once. It bounds the memory."""


class Tested(NamedTuple):
    claim: Claim
    evidence: Evidence
    p: float
    """Adjusted by Holm's method."""


def trial(followup: Followup, claims: list[Claim], progress: Progress) -> tuple[list[Tested], Sample]:
    """The claims on which the logs bear, with the most contradicted first."""
    names = {term.name for claim in claims for given in claim.given for term in (claim.left, claim.right, *given)}
    progress("reading the logs", None)
    sample = Sample(followup, sorted(names), min(MAX_ROWS, max(_FEWEST_ROWS, _ALL_ROWS // max(len(claims), 1))))
    # Holm's method takes a p above this to about 1.
    notable = 1 / max(len(claims), 1)
    batches = list(_batches(sample, claims))
    found: list[tuple[Claim, Evidence]] = []
    done = 0
    for batch, results in zip(batches, map_chunks(partial(evidence, sample, notable), batches), strict=True):
        found += ((claim, each) for claim, each in zip(batch, results, strict=True) if each)
        done += len(batch)
        progress("testing", done / len(claims))
    found.sort(key=lambda pair: pair[1].log_p)
    adjusted = holm([each.log_p for _, each in found])
    return [Tested(*pair, p) for pair, p in zip(found, adjusted, strict=True)], sample


def _batches(sample: Sample, claims: list[Claim]) -> Iterator[list[Claim]]:
    """Claims that have the same conditions and rows, and so can share one regression."""
    alike: dict[Hashable, list[Claim]] = defaultdict(list)
    for claim in claims:
        conditions = tuple((given, *steps) for given, steps in claim.given.items())
        alike[conditions, sample.presence(claim.left), sample.presence(claim.right)].append(claim)
    size = max(1, _BATCH_ROWS // max(len(sample.owners), 1))
    for same in alike.values():
        yield from (same[start : start + size] for start in range(0, len(same), size))
