"""From a question to the models that answer it: tries states until one fits both the graph and the logs."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ...criteria.process import Problem
from ...errors import Error
from ...expressions.vocabulary import Vocabulary
from ...identification.policies import is_identified
from ...logs.followup import require_columns
from ...logs.sheet import Blank, Sheet
from ...model.expressions import terms_in
from ...model.mechanisms import NULL
from ...model.model import State
from ...model.readers import allowed_state, state_of
from ...model.terms import Term, quoted
from ...simulation.logs import SimulatedLogs
from ..nuisance.models import Models
from ..study import Study
from ..thresholds import FEWEST_FOR_PRECISION, MOST_ROWS_FOR_PRECISION, WORTH_A_REGRESSION
from . import method_choice
from .design import Design, Estimand
from .start import require_start
from .state_selection import NoValidState, StateSearch
from .validity import Adjustment, Requirements, Uncovered


class Prepared(NamedTuple):
    design: Design
    models: Models


def prepare(question: Estimand) -> Prepared:
    """A variable that turns out to have blanks is done without, if the graph allows that."""
    logs, template = question.study.logs, question.study.template
    absent = frozenset(name for name in template.names if logs and name not in logs.names)
    blanks: list[Blank] = []
    while True:
        try:
            prepared = _prepared(question, absent | {blank.name for blank in blanks})
        except Blank as blank:
            if any(blank.name == earlier.name for earlier in blanks):
                raise
            blanks.append(blank)
            continue
        except Error:
            if blanks:
                raise _with_advice(blanks[-1], question.study) from None
            raise
        prepared.design.notes += (f"{quoted(blank.name)} has blanks, so it is not adjusted for" for blank in blanks)
        return prepared


def _with_advice(blank: Blank, study: Study) -> Blank:
    """An ending is blank where its episode was lost, which does no harm if the graph puts it after the action."""
    template = study.template
    conditions = (ending.condition for ending in study.endings if ending.kind == "terminal" and ending.condition)
    if any(term.name == blank.name and term.moves for condition in conditions for term in terms_in(condition)):
        edge = f"{quoted(template.action_names[0])}[t] -> {quoted(blank.name)}[t]"
        blank.help = f"if it comes after the action on its row, add `{edge}`, even if you expect no effect"
    return blank


def _prepared(question: Estimand, hidden: frozenset[str]) -> Prepared:
    study, options, policies = question.study, question.options, question.policies
    if policies is not None and not study.may_lose_episodes:
        policies = tuple(policy for policy in policies if policy.rules)
    requirements = Requirements(
        study.template,
        study.endings,
        policies,
        hidden,
        question.subgroup,
        _unlogged_steps(question),
        question.fills_tables,
        options.confounding is not None,
    )
    if policies == ():
        design = Design(question, requirements, None)
        prepared = Prepared(design, design.models("tables"))
    elif options.state:
        design = _with_given_state(question, requirements, options.state)
        prepared = Prepared(design, design.models(options.method))
    else:
        prepared = _with_found_state(question, requirements)
    design = prepared.design
    if study.logs and not isinstance(study.logs, SimulatedLogs) and not design.is_biased:
        state = None if design.is_mean else design.adjustment.state
        require_start(design.requirements, design.stages, question.policies or (), state)
    return prepared


def _readers(question: Estimand) -> list[tuple[str, State]]:
    """Whatever the state must hold, each with who reads it."""
    template, policies = question.study.template, question.policies or ()
    readers = [(f"the policy `{quoted(policy.name)}`", state_of(template, policy)) for policy in policies]
    if question.policies != (NULL,):
        readers.append(("`allow`", allowed_state(template)))
    return [*readers, ("the rule", question.reads)]


def _required(question: Estimand) -> State:
    required = State("S")
    for _, state in _readers(question):
        required = required.joined(state)
    return required


def _with_given_state(question: Estimand, requirements: Requirements, state: State) -> Design:
    template = requirements.template
    try:
        design = Design(question, requirements, StateSearch(requirements, _required(question)).given(state))
    except NoValidState as refusal:
        partial = (policy for policy in requirements.partial_policies if policy.rules and not policy.natural_terms)
        lost = (policy for policy in partial if not (requirements.for_bounds or is_identified(template, policy)))
        if unidentified := next(lost, None):
            refusal.flaw = Uncovered(unidentified)
        if not question.options.anyway or isinstance(refusal.flaw, Uncovered):
            raise
        design = Design(question, requirements, Adjustment(state, pools=requirements.may_pool))
        design.is_biased = True
    if design.adjustment.state != state:
        design.notes.append("the state was enlarged, to show what `null` would do")
    for reader, read in _readers(question):
        _require_held(design, reader, read)
    return design


def _require_held(design: Design, reader: str, read: State) -> None:
    problem = Problem(design.template, read)
    held = design.stages.process
    process = problem.at(held.horizon)
    for k in sorted((problem.extent | held.problem.extent).special_steps(held.horizon)):
        for term in process.members(k) if process.actions(k) else ():
            if not held.state(k).issuperset(process.timeline.select(term, k)):
                name = quoted(design.adjustment.state.name)
                raise Error(
                    f"{reader} reads `{term}`, which the state `{name}` does not hold",
                    help=f"add it to `{name}`, or leave out `using {name}`",
                )


def _with_found_state(question: Estimand, requirements: Requirements) -> Prepared:
    """A sufficient state, unless the predictors that it adds cost more than they give."""
    study, method = question.study, question.options.method
    search = StateSearch(requirements, _required(question))
    # A learner does best with a sufficient state, and episodes that just stop may depend on any of it.
    needs_all = question.policies is None or any(ending.condition is None for ending in study.endings)
    full = Design(question, requirements, search.first("sufficient" if needs_all or study.logs else "sharp"))
    if needs_all or not study.logs or not _may_hold_predictors(full, search.required):
        return Prepared(full, full.models(method))
    small = Design(question, requirements, search.first("sharp"))
    extra = set(full.stages.terms()) - set(small.stages.terms())
    plain = Prepared(small, small.models(method))
    is_large = study.logs.episodes * study.logs.steps > MOST_ROWS_FOR_PRECISION
    if not extra or is_large or full.stages.history > small.stages.history:
        return plain
    with suppress(Error):
        precise = Prepared(full, full.models(method))
        if _is_worth_it(precise.models, plain.models, {term.name for term in extra}):
            return precise
    return plain


def _may_hold_predictors(design: Design, required: State) -> bool:
    """Whether some member is neither read by a policy nor a cause of the action."""
    template = design.template
    actions = template.action_names
    needed = {edge.source.name for edge in template.model.edges if edge.target.name in actions and edge.pairings}
    needed.update(term.name for term in required.terms)
    return design.question.options.propensity is not None or any(
        term.name not in needed for term in design.adjustment.state.terms
    )


def _is_worth_it(precise: Models, plain: Models, predictors: set[str]) -> bool:
    assert precise.sample
    if precise.method == "tables":
        return method_choice.are_tables_full(precise.nodes)
    if plain.method == "regression":
        return True
    if precise.sample.episodes < FEWEST_FOR_PRECISION:
        return False
    return method_choice.explained_by(precise.sample, precise.nodes, predictors) >= WORTH_A_REGRESSION


def _unlogged_steps(question: Estimand) -> frozenset[int] | None:
    """The decisions at which some action has no logged propensity."""
    propensity, logs, template = question.options.propensity, question.study.logs, question.study.template
    if propensity is None or not logs:
        return None
    assert template.horizon
    names = {term.name for term in terms_in(propensity)}.union(template.action_names)
    require_columns(logs, names)
    steps = range(1, max(logs.steps, template.horizon) + 1)
    unlogged: set[int] = set()
    for block in logs.blocks(names):
        sheet = Sheet(block, Vocabulary(logs.categories), template.horizon, 0)
        is_blank = np.any([sheet.is_missing(term, steps) for term in terms_in(propensity)], axis=0)
        for action in template.actions:
            name = template.names[action]
            timed = template.is_indexed(action)
            has_acted = ~sheet.is_missing(Term.at(name, "t") if timed else Term(name), steps)
            lacking = np.flatnonzero((is_blank & has_acted).any(axis=1)) + 1
            unlogged.update(k for k in lacking.tolist() if timed or k == 1)
    # Rows of a running process are not the decisions' own steps.
    decisions = frozenset(range(1, template.horizon + 1))
    return decisions if unlogged and template.is_running else decisions & unlogged
