"""Decides a claim for the model's horizon, or for all of them, in time that does not depend on the horizon."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf, lcm
from typing import Final

from ..errors import Error
from ..walks.search import Budget, Exhausted, Question, shortest_walk
from ..walks.walk import Walk
from .claim import POSING, Claim, Failure, Verdict
from .folding import folds_clear
from .pumping import future_repetition, past_repetition

WORK: Final = 10_000_000
"""Edges followed before a proof is given up: some ten seconds."""
_FEW_STEPS: Final = 4


def decide(claim: Claim, within: Budget | None = None) -> Verdict:
    """`within` is the budget of a larger job. If that runs out, so does the job: `Exhausted` is raised."""
    horizon = claim.template.horizon
    scan = _Scan(claim, within)
    try:
        if horizon is None:
            failure = scan.first_failure(None)
        elif claim.slides or claim.lasts:
            failure = scan.first_failure(horizon)
        else:
            failure = scan.failure_like(horizon)
            if failure and not claim.extent.names_horizon:
                failure = scan.first_failure(failure.horizon)
    except Exhausted:
        if within:
            within.spend(0)
        if horizon is None and scan.cleared:
            return Verdict(scan.cleared, complete=False)
        raise Error(
            f"this check needs more than the limit of {WORK:,} search steps",
            help="declare a shorter `horizon`, or use fewer numbered steps and shorter lags",
        ) from None
    if failure and horizon and claim.extent.names_horizon:
        return Verdict(horizon, fails_at=horizon, failure=_moved_to(claim, failure, horizon, within))
    return Verdict(horizon, fails_at=failure.horizon if failure else None, failure=failure)


class _Scan:
    def __init__(self, claim: Claim, within: Budget | None) -> None:
        self.claim = claim
        self.budget = Budget(WORK, within)
        self.long = 2 * claim.extent.margin
        self.cleared = 0
        """No horizon up to this one fails."""

    def first_failure(self, limit: int | None) -> Failure | None:
        """A failure at the smallest horizon that has one, up to `limit`."""
        claim = self.claim
        if limit is None or limit >= self.long or (claim.slides and claim.lasts):
            # Folding is only a short cut, so it must leave work for the rest.
            with suppress(Exhausted):
                if folds_clear(claim, Budget(WORK // 2, self.budget.within)):
                    return None
        failure = self._scan_to(min(self.long, limit or self.long))
        if failure or self.cleared == limit:
            return failure
        enough = past_repetition(claim, self.budget).onset + future_repetition(claim, self.budget).onset
        return self._scan_to(min(enough, limit or enough))

    def failure_like(self, horizon: int) -> Failure | None:
        """A failure at this horizon, or at a shorter one that has the same answer."""
        if horizon > self.long:
            with suppress(Exhausted):
                if folds_clear(self.claim, Budget(WORK // 2, self.budget.within), only_long=True):
                    return None
            past, future = past_repetition(self.claim, self.budget), future_repetition(self.claim, self.budget)
            period = lcm(past.period, future.period)
            horizon -= max(0, (horizon - past.onset - future.onset - period) // period) * period
        return self._failure_at(horizon)

    def _scan_to(self, last: int) -> Failure | None:
        # Where a failure persists at longer horizons, gallop to one and bisect back.
        persists = self.claim.slides or self.claim.lasts
        failing = None
        while not failing and self.cleared < last:
            failing = self._probe(min(last, max(self.cleared + 1, 2 * self.cleared * persists)))
        if not failing:
            return None
        self.budget.left = inf
        while failing > self.cleared + 1:
            failing = self._probe((self.cleared + failing) // 2) or failing
        return self._failure_at(failing)

    def _probe(self, horizon: int) -> int | None:
        """The horizon, if it fails."""
        if any(self._open_walks(horizon, self.claim.steps(horizon))):
            return horizon
        self.cleared = horizon
        return None

    def _failure_at(self, horizon: int) -> Failure | None:
        """The failure with the shortest walk, at the first step that has one so short."""
        found = self._open_walks(horizon, self.claim.steps(horizon))
        best = min(found, key=lambda each: len(each[2].arrows), default=None)
        return best and Failure.of(self.claim.template, horizon, *best)

    def _open_walks(self, horizon: int, steps: range) -> Iterator[tuple[int, Question, Walk[int]]]:
        if len(steps) > _FEW_STEPS and self.claim.slides and self.claim.lasts:
            # A step with as much past as the last of these, and as much future as the first, fails if any of them does.
            if self._ask(horizon + len(steps) - 1, steps[-1])[1]:
                yield from self._open_walks(horizon, steps[: len(steps) // 2])
                yield from self._open_walks(horizon, steps[len(steps) // 2 :])
            return
        for t in steps:
            question, walk = self._ask(horizon, t)
            if walk:
                yield t, question, walk

    def _ask(self, horizon: int, t: int) -> tuple[Question, Walk[int] | None]:
        question = self.claim.ask(horizon, t)
        self.budget.spend(POSING + len(question.given))
        return question, shortest_walk(question, self.budget)


def _moved_to(claim: Claim, failure: Failure, horizon: int, within: Budget | None) -> Failure:
    """The same failure at a longer horizon. A path too long to write out stays where it was found."""
    gap = horizon - failure.horizon
    if not gap:
        return failure

    with suppress(Exhausted, Error):
        if claim.slides:
            given = map(claim.template.vertex, sorted(claim.ask(horizon, failure.step + gap).given))
            return Failure(horizon, failure.step + gap, failure.path.map(lambda v: v.shifted(gap)), tuple(given))
        for t in (failure.step, failure.step + gap)[: 1 + claim.stepwise]:
            question = claim.ask(horizon, t)
            with suppress(Exhausted):
                if walk := shortest_walk(question, Budget(WORK // 10, within)):
                    return Failure.of(claim.template, horizon, t, question, walk)
    return failure
