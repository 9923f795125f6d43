"""Runs every estimator for one policy, on models that are already set up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..model.mechanisms import NULL, Policy
from .data.sample import Sample, TalliedBlock, require_room
from .estimators import Evidence, estimators
from .estimators.doubly_robust import ESTIMATOR as HEADLINE
from .estimators.doubly_robust import doubly_robust
from .inference.estimate import Estimate
from .inference.violations import positivity_violations
from .inference.weights import WeightSummary
from .nuisance.models import Models
from .plan.design import Design
from .plan.method_choice import is_off_the_grid
from .plan.validity import Adjustment
from .report import Evaluation, why_no_interval
from .sequential import SequentialRegression
from .targets.allowed import forbidden
from .targets.targets import Targets
from .thresholds import MAX_CURVE_STEPS


class PolicyEvaluator:
    """`is_mean_of_logs` says that nobody is lost, so that the value of `null` needs no model."""

    def __init__(self, design: Design, models: Models, over_time: bool, is_mean_of_logs: bool) -> None:
        self.design = design
        self.models = models
        self.is_mean_of_logs = is_mean_of_logs
        self.notes: list[str] = []
        self.is_off_the_grid = False
        self.estimator_notes: list[str] = []
        horizon = design.stages.horizon
        self.steps: Sequence[int] = range(1, horizon + 1) if over_time else [horizon]
        if len(self.steps) > MAX_CURVE_STEPS:
            raise Error(f"a curve can have at most {MAX_CURVE_STEPS:,} steps", help="choose a shorter `horizon`")
        if over_time:
            require_room(len(self.steps) * sum(map(len, models.nodes.tallies)) // 2)
        if models.sample:
            models.sample.curve_steps = len(self.steps)
        self._known: dict[str, Targets] = {}

    def needs_larger_state(self) -> bool:
        """Whether a table that was written by hand lacks rows, and the state does not show what `null` does there."""
        question = self.design.question
        tables = (policy for policy in question.policies or () if policy.has_tables and not policy.provenance)
        if question.fills_tables or self.design.is_biased:
            return False
        return any(self._targets(policy).lacks_rows and not self._targets(policy).sees_null for policy in tables)

    def evaluate(self, policy: Policy) -> Evaluation:
        sample, limit = self.models.sample, self.design.question.options.limit
        if sample and not policy.rules and self.is_mean_of_logs:
            curve = self._mean(sample, self.steps)
            return Evaluation(curve, {estimator.name: curve[-1] for estimator in estimators()})
        targets = self._targets(policy)
        recursion = SequentialRegression(
            targets, self.models.of, self.models.ranges, self.steps, self.design.study.progress
        )
        self._require_allowed(targets, recursion)
        self.is_off_the_grid |= any(
            is_off_the_grid(visit, policy, targets.vocabulary.categories) for visit in recursion.visits
        )
        violations = positivity_violations(recursion.visits, targets.vocabulary, limit + 1)
        if not sample:
            curve = recursion.exact_curve()
            return Evaluation(curve, {"g-formula": curve[-1]}, violations)
        curve = doubly_robust(sample, recursion)
        evidence = Evidence(sample, recursion, curve, self._has_whole_episodes, self._knows_behaviour)
        found = {estimator.name: estimator.estimate(evidence) for estimator in estimators()}
        if not curve[-1].is_determined:
            # The others know nothing of the cells that the logs lack.
            found = {name: each if each is curve[-1] else None for name, each in found.items()}
        self.notes += _disagreements(policy, found)
        self.notes += why_no_interval(f"the value of {policy.name}", curve[-1])
        self.estimator_notes += evidence.notes
        return Evaluation(curve, found, violations, headline_weights(sample, recursion))

    def logged_value(self) -> Estimate | None:
        """The value of `null`, to set beside a policy's. None if the state cannot give it."""
        design = self.design
        sample = self.models.sample
        last = self.steps[-1:]
        assert sample
        if self.is_mean_of_logs:
            return self._mean(sample, last)[-1]
        own = replace(design.requirements, policies=(NULL,)).adjustment(design.adjustment.state)
        if not isinstance(own, Adjustment) or not all(
            map(frozenset.issubset, own.interims, design.adjustment.interims)
        ):
            return None
        if any(ending.kind == "censored" for ending in design.study.endings):
            self.estimator_notes.append("the logged mean is adjusted for censoring")
        recursion = SequentialRegression(
            self._targets(NULL), self.models.quick, self.models.ranges, last, design.study.progress
        )
        return doubly_robust(sample, recursion)[-1]

    def _targets(self, policy: Policy) -> Targets:
        design = self.design
        if policy.name not in self._known:
            targets = self._new_targets(policy)
            if targets.lacks_rows and not (design.is_biased or design.adjustment.needs_trajectories):
                filling = replace(design.requirements, policies=(policy,), fills_tables=True)
                own = filling.adjustment(design.adjustment.state)
                targets.sees_null = isinstance(own, Adjustment) and own.interims == design.adjustment.interims
            self._known[policy.name] = targets
        return self._known[policy.name]

    def _new_targets(self, policy: Policy) -> Targets:
        return Targets(policy, self.design.stages, self.models.nodes, self.design.vocabulary)

    def _mean(self, sample: Sample, steps: Sequence[int]) -> list[Estimate]:
        stages = self.design.stages
        discount = float(self.design.template.model.discount)
        limits = np.zeros(len(steps)), np.zeros(len(steps))
        for span in reversed(stages.spans[1:]):
            own = self.models.ranges[self.models.nodes.number_of(span.stage)]
            limits = own.across(limits, span.steps, discount, np.array(steps))
        means = sample.with_uneven_units(sample.means(partial(_earnings, discount, steps)), None)
        return [
            replace(mean, limits=(low, high)).allowing_for_rare_events(sample.size)
            for mean, low, high in zip(means, *(each.tolist() for each in limits), strict=True)
        ]

    def _require_allowed(self, targets: Targets, recursion: SequentialRegression) -> None:
        for visit in recursion.visits if self.design.template.model.allowed else ():
            if visit.node.role == "decision":
                is_reached = np.asarray(visit.occupancy)[visit.target.point] != 0
                target = visit.target.only(is_reached & ~visit.target.keeps_natural(visit.node))
                k = visit.steps[0]
                points = visit.node.points
                actions = visit.node.options.actions
                is_forbidden = forbidden(
                    targets.stages,
                    k,
                    points,
                    target.point,
                    dict(zip(actions, target.actions, strict=True)),
                    targets.vocabulary,
                    is_lenient=True,
                )
                if is_forbidden.any():
                    row = int(is_forbidden.argmax())
                    value = targets.vocabulary.value
                    cells = [(term, own[row]) for term, own in zip(actions, target.actions, strict=True)]
                    cells += (
                        (term, own[target.point[row]]) for term, own in zip(points.terms, points.columns, strict=True)
                    )
                    shown = ", ".join(f"{term} = {value(term.name, code)!r}" for term, code in cells)
                    fix = "let the policy choose another action there"
                    raise Error(f"{targets.rules.label} breaks `allow` at decision {k}, with {shown}", help=fix)

    @cached_property
    def _has_whole_episodes(self) -> bool:
        sample, design = self.models.sample, self.design
        assert sample
        assert design.study.logs
        followup = sample.cohort.followup
        is_late = design.study.logs.has_late_entries
        is_short = followup.logged_horizon < followup.horizon and design.stages.pools
        return not (design.starts_anywhere or sample.cohort.stretch or is_late or is_short)

    @cached_property
    def _knows_behaviour(self) -> bool:
        requirements = self.design.requirements
        return requirements.unlogged_steps == frozenset() or requirements.follows_state(self.design.adjustment.state)


def _earnings(discount: float, steps: Sequence[int], block: TalliedBlock) -> Array:
    return block.earnings(discount, steps)


def headline_weights(sample: Sample, recursion: SequentialRegression) -> WeightSummary:
    """Each episode's weight is that of its rewards in the headline, added up."""
    scores = recursion.weight_scores()
    summary = WeightSummary()
    for pieces, weights in sample.sums(scores) if scores else ():
        summary.add(pieces, weights[:, 0])
    return summary


def _disagreements(policy: Policy, found: dict[str, Estimate | None]) -> Iterator[str]:
    headline = found[HEADLINE.name]
    for name, other in found.items():
        if headline and headline.interval and other:
            (low, high), (least, most) = headline.interval, other.interval or (other.value, other.value)
            slack = 1e-9 * abs(headline.value) + (0 if other.interval else (high - low) / 2)
            if most < low - slack or least > high + slack:
                yield f"the estimators disagree on {policy.name}: {name} is far from the headline, so a model is off"
