"""One policy's value by every estimator, on models that are already set up."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..arrays import Array
from ..model.mechanisms import NULL, Policy
from .backups.courses import sweep_policy
from .backups.following import following
from .backups.known_chances import backup_for
from .data.sample import Sample, TalliedBlock
from .estimators import Evidence, estimators
from .estimators.doubly_robust import ESTIMATOR as HEADLINE
from .estimators.doubly_robust import doubly_robust
from .inference.estimate import Estimate
from .inference.violations import positivity_violations
from .inference.weights import WeightSummary
from .ledger import Ledger
from .nuisance.models import Models
from .plan.plan import Plan
from .remedies import remedies
from .report import Evaluation, why_no_interval
from .targets.allowed import require_allowed
from .targets.products import WeightedByProducts
from .targets.support import WithinSupport, chance_of_leaving
from .targets.targets import Targets


def evaluate(policy: Policy, models: Models, steps: Sequence[int]) -> Evaluation:
    """Of what is earned up to each of these decisions."""
    plan, sample = models.plan, models.plan.sample
    if sample and not policy.rules and not plan.estimand.weighs_null:
        curve = _logged_means(plan, sample, steps)
        return Evaluation(curve, {estimator.name: curve[-1] for estimator in estimators()})

    targets = targets_for(policy, models)
    left = None
    if plan.requirements.within_support and policy.rules:
        left = chance_of_leaving(sweep_policy(plan, targets, models.of, following, steps[-1:], plan.ranges).stays)
        targets = WithinSupport(targets, models.of) if left else targets
    swept = partial(sweep_policy, plan, targets, models.of, backup_for(policy, models), ranges=plan.ranges)
    ledger = swept(steps)
    require_allowed(targets, ledger.stays)
    curve = headline(plan, ledger)
    notes = [] if curve[-1].is_determined else list(remedies(plan, policy, lambda own: headline(plan, swept(own))))
    if not sample:
        return diagnosed(Evaluation(curve, {"g-formula": curve[-1]}, left=left, notes=notes), plan, targets, ledger)

    evidence = Evidence(policy, models, sample, ledger, curve)
    found = {estimator.name: estimator.estimate(evidence) for estimator in estimators()}
    if not curve[-1].is_determined:
        # The others know nothing of the cells that the logs lack.
        found = {name: each if each is curve[-1] else None for name, each in found.items()}
    notes += [*_disagreements(policy, found), *why_no_interval(f"the value of {policy.name}", curve[-1])]
    evaluation = Evaluation(curve, found, left=left, notes=notes, estimator_notes=evidence.notes)
    return diagnosed(evaluation, plan, targets, ledger)


def targets_for(policy: Policy, models: Models) -> Targets:
    targets = models.plan.targets[policy.name]
    return WeightedByProducts(targets, models.quick) if models.plan.adjustment.needs_products else targets


def logged_value(models: Models) -> Estimate | None:
    """The value of `null` at the horizon, to set beside a policy's. None if the plan cannot give it."""
    plan, last = models.plan, [models.plan.stages.horizon]
    assert plan.sample
    if not plan.estimand.weighs_null:
        return _logged_means(plan, plan.sample, last)[-1]
    if not plan.requirements.also_serves_null(plan.adjustment):
        return None
    targets = Targets(NULL, plan.stages, plan.nodes, plan.vocabulary)
    return headline(plan, sweep_policy(plan, targets, models.quick, following, last, plan.ranges))[-1]


def headline(plan: Plan, ledger: Ledger) -> list[Estimate]:
    return doubly_robust(plan.sample, ledger) if plan.sample else ledger.exact_curve()


def diagnosed(evaluation: Evaluation, plan: Plan, targets: Targets, ledger: Ledger) -> Evaluation:
    """With the cells that lack support, and the weights. An episode's is that of its rewards, added up."""
    violations = positivity_violations(ledger.stays, targets.vocabulary, plan.estimand.options.limit + 1)
    if not plan.sample:
        return replace(evaluation, violations=violations)
    scores = ledger.weight_scores()
    summary = WeightSummary()
    for pieces, weights in plan.sample.sums(scores) if scores else ():
        summary.add(pieces, weights[:, 0])
    return replace(evaluation, violations=violations, weights=summary)


def _logged_means(plan: Plan, sample: Sample, steps: Sequence[int]) -> list[Estimate]:
    limits = np.zeros(len(steps)), np.zeros(len(steps))
    for span in reversed(plan.stages.spans[1:]):
        limits = plan.ranges[plan.nodes.number_of(span.stage)].across(
            limits, span.steps, plan.discount, np.array(steps)
        )
    means = sample.with_uneven_units(sample.means(partial(_earnings, plan.discount, steps)), None)
    return [
        replace(mean, limits=(low, high)).allowing_for_rare_events(sample.size)
        for mean, low, high in zip(means, *(each.tolist() for each in limits), strict=True)
    ]


def _earnings(discount: float, steps: Sequence[int], block: TalliedBlock) -> Array:
    return block.earnings(discount, steps)


def _disagreements(policy: Policy, found: dict[str, Estimate | None]) -> Iterator[str]:
    headline = found[HEADLINE.name]
    for name, other in found.items():
        if headline and headline.interval and other:
            (low, high), (least, most) = headline.interval, other.interval or (other.value, other.value)
            slack = 1e-9 * abs(headline.value) + (0 if other.interval else (high - low) / 2)
            if most < low - slack or least > high + slack:
                yield f"the estimators disagree on {policy.name}: {name} is far from the headline, so a model is off"
