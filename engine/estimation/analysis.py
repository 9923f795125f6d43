"""The values of some policies, from one reading of the logs. `estimate` is the way in."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from ..errors import Error
from ..expressions.compiling import finite_totals
from ..model.expressions import Expression
from ..model.mechanisms import NULL, Policy
from ..model.model import State
from ..model.terms import Term, quoted
from ..model.unrolling import unroll
from ..policies.rules import Rules
from ..simulation.logs import SimulatedLogs
from ..simulation.schedule import Schedule
from ..simulation.values import worth
from .data.cohort import EmptyCohort
from .data.exact import not_finite
from .evaluation import PolicyEvaluator
from .holdout.judging import unseen_episodes
from .inference.estimate import Estimate
from .plan import method_choice
from .plan.design import Estimand
from .plan.preparation import Prepared, prepare
from .plan.state_selection import NoValidState
from .plan.subgroups import subgroups
from .plan.validity import Informative, Invalid
from .report import LOGGED, Analysis, EstimateReport, Evaluation
from .study import EstimateOptions, Study


def estimate(
    study: Study,
    policies: Sequence[Policy],
    options: EstimateOptions,
    where: Expression | None = None,
    for_each: Sequence[Term] = (),
    over_time: bool = False,
) -> EstimateReport:
    """Raises `NoValidState` if the graph does not allow it."""
    for policy in policies:
        require_logged_null(study, policy)
    judging = unseen_episodes(study, policies)
    report: EstimateReport = {}
    for values, subgroup in subgroups(study, where, for_each):
        question = Estimand(
            study, options, tuple(policies), subgroup=subgroup, share=judging.share, stretch=judging.stretch
        )
        try:
            report[values] = analysis = _by_state_or_formula(question, over_time)
        except Error as error:
            if for_each and isinstance(error, EmptyCohort):
                continue
            if for_each and not isinstance(error, NoValidState):
                among = " and ".join(f"{term} is {value!r}" for term, value in zip(for_each, values, strict=True))
                error.message = f"where {among}, {error.message}"
            raise
        analysis.notes += judging.notes
        analysis.is_biased |= judging.is_flattering
    if not report:
        raise EmptyCohort("no episode meets this condition")
    return report


def _by_state_or_formula(question: Estimand, over_time: bool) -> Analysis:
    try:
        return analyse(question, over_time)
    except NoValidState as refusal:
        # The ID algorithm is for graphs in which every episode is seen to its end, and cannot mend an ending.
        flaw = refusal.flaw
        is_ending = isinstance(flaw, Informative) or (isinstance(flaw, Invalid) and flaw.among == "terminal")
        if question.options.state or question.options.confounding or is_ending:
            raise
        from .formulas.values import by_formula

        if analysis := by_formula(question, over_time):
            return analysis
        raise


def analyse(question: Estimand, over_time: bool = False) -> Analysis:
    study = question.study
    assert question.policies
    if not study.logs and question.policies == (NULL,) and not (over_time or question.options.confounding):
        return _own_exact_value(study)
    prepared = prepare(question)
    kind = PolicyEvaluator
    if question.options.confounding:
        from .bounds.evaluation import BoundsEvaluator

        kind = BoundsEvaluator
    evaluator = kind(*prepared, over_time, is_mean_of_logs=not study.may_lose_episodes)
    if evaluator.needs_larger_state():
        with suppress(NoValidState):
            return analyse(replace(question, fills_tables=True), over_time)
    analysis = _analysis(prepared, evaluator)
    if (
        evaluator.is_off_the_grid
        and study.logs
        and question.options.method != "tables"
        and not question.reads_between_actions
    ):
        with suppress(Error):
            return analyse(replace(question, reads_between_actions=True), over_time)
    if _may_be_bridged(prepared, analysis):
        with suppress(Error):
            return analyse(replace(question, options=replace(question.options, method="regression")), over_time)
    return analysis


def _analysis(prepared: Prepared, evaluator: PolicyEvaluator) -> Analysis:
    design, models = prepared
    assert design.question.policies
    with models.fitting():
        evaluations = {policy.name: evaluator.evaluate(policy) for policy in design.question.policies}
        if models.sample:
            logged = evaluations[NULL.name].curve[-1] if NULL.name in evaluations else evaluator.logged_value()
            for evaluation in evaluations.values():
                evaluation.estimators[LOGGED] = logged
    return Analysis(
        evaluations,
        "mean" if design.is_mean else models.method,
        design.adjustment.state,
        design.stages.horizon,
        models.sample.size if models.sample else None,
        list(dict.fromkeys([*design.notes, *_assumptions(prepared), *evaluator.notes])),
        design.is_biased,
        evaluator.estimator_notes,
    )


def _may_be_bridged(prepared: Prepared, analysis: Analysis) -> bool:
    """Whether tables were chosen for a measurement, and lack some of its values."""
    design, models = prepared
    if design.question.options.method or models.method != "tables" or not models.sample:
        return False
    if any(policy.has_tables for policy in design.question.policies or ()):
        return False
    is_unsupported = any(each.curve[-1].unsupported for each in analysis.evaluations.values())
    return is_unsupported and method_choice.has_measurement(models.nodes, design.vocabulary.categories)


def _assumptions(prepared: Prepared) -> Iterator[str]:
    (design, models), study = prepared, prepared.design.study
    if not models.sample:
        return
    yield from sorted(models.sample.notes)
    yield from study.notes
    if count := models.sample.ignored_rows:
        rows = f"{count:,} rows that come" if count > 1 else "1 row that comes"
        yield f"the estimate leaves out {rows} after `terminal` holds"
    if history := models.sample.cohort.followup.history:
        rows = f"first {history} rows of each episode serve" if history > 1 else "first row of each episode serves"
        yield f"the {rows} only as history"
    if design.stages.order.at_end == "censored":
        names = sorted(frozenset().union(*design.adjustment.interims))
        causes = f"the state, the action and {', '.join(map(quoted, names))}" if names else "the state and the action"
        yield f"`censored at end` is taken to depend only on {causes}; no graph can check that"
    if design.requirements.may_pool and not design.adjustment.pools:
        yield "the steps are not pooled, since the state does not make them alike"
    if models.sample.cohort.stretch:
        yield f"stretches of {models.sample.cohort.stretch} decisions are taken as independent"


def _own_exact_value(study: Study) -> Analysis:
    with finite_totals():
        own = worth(Schedule(study.template, NULL, endings=study.endings), study.progress)
    if own.obstacle:
        raise not_finite(own.obstacle)
    assert study.template.horizon
    evaluation = Evaluation([Estimate(own.value)], {"g-formula": Estimate(own.value)})
    return Analysis({NULL.name: evaluation}, "mean", State("S"), study.template.horizon, None, [])


def require_logged_null(study: Study, policy: Policy) -> None:
    """Logs that were simulated under a policy do not show what `null` does at the decisions that it set."""
    logs, template = study.logs, study.template
    if not (isinstance(logs, SimulatedLogs) and (origin := logs.schedule.policy).rules):
        return
    assert template.horizon
    own = Rules(policy, template, template.horizon)
    theirs = Rules(origin, template, logs.schedule.horizon)
    timeline = unroll(template, template.horizon)
    read = {term.name for term in policy.natural_terms}
    named = own.numbered_steps | theirs.numbered_steps
    for k in sorted(template.extent.special_steps(template.horizon) | named | {step + 1 for step in named}):
        for name in (template.vertex(action).name for action in timeline.actions(k)):
            if k <= template.horizon and theirs.at(name, k) is not None and (own.at(name, k) is None or name in read):
                raise Error(
                    f"these logs were simulated under `{quoted(origin.name)}`, "
                    f"so they do not show what `null` does with `{quoted(name)}` at decision {k}",
                    help="simulate without `under`, or estimate a policy that neither reads nor keeps to `null`",
                )
