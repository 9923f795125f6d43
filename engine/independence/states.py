"""What a state claims: that nothing forgotten predicts what comes next, and that nothing left out confounds."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache
from itertools import filterfalse
from math import log
from typing import Final, NamedTuple

from ..criteria.checks import Checker
from ..criteria.process import Problem, Process
from ..criteria.separation import Sides, separation
from ..model.terms import Step, Term
from ..progress import Progress
from ..walks.graph import ARROWS
from .claims import Claim, Given, Terms, alike, term_of
from .defined import testable
from .screening import Screen
from .trial import Finding, trial

MAX_GROWING_STEPS: Final = 30


class StateClaims(NamedTuple):
    forgotten: list[Claim]
    """Earlier members and actions are independent of what comes next, given S_t and A_t.

    The paper's Assumption 2 leaves A_t out. This form follows from `check sharp`, and is what estimates rest on.
    """
    actions: list[Claim]
    """The other logged variables are independent of A_t, given S_t. A valid state need not make this true."""
    news: list[Claim]
    """They are independent of what comes next, given S_t and A_t. Nor this; but a confounder breaks both."""
    last: int
    """The last t that is covered."""

    @property
    def comparisons(self) -> int:
        outside = {left for claim in self.actions for left in claim.lefts}
        return sum(len(claim.lefts) for claim in self.forgotten) + len(outside)


class _Decision(NamedTuple):
    """At some steps that look alike."""

    steps: range
    state: Terms
    actions: Terms
    news: Terms
    forgotten: Terms
    outside: Terms
    earliest: int
    """The offset of step 1."""


def state_claims(problem: Problem, horizon: int, logged: Collection[str], depth: int, is_running: bool) -> StateClaims:
    process, last = problem.at(horizon), horizon
    margin = problem.extent.margin + depth
    if any(term.index and term.index.first.anchor != term.index.last.anchor for term in problem.state.members):
        last = margin = min(horizon, MAX_GROWING_STEPS)
    decisions = [_decision(process, steps, logged, depth) for steps in alike(last, margin)]
    families = (
        _gathered([(d, d.forgotten, d.news, d.state + d.actions) for d in decisions]),
        _gathered([(d, d.outside, d.actions, d.state) for d in decisions]),
        _gathered([(d, d.outside, d.news, d.state + d.actions) for d in decisions]),
    )
    open_ones = (testable(each, problem.template.model) for each in families)
    forgotten, actions, news = ([c.after_the_start() if is_running else c for c in each] for each in open_ones)
    return StateClaims(forgotten, actions, news, last)


def state_findings(screen: Screen, claims: StateClaims, problem: Problem, progress: Progress) -> list[Finding]:
    """A variable outside the state gets one finding, with the larger of its two p (an intersection-union test)."""
    count = claims.comparisons
    of_actions = _strongest(trial(screen, claims.actions, count, progress))
    telling = {left for left, found in of_actions.items() if found.evidence.log_p < -log(count)}
    news = [claim._replace(lefts=tuple(filter(telling.__contains__, claim.lefts))) for claim in claims.news]
    of_news = _strongest(trial(screen, [claim for claim in news if claim.lefts], count, progress))
    is_unconfounded = cache(lambda: Checker(problem).criterion("unconfounded").holds)

    def is_connected(found: Finding) -> bool:
        return not separation(Sides(problem.template, [found.left], [found.right], found.given)).holds

    findings = trial(screen, claims.forgotten, count, progress)
    for left, first in of_actions.items():
        second = of_news.get(left, first._replace(evidence=first.evidence._replace(log_p=0)))
        log_p = max(first.evidence.log_p, second.evidence.log_p)
        # A collider between a cause of each predicts both, and must stay out of the state.
        if log_p < -log(count) and is_unconfounded() and is_connected(first) and is_connected(second):
            log_p = 0
        findings.append(second._replace(evidence=second.evidence._replace(log_p=log_p), action=first.right))
    return findings


def _strongest(findings: list[Finding]) -> dict[Term, Finding]:
    """For each left term, with its p adjusted for the number of its findings."""
    by_left = defaultdict(list)
    for found in findings:
        by_left[found.left].append(found)
    strongest = {}
    for left, own in by_left.items():
        best = min(own, key=lambda found: (found.evidence.log_p, -found.evidence.rows))
        log_p = min(0, best.evidence.log_p + log(len(own)))
        strongest[left] = best._replace(evidence=best.evidence._replace(log_p=log_p))
    return strongest


def _decision(process: Process, steps: range, logged: Collection[str], depth: int) -> _Decision:
    timeline, t = process.timeline, steps[0]
    template = timeline.template
    pinned = {v for term in process.members(t) if not term.moves for v in timeline.select(term)}
    state, news, is_forgotten = process.state(t), sorted(process.news(t + 1)), process.forgotten(t)
    variables = [template.numbers[name] for name in template.observed_names if name in logged]
    recent = [v for variable in variables for v in timeline.copies(variable, range(max(1, t - depth), t + 1))]
    linked = [v for new in news for arrow in ARROWS for v in timeline.neighbours(new, arrow) if is_forgotten(v)]
    older = [v for v in linked if timeline.step(v) >= t - template.extent.lag]
    known = [v for v in sorted({*recent, *older}, reverse=True) if timeline.known(v) <= t and v not in state]

    def spelt(vertices: Iterable[int]) -> Terms:
        return tuple(term_of(timeline, v, Step("", 0) if v in pinned else Step("t", t)) for v in vertices)

    forgotten, outside = spelt(filter(is_forgotten, known)), spelt(filterfalse(is_forgotten, known))
    return _Decision(steps, spelt(sorted(state)), spelt(process.actions(t)), spelt(news), forgotten, outside, 1 - t)


def _gathered(parts: list[tuple[_Decision, Terms, Terms, Terms]]) -> Iterator[Claim]:
    """From the left terms, right terms and conditions of each decision. Lefts of the same ones share a claim.

    A term that reaches before step 1 has no rows there, so it may as well apply.
    """
    applies = [set(lefts) for _, lefts, _, _ in parts]
    groups = defaultdict(list)
    for left in dict.fromkeys(left for _, lefts, _, _ in parts for left in lefts):
        offset = min(left.offsets(), default=0)
        groups[tuple(n for n, part in enumerate(parts) if left in applies[n] or offset < part[0].earliest)].append(left)
    for numbers, lefts in groups.items():
        by_right: dict[Term, Given] = defaultdict(dict)
        for decision, _, rights, given in (parts[n] for n in numbers):
            for right in rights:
                by_right[right].setdefault(given, []).append(decision.steps)
        yield from (Claim(tuple(lefts), right, given) for right, given in by_right.items())
