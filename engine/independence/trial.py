"""Tests many claims on the same logs: all are screened, and those that stand out get the test itself."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import log
from typing import Final, NamedTuple

from ..model.terms import Term
from ..progress import Progress
from .claims import Claim, Terms
from .dependence import LEVEL, Evidence, Tester
from .screening import Screen

_SLACK: Final = 3
"""By how much the screen may overstate a p."""


class Finding(NamedTuple):
    left: Term
    right: Term
    given: Terms
    evidence: Evidence
    action: Term | None = None
    """One that `left` predicts as well, if that is part of the finding."""


def trial(screen: Screen, claims: Sequence[Claim], count: int, progress: Progress) -> list[Finding]:
    """A finding for each left term. Among `count` tests Holm's method takes a p above 1 / count to 1, and so may we."""
    alike = defaultdict(list)
    for claim in claims:
        alike[tuple((terms, *steps) for terms, steps in claim.given.items())].append(claim)
    findings: list[Finding] = []
    for done, sharing in enumerate(alike.values()):
        progress("testing", done / len(alike))
        findings += _given_the_same(screen, screen.tester, sharing, 1 / max(count, 1))
    return findings


def _given_the_same(screen: Screen, test: Tester, claims: list[Claim], notable: float) -> Iterator[Finding]:
    given, fullest = claims[0].given, claims[0].fullest
    suspects = defaultdict(list)
    for lefts, right, _ in claims:
        log_ps, rows = screen(lefts, right, given)
        is_exact = not test.regression((right,), given).regressors
        for left, log_p, count in zip(lefts, log_ps.tolist(), rows.tolist(), strict=True):
            if log_p <= log(_SLACK * notable) and count:
                suspects[test.sample.presence(left), test.sample.presence(right)].append((left, right))
            else:
                yield Finding(left, right, fullest, Evidence(0, 0, count, is_exact))
    # Those on the same rows come together, and so share one regression.
    for pairs in suspects.values():
        yield from (Finding(*pair, fullest, test(*pair, given, min(LEVEL, notable))) for pair in pairs)
