"""The bounds of each policy, on models that are already set up."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import dropwhile
from math import inf

from ...errors import Error
from ...model.mechanisms import Policy
from ..backups.courses import sweep_policy
from ..backups.worst_case import worst_case
from ..evaluation import diagnosed, evaluate, headline
from ..inference.estimate import Estimate
from ..ledger import Ledger
from ..nuisance.models import Models
from ..plan.plan import Plan
from ..report import Evaluation
from ..targets.allowed import require_allowed
from ..thresholds import MAX_BOUNDED_CURVE_STEPS
from .adversary import LOWER, UPPER, Adversary, Side, Unbounded
from .lasting import Lasting, adversary_for, lasting_decision
from .losses import WholeStage
from .switches import BehaviourPolicies, SwitchingTargets


class Bounding:
    """It keeps what all strengths of confounding share. `steps` are the decisions of the curves."""

    def __init__(self, models: Models, steps: Sequence[int]) -> None:
        if len(steps) > MAX_BOUNDED_CURVE_STEPS:
            message = f"a curve of bounds can have at most {MAX_BOUNDED_CURVE_STEPS} steps"
            raise Error(message, help="choose a shorter `horizon`, or leave out `over time`")
        self.models = models
        self.steps = steps
        self.behaviours = BehaviourPolicies(models, may_merge=bool(models.plan.sample))
        self._targets: dict[str, SwitchingTargets] = {}

    def evaluate(self, policy: Policy, strength: float) -> Evaluation:
        plan = self.models.plan
        if not policy.rules:
            # The logs show what `null` leads to, whatever confounds it. Only a state that they lack calls for bounds.
            own = evaluate(policy, self.models, self.steps)
            if own.curve[-1].is_determined:
                return Evaluation(own.curve, {}, upper=own.curve, notes=own.notes)

        adversary = adversary_for(self.models, strength)
        lower = list[Estimate]()
        upper = list[Estimate]()
        for step in self.steps:
            ledgers = [self._swept(policy, adversary, LOWER, step)]
            lower += headline(plan, ledgers[0])
            if strength > 1 or _has_gaps(ledgers[0]):
                ledgers.append(self._swept(policy, adversary, UPPER, step))
            upper += headline(plan, ledgers[1]) if ledgers[1:] else lower[-1:]
        for ledger in ledgers:
            require_allowed(self._targets[policy.name], ledger.stays)
        notes = [*_unconfounded_steps(plan), *_looseness(plan, adversary)]
        return diagnosed(Evaluation(lower, {}, upper=upper, notes=notes), plan, self._targets[policy.name], ledgers[0])

    def bound(self, policy: Policy, strength: float, side: Side, step: int) -> Estimate:
        """On what is earned up to one decision."""
        ledger = self._swept(policy, adversary_for(self.models, strength), side, step)
        return headline(self.models.plan, ledger)[-1]

    def _swept(self, policy: Policy, adversary: Adversary, side: Side, step: int) -> Ledger:
        if policy.name not in self._targets:
            self._targets[policy.name] = SwitchingTargets(policy, self.behaviours)
        plan, targets, backup = self.models.plan, self._targets[policy.name], partial(worst_case, adversary, side)
        return sweep_policy(plan, targets, self.models.of, backup, [step], adversary.ranges, may_leap=True)


def _has_gaps(ledger: Ledger) -> bool:
    """Whether some outcome could be anything. Without confounding, only that sets the two bounds apart."""
    stages = (visit.node for visit in ledger.stays if isinstance(visit.node, WholeStage))
    return any(visit.missing is not None for visit in ledger.stays) or any(each.is_stranded.any() for each in stages)


def _looseness(plan: Plan, adversary: Adversary) -> Iterator[str]:
    if isinstance(adversary, Lasting) and not plan.study.event_sign and 1 < adversary.strength < inf:
        yield (
            "the hidden cause of the last decision may bear on all that follows, of which the bounds use only the mean "
            "and the range; draw the cause, if it reaches less far, for narrower ones"
        )
    adversary = adversary.transient if isinstance(adversary, Lasting) else adversary
    if isinstance(adversary, Unbounded) and not adversary.anything.is_listed:
        yield (
            "whoever is given another action than the logged one is taken to earn the least, or the most, "
            "that the logged rewards allow from then on; narrower bounds may hold"
        )


def _unconfounded_steps(plan: Plan) -> Iterator[str]:
    later = dropwhile(lambda span: not span.stage.decision.actions, plan.stages.spans)
    idle = next((span for span in later if not span.stage.decision.actions), None)
    if idle and idle.steps.start - 1 != lasting_decision(plan):
        yield (
            f"step {idle.steps.start} has no decision, and the bounds allow for no confounding of what follows it: "
            "a hidden cause is taken to bear only on what comes right after a decision"
        )
