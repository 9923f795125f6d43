"""`estimate`, `sensitivity`, `learn` and the statements about them. They import NumPy when first run."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.criteria.process import Problem
from ...engine.errors import Error, closest
from ...engine.model.builder import unknown_variable
from ...engine.model.expressions import Expression, Operation, Table, terms_in
from ...engine.model.mechanisms import Policy, with_params
from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.terms import Term
from ..declaring.mechanisms import define_policy, named_policy
from ..python.policies import scorer
from ..results import learning as results
from ..syntax import learning as syntax
from ..syntax.studies import ShowBalance
from ..text import spelling
from ..workspace import Workspace, execute
from .bounds import effect_offers
from .common import assumptions, heading
from .publishing import sensitivity_writer, writer

if TYPE_CHECKING:
    from ...engine.estimation.study import Estimand, Study


@execute.register
def _estimate(statement: syntax.Estimate, workspace: Workspace) -> results.Estimate:
    from ...engine.estimation.analysis import estimate
    from ...engine.logs.recording import recording_of
    from .findings import estimate_result
    from .refusals import explaining_refusals

    names = dict.fromkeys(filter(None, (*statement.policies, statement.baseline)))
    policies = [named_policy(workspace, name) for name in names]
    asked = statement.options
    write = writer(statement, asked.path, workspace)
    study = study_for(asked, workspace)
    with explaining_refusals(statement, estimand := estimand_for(statement, study, tuple(policies), workspace)):
        report = estimate(estimand, asked.over_time)
    clock = recording_of(study.logs).clock if study.logs else None
    return write(estimate_result(statement, report, assumptions(study.template), study.event_sign == 1, clock))


@execute.register
def _estimate_effect(statement: syntax.EstimateEffect, workspace: Workspace) -> results.Estimate:
    from ...engine.estimation.formulas.effects import UnidentifiedEffect, estimate_effect
    from .findings import effect_result

    effect, asked = statement.effect, statement.options
    write = writer(statement, asked.path, workspace)
    try:
        report = estimate_effect(
            study_for(asked, workspace), effect.outcomes, effect.treated, effect.given, asked.limit
        )
    except UnidentifiedEffect as error:
        error.help = f"`identify {effect}` shows why, if what the logs have no column for is declared `latent`"
        error.help += "".join(
            f". {each}" for each in effect_offers(workspace.template, effect.outcomes, effect.treated)
        )
        raise
    return write(effect_result(statement, report))


@execute.register
def _sensitivity(statement: syntax.Sensitivity, workspace: Workspace) -> results.Sensitivity:
    from ...engine.estimation.bounds.sensitivity import sensitivity
    from .findings import sensitivity_result
    from .refusals import explaining_refusals

    policy, baseline = (named_policy(workspace, name) for name in (statement.policy, statement.baseline))
    asked = statement.options
    write = sensitivity_writer(statement, asked.path, workspace)
    study = study_for(asked, workspace)
    with explaining_refusals(statement, estimand := estimand_for(statement, study, (policy, baseline), workspace)):
        report = sensitivity(estimand, asked.over_time, by_strength=asked.path is not None)
    return write(sensitivity_result(statement, report, assumptions(study.template)))


@execute.register
def _learn(statement: syntax.Learn, workspace: Workspace) -> results.Learned:
    from ...engine.discovery.policies import learn_after_discovery
    from ...engine.planning.learning import PolicyClass, learn
    from .findings import learned_result
    from .refusals import explaining_refusals

    asked = statement.options
    study = study_for(asked, workspace)
    discount = study.template.model.discount if asked.discount is None else asked.discount
    reads = None if asked.reading is None else tuple(map(study.template.at_this_step, asked.reading))
    with explaining_refusals(statement, estimand := estimand_for(statement, study, None, workspace)):
        learner = learn_after_discovery if study.declared.model.discovery else learn
        found = learner(estimand, statement.name.name, discount, PolicyClass(reads, asked.depth))
    define_policy(workspace, found.policy)
    if study.event_sign == 1:
        found.notes.append("`learn` maximises the reward, which here is a risk; to lower it, put a minus before it")
    return learned_result(statement, found, discount, scorer(workspace, found.policy), assumptions(study.template))


@execute.register
def _learned_from(statement: syntax.LearnedFrom, workspace: Workspace) -> None:
    define_policy(workspace, replace(named_policy(workspace, statement.policy), provenance=statement.fingerprint))


@execute.register
def _allow(statement: syntax.Allow, workspace: Workspace) -> None:
    earlier, condition = workspace.declared.model.allowed, statement.condition
    if earlier and condition:
        parts = earlier.operands if isinstance(earlier, Operation) and earlier.operator == "and" else (earlier,)
        condition = earlier if condition in (earlier, *parts) else Operation("and", (*parts, condition))
    workspace.declare(allowed=condition)


@execute.register
def _declare_scale(statement: syntax.DeclareScale, workspace: Workspace) -> None:
    if unknown := [term for term in statement.names if term.name not in workspace.variables]:
        raise unknown_variable(unknown[0], workspace.variables)
    scales = {term.name: statement.scale for term in statement.names}
    workspace.declare(scales=workspace.declared.model.scales | scales)


@execute.register
def _show_policy(statement: syntax.ShowPolicy, workspace: Workspace) -> results.PolicyListing:
    rules = named_policy(workspace, statement.policy).rules
    # Joint actions that are listed for the same states share a table.
    joint: dict[object, list[tuple[str, Table]]] = {}
    for rule in rules:
        if isinstance(table := rule.expression, Table):
            key = (rule.step, table.operands, tuple(row[:-1] for row in table.rows))
            joint.setdefault(key, []).append((rule.target.plain(), table))
    tables, total = [], 0
    for columns in joint.values():
        first = columns[0][1]
        shown = range(min(len(first.rows), statement.limit - total))
        if rows := tuple((*first.rows[n][:-1], *(table.rows[n][-1] for _, table in columns)) for n in shown):
            reads = tuple(term.plain() for term in terms_in(first))
            tables.append(results.PolicyTable(reads=reads, sets=tuple(name for name, _ in columns), rows=rows))
        total += len(first.rows)
    return results.PolicyListing(
        **heading(statement),
        rules=tuple(spelling.mechanism_text(rule) for rule in rules if not isinstance(rule.expression, Table)),
        tables=tuple(tables),
        total=total,
        more=total > statement.limit,
    )


def study_for(asked: syntax.Options, workspace: Workspace) -> "Study":
    from ...engine.estimation.study import Study

    declared = workspace.declared
    if declared.logs is None and not asked.exactly:
        raise Error("there are no logs", help="`simulate` or `load` some, or add `exactly` to use the mechanisms")
    logs = None if asked.exactly else workspace.logs
    return Study(workspace.template, declared.endings, logs, workspace.learners, workspace.progress, workspace.executor)


def estimand_for(
    statement: syntax.Estimate | syntax.Sensitivity | syntax.Learn | ShowBalance,
    study: "Study",
    policies: tuple[Policy, ...] | None,
    workspace: Workspace,
) -> "Estimand":
    from ...engine.estimation.plan.subgroups import on_first_action, within
    from ...engine.estimation.study import Estimand, EstimateOptions

    asked, template = statement.options, study.template
    state = workspace.state(statement.state) if statement.state else None
    propensity = asked.propensity and _checked_propensity(asked.propensity, template)
    options = EstimateOptions(
        state, asked.anyway, asked.method, propensity, asked.limit, asked.confounding, asked.within_support
    )
    if asked.instrument:
        instrument = template.at_this_step(_logged_variable(asked.instrument, template))
        template.require_observed(instrument, "an instrument")
        Problem(template, State("S", (instrument,)))  # It must be known before each decision.
        options = replace(options, instrument=instrument, additive=asked.additive)
    for_each = [template.at_this_step(_logged_variable(term, template)) for term in asked.for_each]
    estimand = Estimand(study, options, policies, among=asked.among and on_first_action(study, asked.among))
    return within(estimand, asked.where, for_each)


def _checked_propensity(expression: Expression, template: Template) -> Expression:
    expression = with_params(expression, template.model.params)
    for term in terms_in(expression):
        template.variable(_logged_variable(term, template))
        template.require_observed(term, "a propensity")
    return expression


def _logged_variable(term: Term, template: Template) -> Term:
    """`load` reads only the columns that the graph names."""
    if term.name not in template.numbers:
        error = unknown_variable(term, template.names)
        guess = f"{error.help} Or, " if closest(term.name, template.names) else ""
        error.help = f"{guess}for a column of the logs, write `variable {term}` before `load`"
        raise error
    return term
