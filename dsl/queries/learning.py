"""`estimate`, `learn` and `show policy`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from ...engine.criteria.process import Problem
from ...engine.errors import Error
from ...engine.learning.provenance import LearnedPolicy
from ...engine.model.expressions import Expression, Table, terms_in
from ...engine.model.mechanisms import NULL, Policy, with_params
from ...engine.model.template import Template
from .. import spelling
from ..mechanisms import define_policy, named_policy
from ..results import learning as results
from ..syntax import learning as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading

if TYPE_CHECKING:
    from ...engine.learning.findings import Findings
    from ...engine.learning.study import ExactStudy, LoggedStudy


class _Prepared(NamedTuple):
    study: "ExactStudy | LoggedStudy"
    notes: tuple[str, ...]
    fields: dict[str, Any]
    """The others of `results.FromState`."""


@execute.register
def _estimate(statement: syntax.Estimate, workspace: Workspace) -> results.Estimate:
    policy = named_policy(workspace, statement.policy)
    study, notes, fields = _prepare(statement, workspace, policy)
    findings = study.estimate(policy, statement.options.limit)
    fields["biased"] |= findings.is_flattered
    return results.Estimate(
        **heading(statement, (*notes, *findings.notes)),
        **fields,
        **_figures(findings, statement.options.limit),
        method=findings.method,
    )


@execute.register
def _learn(statement: syntax.Learn, workspace: Workspace) -> results.Learned:
    from ...engine.learning.acting import Decider

    (study, notes, fields), options = _prepare(statement, workspace, None), statement.options
    discount = study.layout.template.model.discount if options.discount is None else options.discount
    lesson = study.learn(statement.name.name, discount, options.limit)
    policy = lesson.policy
    if not options.exactly:
        too_few = "there are too few episodes to hold any out, so the policy's value is unknown"
        notes += tuple(lesson.held_out.notes) if lesson.held_out else (too_few,)
    define_policy(workspace, policy)
    return results.Learned(
        **heading(statement, notes),
        **fields,
        **(_figures(lesson.held_out, options.limit) if lesson.held_out else {}),
        policy=policy.name,
        method=lesson.method,
        discount=discount,
        states=lesson.states,
        trained_on=_count(lesson.episodes),
        decide=Decider(policy, study.layout.template),
    )


@execute.register
def _learned_from(statement: syntax.LearnedFrom, workspace: Workspace) -> None:
    policy = named_policy(workspace, statement.policy)
    define_policy(workspace, LearnedPolicy(policy.name, policy.rules, statement.fingerprint))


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


def _prepare(statement: syntax.Estimate | syntax.Learn, workspace: Workspace, policy: Policy | None) -> _Prepared:
    from ...engine.learning.admission import Refused, admit
    from ...engine.learning.followup import Followup
    from ...engine.learning.layout import Layout
    from ...engine.learning.source import Source
    from ...engine.learning.study import ExactStudy, LoggedStudy, is_stale, studied
    from ...engine.learning.validity import Grounds
    from ...engine.simulation.schedule import checked_extent
    from .refusals import refusal

    options, endings = statement.options, workspace.declared.endings
    logs = None if options.exactly else workspace.declared.logs
    if logs is None and not options.exactly:
        raise Error("there are no logs", help="`simulate` or `load` some, or add `exactly` to use the mechanisms")
    template = studied(workspace.template, logs, endings)
    checked_extent(template, policy or NULL)
    followup = Followup(template, logs, endings) if logs else None
    grounds = Grounds(template, followup, endings, policy)
    given = workspace.state(statement.state) if statement.state else None
    if isinstance(admitted := admit(grounds, given, options.anyway), Refused):
        raise refusal(admitted, grounds, given is not None)
    state, problem, notes = admitted.state, Problem(template, admitted.state), assumptions(template)
    notes += ("the state was enlarged, to show what `null` would do",) * admitted.is_enlarged
    study: ExactStudy | LoggedStudy
    if followup:
        source = Source(Layout(problem, followup.horizon), followup, workspace.progress, workspace.executor)
        propensity = options.propensity and _checked_propensity(options.propensity, template)
        serves_null = followup.may_censor and not Grounds(template, followup, endings, NULL).flaw(state)
        follows_state = grounds.follows_state(state)
        study = LoggedStudy(source, options.method, workspace.regressor, propensity, follows_state, serves_null)
        if is_stale(followup.logs, workspace.template):
            notes += ("the mechanisms have changed since these logs were simulated",)
        if followup.at_end == "censored":
            notes += ("`censored at end` is taken to depend only on the state and the action; no graph can check that",)
    else:
        study = ExactStudy(problem, endings, workspace.progress)
    fields = {"state": tuple(spelling.state_definitions(state)), "horizon": study.layout.horizon}
    return _Prepared(study, notes, fields | {"exact": options.exactly, "biased": admitted.is_biased})


def _checked_propensity(expression: Expression, template: Template) -> Expression:
    expression = with_params(expression, template.model.params)
    for term in terms_in(expression):
        try:
            template.variable(term)
        except Error as error:
            if term.name not in template.numbers:
                error.help = f"for a column of the logs, write `variable {term}` before `load`"
            raise
        template.require_observed(term, "a propensity")
    return expression


def _figures(findings: "Findings", limit: int) -> dict[str, Any]:
    weights, episodes = findings.weights, findings.episodes
    return {
        **findings.headline._asdict(),
        "estimators": {name: results.Figure(**figure._asdict()) for name, figure in findings.estimators.items()},
        "unsupported": findings.unsupported,
        "cells": tuple(results.Cell(**gap._asdict()) for gap in findings.gaps[:limit]),
        "more": len(findings.gaps) > limit,
        "episodes": _count(episodes),
        "effective_episodes": weights.effective if weights else episodes,
        "largest_weights": tuple(weights.largest(episodes)) if weights and episodes else (),
    }


def _count(episodes: float | None) -> int | float | None:
    return int(episodes) if episodes is not None and episodes.is_integer() else episodes
