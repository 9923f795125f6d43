"""The bounds of each policy, on models that are already set up."""

from collections.abc import Iterator
from itertools import dropwhile
from math import inf

from ...errors import Error
from ...logs.stages import Stages
from ...model.mechanisms import Policy
from ..estimators.doubly_robust import doubly_robust
from ..evaluation import PolicyEvaluator, headline_weights
from ..inference.estimate import Estimate
from ..inference.violations import positivity_violations
from ..nuisance.models import Models
from ..plan.design import Design
from ..report import Evaluation
from ..targets.targets import Targets
from ..thresholds import MAX_BOUNDED_CURVE_STEPS
from .adversary import LOWER, UPPER, Adversary, Side, Unbounded, adversary_for
from .recursion import WorstCase
from .switches import BehaviourPolicies, SwitchingTargets


class BoundsEvaluator(PolicyEvaluator):
    def __init__(self, design: Design, models: Models, over_time: bool, is_mean_of_logs: bool) -> None:
        super().__init__(design, models, over_time, is_mean_of_logs)
        if len(self.steps) > MAX_BOUNDED_CURVE_STEPS:
            message = f"a curve of bounds can have at most {MAX_BOUNDED_CURVE_STEPS} steps"
            raise Error(message, help="choose a shorter `horizon`, or leave out `over time`")
        self.habits = BehaviourPolicies(models)
        if not design.is_mean:
            self.adversary = adversary_for(models, design.question.options.confounding or inf)
            self.notes += _unconfounded_steps(design.stages)

    def evaluate(self, policy: Policy) -> Evaluation:
        if not policy.rules:
            # The logs show what `null` leads to, whatever confounds it.
            curve = super().evaluate(policy).curve
            return Evaluation(curve, {}, upper=curve)
        if isinstance(self.adversary, Unbounded) and not self.adversary.anything.is_listed:
            self.notes.append(
                "whoever is given another action than the logged one is taken to earn the least, or the most, "
                "that the logged rewards allow from then on; narrower bounds may hold"
            )
        lower = list[Estimate]()
        upper = list[Estimate]()
        targets = self._targets(policy)
        for step in self.steps:
            recursions = [self._recursion(policy, self.adversary, side, step) for side in (LOWER, UPPER)]
            for bounds, recursion in zip((lower, upper), recursions, strict=True):
                bounds.append(self._estimate(recursion))
        for recursion in recursions:
            self._require_allowed(targets, recursion)
        violations = positivity_violations(
            recursions[0].visits, targets.vocabulary, self.design.question.options.limit + 1
        )
        weights = headline_weights(self.models.sample, recursions[0]) if self.models.sample else None
        return Evaluation(lower, {}, violations, weights, upper)

    def bound(self, policy: Policy, strength: float, side: Side) -> Estimate:
        """At the horizon, and at any strength."""
        adversary = adversary_for(self.models, strength)
        return self._estimate(self._recursion(policy, adversary, side, self.steps[-1]))

    def _recursion(self, policy: Policy, adversary: Adversary, side: Side, step: int) -> WorstCase:
        targets = self._targets(policy)
        assert isinstance(targets, SwitchingTargets)
        return WorstCase(targets, self.models, adversary, side, step)

    def _estimate(self, recursion: WorstCase) -> Estimate:
        if self.models.sample:
            return doubly_robust(self.models.sample, recursion)[-1]
        return recursion.exact_curve()[-1]

    def _new_targets(self, policy: Policy) -> Targets:
        if not policy.rules:
            return super()._new_targets(policy)
        return SwitchingTargets(policy, self.design.stages, self.habits, self.design.vocabulary)


def _unconfounded_steps(stages: Stages) -> Iterator[str]:
    later = dropwhile(lambda span: not span.stage.decision.actions, stages.spans)
    if idle := next((span for span in later if not span.stage.decision.actions), None):
        yield (
            f"step {idle.steps.start} has no decision, and the bounds allow for no confounding of what follows it: "
            "a hidden cause is taken to bear only on what comes right after a decision"
        )
