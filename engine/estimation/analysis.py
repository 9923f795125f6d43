"""The values of some policies: design, plan, models, sweep. `estimate` is the way in."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..errors import Error
from ..expressions.compiling import finite_totals
from ..model.expressions import Expression
from ..model.mechanisms import NULL
from ..model.model import State
from ..simulation.schedule import Schedule
from ..simulation.values import worth
from .averaging import Averaging
from .data.cohort import Census
from .data.exact import not_finite
from .data.sample import require_room
from .data.shards import Shard
from .diagnostics.at_risk import headcounts
from .evaluation import evaluate, logged_value
from .holdout.judging import judged
from .holdout.witness import witness_for
from .inference.estimate import Estimate
from .inference.heterogeneity import clusters_of
from .nuisance.models import Models
from .plan.designing import Refused, design_for
from .plan.plan import Design, Plan
from .plan.planner import plan_for
from .plan.reasons import sample_reasons
from .plan.requirements import Informative, Invalid, Unfit
from .plan.sharding import shards_needed
from .plan.state_search import Refusal
from .plan.subgroups import by_subgroup
from .report import LOGGED, Analysis, EstimateReport, Evaluation
from .study import Estimand, Reason, Study
from .sweep import USUAL_COLUMNS
from .thresholds import MAX_CURVE_STEPS


def estimate(estimand: Estimand, over_time: bool = False) -> EstimateReport:
    """Raises `Refused` if the graph does not allow it."""
    is_plain = not (over_time or estimand.options.confounding or estimand.selecting or estimand.among)
    if not estimand.study.logs and estimand.policies == (NULL,) and is_plain:
        return {(): _own_exact_value(estimand.study)}
    estimand = judged(estimand)
    design = design_for(estimand)
    if isinstance(design, Refusal):
        return _by_formula(estimand, design, over_time)
    return by_subgroup(estimand, partial(_analysed, design, over_time))


def _analysed(design: Design, over_time: bool, subgroup: Expression | None) -> Analysis:
    """Logs that a regression cannot hold whole are taken a shard at a time."""
    if (count := shards_needed(design, subgroup)) == 1:
        return analyse(plan_for(design, subgroup), over_time)
    parts, labels, starts, sizes, census = [], [], [], [], Census()
    for number in range(count):
        plan = plan_for(replace(design, shard=Shard(number, count)), subgroup)
        assert plan.sample
        parts.append(analyse(plan, over_time).evaluations)
        labels.append(clusters_of(plan.sample))
        starts.append(plan.sample.tallies[0].weights.sum())
        sizes.append(plan.sample.pieces)
        census = census.with_shard(plan.sample.census)
        if number < count - 1:
            del plan
    assert plan.sample
    averaging = Averaging(starts, labels, sizes)
    evaluations = {name: averaging.evaluation([part[name] for part in parts]) for name in parts[0]}
    dealt = Reason("method", f"the episodes are dealt into {count} shards, each fitted apart, so as to fit in memory")
    reasons = (*design.reasons, *sample_reasons(plan.sample, census), plan.reasons[-1], dealt)
    whole = analysis_of(replace(plan, reasons=reasons), evaluations)
    size = census.size(plan.sample.cohort.followup.logs.is_survey)
    return replace(whole, episodes=size, clusters=averaging.clusters if design.estimand.for_each else None)


def analyse(plan: Plan, over_time: bool = False) -> Analysis:
    models, steps = Models(plan, witness_for(plan)), steps_asked(plan, over_time)
    with models.fitting():
        if strength := plan.estimand.options.confounding:
            from .bounds.evaluation import Bounding

            bounding = Bounding(models, steps)
            evaluations = {policy.name: bounding.evaluate(policy, strength) for policy in plan.policies}
        elif plan.requirements.allows_confounding:
            from .hedges.evaluation import evaluations_past_hedge

            evaluations = evaluations_past_hedge(models, steps)
        else:
            evaluations = {policy.name: evaluate(policy, models, steps) for policy in plan.policies}
        if plan.sample:
            logged = evaluations[NULL.name].curve[-1] if NULL.name in evaluations else logged_value(models)
            is_adjusted = logged and any(ending.kind == "censored" for ending in plan.study.endings)
            for name, evaluation in evaluations.items():
                evaluation.estimators[LOGGED] = logged
                if is_adjusted and name != NULL.name:
                    evaluation.estimator_notes.append("the logged mean is adjusted for censoring")
    for name, own in headcounts(plan).items() if over_time else ():
        evaluations[name].headcounts = own
    return analysis_of(plan, evaluations)


def analysis_of(plan: Plan, evaluations: dict[str, Evaluation]) -> Analysis:
    notes = [reason.text for reason in plan.reasons if reason.is_note]
    notes += (note for evaluation in evaluations.values() for note in evaluation.notes)
    return Analysis(
        evaluations,
        "mean" if plan.is_mean else plan.method,
        plan.adjustment.state,
        plan.stages.horizon,
        plan.sample.size if plan.sample else None,
        list(dict.fromkeys(notes)),
        plan.is_biased or plan.estimand.is_flattering,
        plan.reasons,
        clusters_of(plan.sample) if plan.sample and plan.estimand.for_each else None,
    )


def steps_asked(plan: Plan, over_time: bool) -> Sequence[int]:
    """The decisions up to which earnings are wanted."""
    horizon = plan.stages.horizon
    if not over_time:
        return [horizon]
    if horizon > MAX_CURVE_STEPS:
        raise Error(f"a curve can have at most {MAX_CURVE_STEPS:,} steps", help="choose a shorter `horizon`")
    require_room(min(horizon // 2, USUAL_COLUMNS) * sum(map(len, plan.nodes.tallies)))
    if plan.sample:
        plan.sample.curve_steps = horizon
    return range(1, horizon + 1)


def _by_formula(estimand: Estimand, refusal: Refusal, over_time: bool) -> EstimateReport:
    """The ID algorithm is for graphs in which every episode is seen to its end, and cannot mend an ending."""
    from .formulas.values import by_formula, has_formulas

    flaw, options = refusal.flaw, estimand.options
    is_ending = isinstance(flaw, Informative | Unfit) or (isinstance(flaw, Invalid) and flaw.among == "terminal")
    has_own_way = options.state or options.confounding or options.within_support or options.instrument
    if has_own_way or estimand.among or is_ending or not has_formulas(estimand):
        raise Refused(refusal)
    return by_subgroup(estimand, partial(by_formula, estimand, over_time))


def _own_exact_value(study: Study) -> Analysis:
    with finite_totals():
        own = worth(Schedule(study.template, NULL, endings=study.endings), study.progress)
    if own.obstacle:
        raise not_finite(own.obstacle)
    assert study.template.horizon
    evaluation = Evaluation([Estimate(own.value)], {"g-formula": Estimate(own.value)})
    return Analysis({NULL.name: evaluation}, "mean", State("S"), study.template.horizon, None, [])
