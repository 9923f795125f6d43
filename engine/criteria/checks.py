"""Runs the conditions on a state over every horizon that the model asks about."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from typing import Final, Literal

from ..horizons.claim import Claim, Failure, Verdict
from ..horizons.decide import decide
from ..walks.search import Budget
from .conditions import ABOUT_MEMORY, CRITERIA, Condition
from .process import Problem

CENSORING: Final = "censoring"


@dataclass(frozen=True)
class Finding(Verdict):
    broken: Condition | Literal["censoring"] | None = None
    as_found: tuple[Failure, ...] = ()
    """For a search, the paths before they were put in the user's words. To pass, a state must close one of them."""

    @property
    def witnesses(self) -> tuple[Failure, ...]:
        return self.as_found or ((self.failure,) if self.failure else ())


class Checker:
    """Decides each condition once, however many criteria share it."""

    def __init__(self, problem: Problem, within: Budget | None = None) -> None:
        self.problem = problem
        self.within = within
        self.condition = cache(self._decide)

    def criterion(self, name: str) -> Finding:
        return all_of(map(self.condition, CRITERIA[name]))

    def criteria(self, names: Iterable[str]) -> Finding:
        return all_of(map(self.criterion, names))

    def _decide(self, condition: Condition) -> Finding:
        return finding_of(condition, decide(claim_of(self.problem, condition), self.within))


def claim_of(problem: Problem, condition: Condition) -> Claim:
    return Claim(problem.template, problem.extent, lambda T, t: condition(problem.at(T), t))


def finding_of(condition: Condition, verdict: Verdict) -> Finding:
    failure = verdict.failure
    if failure and condition in ABOUT_MEMORY:
        failure = replace(failure, path=failure.path.reversed())
    return Finding(verdict.scope, verdict.complete, verdict.fails_at, failure, condition if failure else None)


def all_of(findings: Iterable[Finding]) -> Finding:
    """The first to fail, by preference one with a path to show. If none fails, the one that proves least."""
    findings = list(findings)
    if failed := [(f.fails_at, not f.failure.path.arrows, n) for n, f in enumerate(findings) if f.failure]:
        return findings[min(failed)[2]]
    return min(findings, key=lambda finding: (finding.complete, finding.scope or 0))
