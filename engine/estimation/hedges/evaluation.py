"""The value of each policy past a hedge, or its bounds, on models that are already set up."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from ...errors import Error
from ...model.mechanisms import Policy
from ..backups.courses import sweep_policy
from ..backups.front_door import FrontDoors, InnerVisit
from ..bounds.adversary import LOWER, UPPER
from ..estimators.doubly_robust import ESTIMATOR as HEADLINE
from ..evaluation import diagnosed, evaluate, headline
from ..ledger import Ledger
from ..nuisance.models import Models
from ..report import Evaluation, why_no_interval
from ..sweep import Backed, Continuation
from ..targets.allowed import require_allowed
from ..targets.visits import Visit
from ..thresholds import MAX_BOUNDED_CURVE_STEPS
from .instruments import Instrumented
from .requirements import WithInstrument


def evaluations_past_hedge(models: Models, steps: Sequence[int]) -> dict[str, Evaluation]:
    """The logs show what `null` leads to, whatever confounds it."""
    plan = models.plan
    own: Callable[[Policy], Evaluation]
    if isinstance(plan.requirements, WithInstrument):
        own = partial(_with_instrument, Instrumented(models), models, steps)
    else:
        doors = FrontDoors(plan)
        own = partial(_value, doors.backup, HEADLINE.name, doors.models, steps)
    found = {policy.name: own(policy) if policy.rules else evaluate(policy, models, steps) for policy in plan.policies}
    if plan.requirements.for_bounds:
        return {name: replace(each, estimators={}, upper=each.upper or each.curve) for name, each in found.items()}
    return found


def _with_instrument(instrumented: Instrumented, models: Models, steps: Sequence[int], policy: Policy) -> Evaluation:
    if instrumented.for_bounds:
        evaluation = _bounds(instrumented, models, steps, policy)
    else:
        evaluation = _value(instrumented.additive, "two-stage least squares", models, steps, policy)
    return replace(evaluation, notes=[*evaluation.notes, *instrumented.notes()], instrument=instrumented.report())


def _value(
    backup: Callable[[Visit, Continuation], Backed], name: str, models: Models, steps: Sequence[int], policy: Policy
) -> Evaluation:
    plan = models.plan

    @cache
    def on_all_rows(visit: Visit) -> Visit:
        """A kernel also rests on the rows of other actions, and so on points that the policy never reaches."""
        return replace(visit, target=replace(visit.target, is_reached=None))

    def whole_backup(visit: Visit, continuation: Continuation) -> Backed:
        return backup(on_all_rows(visit), continuation)

    ledger = sweep_policy(plan, plan.targets[policy.name], models.of, whole_backup, steps, plan.ranges)
    curve = headline(plan, ledger)
    notes = why_no_interval(f"the value of {policy.name}", curve[-1])
    return _checked(
        Evaluation(curve, {name if plan.sample else "g-formula": curve[-1]}, notes=notes), models, policy, ledger
    )


def _bounds(instrumented: Instrumented, models: Models, steps: Sequence[int], policy: Policy) -> Evaluation:
    if len(steps) > MAX_BOUNDED_CURVE_STEPS:
        message = f"a curve of bounds can have at most {MAX_BOUNDED_CURVE_STEPS} steps"
        raise Error(message, help="choose a shorter `horizon`, or leave out `over time`")
    plan, ranges = models.plan, instrumented.adversary.ranges
    swept = partial(sweep_policy, plan, plan.targets[policy.name], models.of)
    ledgers = [[swept(partial(instrumented.worst, side), [step], ranges) for step in steps] for side in (LOWER, UPPER)]
    lower, upper = ([headline(plan, ledger)[-1] for ledger in own] for own in ledgers)
    is_sharp = instrumented.adversary.anything.is_listed
    notes = (
        [] if is_sharp else ["an outcome that the logs hide may pay anything in their range; narrower bounds may hold"]
    )
    return _checked(Evaluation(lower, {}, upper=upper, notes=notes), models, policy, ledgers[0][-1])


def _checked(evaluation: Evaluation, models: Models, policy: Policy, ledger: Ledger) -> Evaluation:
    targets = models.plan.targets[policy.name]
    require_allowed(targets, {visit: stay for visit, stay in ledger.stays.items() if not isinstance(visit, InnerVisit)})
    return diagnosed(evaluation, models.plan, targets, ledger)
