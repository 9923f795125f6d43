"""From a question to its design: which state the graph allows, and how its rows may be lent."""

from dataclasses import replace

from ...criteria.checks import Checker
from ...criteria.process import Problem, Process, require_action
from ...errors import Error
from ...expressions.vocabulary import Vocabulary
from ...identification.deciding.policies import is_identified
from ...logs.derived import warm_ups
from ...logs.stages import Stages
from ...model.mechanisms import NULL
from ...model.model import State
from ...model.order import Order
from ...simulation.logs import SimulatedLogs
from ...walks.kinds import CONNECTING
from ...walks.search import Question
from .. import thresholds
from ..hedges.designing import behind_front_door, with_instrument
from ..study import Estimand, Reason, Study
from ..targets.targets import Targets
from .ends import require_same_end
from .method import continuous_under_bounds
from .plan import Design
from .population import population_for
from .readers import logs_follow_null, require_held, require_logged_null, required_state
from .reading import tabulated
from .reasons import design_reasons, name_list
from .requirements import Adjustment, Requirements, Uncovered
from .start import require_start, require_start_of_summaries
from .state_search import Refusal, StateSearch
from .summary import blanks_in, continuous_action, steps_without_propensities


class Refused(Error):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__("no valid state was found")
        self.refusal = refusal


def required_design(estimand: Estimand) -> Design:
    if isinstance(design := design_for(estimand), Refusal):
        raise Refused(design)
    return design


def design_for(estimand: Estimand) -> Design | Refusal:
    study = estimand.study
    if estimand.policies != (NULL,) or estimand.options.confounding or estimand.options.propensity:
        require_action(study.template)
    for policy in estimand.policies or ():
        require_logged_null(study, policy)
    if estimand.among and not logs_follow_null(study):
        message = "these logs were simulated under a policy, so their first actions are not the natural ones"
        raise Error(message, help="simulate without `under`, or leave out `among`")
    if estimand.options.within_support and not logs_follow_null(study):
        message = "these logs were simulated under a policy, so they do not show what `null` does"
        raise Error(message, help="simulate without `under`, or leave out `within support`")
    if estimand.options.confounding and (action := continuous_action(study)):
        raise continuous_under_bounds(action)
    design = _first_allowed(estimand, _requirements(estimand))
    if not study.horizon_follows_logs:
        require_same_end(study, study.template, 0 if isinstance(design, Refusal) else design.population.history)
    if isinstance(design, Refusal):
        return design
    if not design.is_mean:
        require_held(estimand, design.stages)
    if study.logs and not isinstance(study.logs, SimulatedLogs) and not design.is_biased:
        state = None if design.is_mean else design.adjustment.state
        require_start_of_summaries(study, (term.name for term in design.stages.terms()))
        require_start(design.requirements, design.stages, design.policies, state)
    return replace(design, reasons=(*design.reasons, *design_reasons(design), *estimand.reasons))


def _requirements(estimand: Estimand) -> Requirements:
    study, policies = estimand.study, estimand.policies
    if policies is not None and not estimand.weighs_null:
        policies = tuple(policy for policy in policies if policy.rules)
    return Requirements(
        study.template,
        study.endings,
        policies,
        hidden=frozenset(name for name in study.template.names if study.logs and name not in study.logs.names),
        subgroup=estimand.selecting,
        unlogged_steps=steps_without_propensities(estimand),
        for_bounds=estimand.options.confounding is not None,
        within_support=estimand.options.within_support,
        among=estimand.among,
    )


def _first_allowed(estimand: Estimand, requirements: Requirements) -> Design | Refusal:
    """By the instrument that was named; or else through a valid state; or else behind a front door."""
    if estimand.options.instrument and requirements.policies not in ((), (NULL,)):
        found = with_instrument(estimand, requirements)
    elif isinstance(design := _allowed(estimand, requirements), Refusal):
        # A front door gives the value for all, and says nothing of those who would have been treated.
        # Nor does it help `null`, which confounding never stood in the way of.
        is_of_use = not estimand.among and requirements.policies != (NULL,)
        found = behind_front_door(estimand, design) if is_of_use else design
    else:
        return _filling_tables(_without_blanks(design))
    if isinstance(found, Refusal):
        return found
    past, adjustment = found
    if past.for_bounds:
        estimand = replace(estimand, options=replace(estimand.options, method="tables"))
    design = _design(estimand, past, adjustment, "the state is transient, so each decision is taken alone")
    return replace(design, reasons=(*design.reasons, Reason("state", past.reason, is_note=True)))


def _allowed(estimand: Estimand, requirements: Requirements) -> Design | Refusal:
    if requirements.policies == ():
        why = "the logs followed this policy and lose nobody, so it needs no state"
        return _design(estimand, requirements, Adjustment(State("S"), pooled=range(1, requirements.horizon + 1)), why)
    search = StateSearch(requirements, required_state(estimand))
    state = estimand.options.state
    return _with_given_state(estimand, search, state) if state else _with_found_state(estimand, search)


def _with_given_state(estimand: Estimand, search: StateSearch, state: State) -> Design | Refusal:
    requirements = search.requirements
    if isinstance(found := search.given(state), Adjustment):
        if found.state == state:
            return _design(estimand, requirements, found, "the state was given, and the graph allows it")
        is_learned = requirements.template.model.discovery
        aim = "hold the causes of the action and of the outcome" if is_learned else "show what `null` would do"
        return _design(estimand, requirements, found, f"the state was enlarged, to {aim}", True)

    partial = (policy for policy in requirements.partial_policies if policy.rules and not policy.natural_terms)
    lost = (
        policy for policy in partial if not (requirements.for_bounds or is_identified(requirements.template, policy))
    )
    if unidentified := next(lost, None):
        return replace(found, flaw=Uncovered(unidentified))
    if not estimand.options.anyway or isinstance(found.flaw, Uncovered):
        return found
    adjustment = Adjustment(state, pooled=range(1, requirements.horizon + 1 if requirements.may_pool else 0))
    why = "the state was given with `anyway`, and the graph does not allow it"
    return replace(_design(estimand, requirements, adjustment, why), is_biased=True)


def _with_found_state(estimand: Estimand, search: StateSearch) -> Design | Refusal:
    """A sufficient state holds the predictors that narrow the interval, which is no gain for tables or endless logs."""
    study, requirements = estimand.study, search.requirements
    # A learner does best with a sufficient state, and episodes that just stop may depend on any of it.
    needs_all = estimand.policies is None or any(ending.condition is None for ending in study.endings)
    is_tabular = estimand.options.method == "tables" or requirements.horizon > thresholds.MAX_REGRESSION_STEPS
    is_listed = any(policy.has_tables for policy in estimand.policies or ())
    wants_predictors = bool(study.logs) and not (is_tabular or is_listed)
    if isinstance(found := search.first("sufficient" if needs_all or wants_predictors else "sharp"), Refusal):
        return found
    design = _design(estimand, requirements, found, "the state was found, and the graph allows it")
    if needs_all or not wants_predictors or not _may_hold_predictors(design, search.required):
        return design

    if isinstance(smaller := search.first("sharp"), Refusal):
        return design
    small = _design(estimand, requirements, smaller, design.reasons[0].text)
    # Predictors must not change whom the value is about, nor which steps the logs can reach.
    if design.population != small.population or (smaller.pooled and not found.pooled):
        return small
    return replace(design, predictors=frozenset(design.stages.terms()).difference(small.stages.terms()))


def _may_hold_predictors(design: Design, required: State) -> bool:
    """Whether some member is neither read by a policy nor a cause of the action."""
    template = design.template
    actions = template.action_names
    needed = {edge.source.name for edge in template.model.edges if edge.target.name in actions and edge.pairings}
    needed.update(term.name for term in required.terms)
    has_propensities = design.estimand.options.propensity is not None
    return has_propensities or any(term.name not in needed for term in design.adjustment.state.terms)


def _without_blanks(design: Design) -> Design:
    """A variable with blanks is done without if that weakens nothing. Otherwise the reader will name the blank."""
    logs, requirements = design.study.logs, design.requirements
    members = {term.name for term in design.adjustment.state.terms}
    interims = frozenset().union(*design.adjustment.interims)
    if not logs or (members | interims).isdisjoint(logs.may_be_blank):
        return design
    blanks = blanks_in(design.estimand)
    # Episodes that just stop may depend on any member.
    gapped = frozenset() if design.stages.order.at_end == "censored" else blanks.in_states
    if not (dropped := members & gapped | interims & (gapped | blanks.at_losses)):
        return design
    fewer = replace(requirements, hidden=requirements.hidden | gapped, hidden_by_losses=blanks.at_losses)
    other = _allowed(design.estimand, replace(fewer, template=design.study.template))
    if isinstance(other, Refusal) or other.is_biased > design.is_biased:
        return design
    if requirements.for_bounds and _hides_a_confounder(other, members & gapped):
        return design
    # One that a loss no longer reads may still be a member.
    dropped -= {term.name for term in other.adjustment.state.terms}
    notes = (
        Reason("state", f"{name_list([name])} has blanks, so it is not adjusted for", True) for name in sorted(dropped)
    )
    return replace(other, reasons=(*other.reasons, *notes))


def _hides_a_confounder(design: Design, names: set[str]) -> bool:
    """Bounds would take it for a hidden cause, so that even `confounding 1` would be confounded."""

    def bears_on_the_action(process: Process, t: int) -> Question:
        timeline, state = process.timeline, process.state(t)

        def is_dropped(vertex: int) -> bool:
            return timeline.template.vertex(vertex).name in names and timeline.known(vertex) <= t

        return Question(timeline, CONNECTING, process.actions(t), is_dropped, state, ceiling=process.ceiling(t))

    return not Checker(design.stages.process.problem).condition(bears_on_the_action).holds


def _filling_tables(design: Design) -> Design:
    """A table that was written by hand and lacks a row leaves it to `null`, so the state should show what that does."""
    written = [policy for policy in design.policies if policy.has_tables and not policy.provenance]
    if not (unseen := [policy for policy in written if not design.sees_null(policy)]):
        return design
    require_held(design.estimand, design.stages)
    nodes = tabulated(design, design.estimand.where).nodes
    if not any(Targets(policy, design.stages, nodes, design.vocabulary).lacks_rows for policy in unseen):
        return design
    larger = _allowed(design.estimand, replace(design.requirements, template=design.study.template, fills_tables=True))
    return design if isinstance(larger, Refusal) or larger.is_biased else larger


def _design(
    estimand: Estimand, requirements: Requirements, adjustment: Adjustment, why: str, is_note: bool = False
) -> Design:
    study, is_mean = estimand.study, requirements.policies == ()
    stages = _stages(study, requirements, adjustment, is_mean)
    if 0 < (used := study.decisions_lost_to(stages.history)) < requirements.horizon:
        horizon = requirements.horizon - used
        requirements = replace(requirements, template=requirements.template.at_horizon(horizon))
        if adjustment.pooled:
            adjustment = adjustment._replace(pooled=range(adjustment.pooled.start, adjustment.pooled.stop - used))
        stages = _stages(study, requirements, adjustment, is_mean)

    model = requirements.template.model
    read = (model.reward, model.allowed, estimand.options.propensity, *(ending.condition for ending in study.endings))
    expressions = [expression for expression in (*read, estimand.among) if expression]
    if study.logs:
        vocabulary = Vocabulary(study.logs.categories, expressions)
    else:
        vocabulary = Vocabulary.inferred(model.mechanisms, [*expressions, *filter(None, [estimand.where])])
    return Design(
        estimand,
        requirements,
        adjustment,
        predictors=frozenset(),
        stages=stages,
        population=population_for(estimand, stages, is_mean),
        vocabulary=vocabulary,
        is_mean=is_mean,
        is_biased=False,
        reasons=(Reason("state", why, is_note),),
    )


def _stages(study: Study, requirements: Requirements, adjustment: Adjustment, is_mean: bool) -> Stages:
    if adjustment.state.grows and requirements.horizon > (most := thresholds.MAX_GROWING):
        message = f"a state that keeps the whole past can be followed for at most {most:,} decisions"
        raise Error(message, help="choose a shorter `horizon`, or a state with a fixed memory")
    problem = Problem(requirements.template, adjustment.state)
    order = Order(problem.at(requirements.horizon).timeline, requirements.endings)
    stages = requirements.kind_of_stages(adjustment.state)
    return stages(
        problem, order, adjustment.interims, adjustment.pooled, not is_mean, warm_ups(study.logs), requirements.among
    )
