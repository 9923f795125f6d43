"""Tests many claims on the same logs, with control of the chance of any false rejection."""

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
    found = []
    for done, (claim, each) in enumerate(zip(claims, map_chunks(partial(evidence, sample), claims), strict=True), 1):
        found += [(claim, each)] if each else []
        progress("testing", done / len(claims))
    found.sort(key=lambda pair: pair[1].log_p)
    adjusted = holm([each.log_p for _, each in found])
    return [Tested(*pair, p) for pair, p in zip(found, adjusted, strict=True)], sample
