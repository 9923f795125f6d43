"""Verdicts on a state where episodes can end or be lost."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Final

from ..horizons.claim import Failure
from ..model.model import State
from ..walks.search import Budget
from .censoring import Censoring, Interims
from .checks import CENSORING, Checker, Finding
from .conditions import Condition
from .selection import Selection

_NATURAL_CENSORING: Final = "natural censoring"
_TRANSIENT_CENSORING: Final = "transient censoring"


def with_censoring(selection: Selection, criteria: Sequence[str]) -> tuple[str, ...]:
    """What a goal asks of a state, with the loan of stayers for the lost if there is a `censored` condition."""
    if not selection.is_censored:
        return tuple(criteria)
    loan = _NATURAL_CENSORING if "natural" in criteria else _TRANSIENT_CENSORING if "transient" in criteria else None
    return (*criteria, loan or CENSORING)


class Judge(Checker):
    """Each verdict is among the episodes under way, and each witness is in the user's own variables."""

    def __init__(self, selection: Selection, state: State, within: Budget | None = None) -> None:
        super().__init__(selection.problem(state), within)
        self.selection = selection
        self.state = state
        self.loan = cache(self._loan)

    def criterion(self, name: str) -> Finding:
        if name in (CENSORING, _NATURAL_CENSORING, _TRANSIENT_CENSORING):
            return self.loan(name == _NATURAL_CENSORING, name == _TRANSIENT_CENSORING)[0]
        return super().criterion(name)

    def meets(self, goal: Sequence[str]) -> Finding:
        return self.criteria(with_censoring(self.selection, goal))

    def _decide(self, condition: Condition) -> Finding:
        finding = super()._decide(condition)
        if not (finding.failure and self.selection.cause):
            return finding
        told = self.selection.in_own_words(finding.failure)
        return replace(finding, failure=told, as_found=(finding.failure,))

    def _loan(self, needs_null: bool, keeps_law: bool) -> tuple[Finding, Interims]:
        """The verdict on the loan and, if it holds, what each loss is adjusted for."""
        censoring = Censoring(self.selection, self.problem, (), needs_null, keeps_law, within=self.within)
        found, scope = censoring.interims(), self.problem.template.horizon
        if isinstance(found, Failure):
            told, tried = self.selection.in_own_words(found), tuple(censoring.failures)
            return Finding(scope, fails_at=found.horizon, failure=told, broken=CENSORING, as_found=tried), Interims()
        return Finding(censoring.checked_to or scope, complete=not censoring.checked_to), found
