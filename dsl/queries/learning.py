"""`estimate`, `learn` and `show policy`."""

from typing import TYPE_CHECKING, Any, NamedTuple

from ...engine.criteria.checks import Checker
from ...engine.criteria.conditions import SHARP
from ...engine.criteria.process import Problem
from ...engine.errors import Error
from ...engine.model.expressions import Table, terms_in
from ...engine.model.mechanisms import NULL, Policy, state_read_by
from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.terms import quoted
from ...engine.search.states import valid_state_holding
from .. import spelling
from ..mechanisms import define_policy, named_policy
from ..results import learning as results
from ..syntax import learning as syntax
from ..workspace import Workspace, execute
from .common import assumptions, heading, outcome
from .simulation import require_no_terminal

if TYPE_CHECKING:
    from ...engine.learning.study import Study


class _Prepared(NamedTuple):
    study: "Study"
    fields: dict[str, Any]
    """Those of `results.FromState`."""


@execute.register
def _estimate(statement: syntax.Estimate, workspace: Workspace) -> results.Estimate:
    policy = named_policy(workspace, statement.policy)
    study, fields = _prepare(statement, workspace, policy)
    earned, unsupported = study.estimate(policy)
    return results.Estimate(**fields, value=None if unsupported else earned, unsupported=unsupported)


@execute.register
def _learn(statement: syntax.Learn, workspace: Workspace) -> results.Learned:
    study, fields = _prepare(statement, workspace, NULL)
    discount = study.template.model.discount if statement.discount is None else statement.discount
    policy, is_iterated = study.learn(statement.name.name, discount)
    define_policy(workspace, policy)
    return results.Learned(
        **fields,
        policy=policy.name,
        method="policy iteration" if is_iterated else "backward induction",
        discount=discount,
        states=sum(cells.size for cells in study.tables.cells.values()),
    )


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


def _prepare(statement: syntax.Estimate | syntax.Learn, workspace: Workspace, policy: Policy) -> _Prepared:
    from ...engine.learning.study import Study, is_stale, studied
    from ...engine.simulation.schedule import checked_extent

    logs = None if statement.exactly else workspace.declared.logs
    if not statement.exactly and logs is None:
        raise Error("there are no logs", help="`simulate` or `load` some, or add `exactly` to use the mechanisms")
    require_no_terminal(workspace)
    template = studied(workspace.template, logs)
    checked_extent(template, policy)
    required = state_read_by(policy, template.model.params)
    if statement.state:
        state = workspace.state(statement.state)
        biased = _judge(template, state, required, statement.anyway)
    elif isinstance(statement, syntax.Estimate) and not policy.rules:
        state, biased = State("S"), False
    elif found := valid_state_holding(template, required):
        state, biased = State("S", found.members, found.overrides), False
    else:
        raise Error("no valid state was found, so the value is not shown to be identified", help="see `find state`")
    study = Study(template, state, logs, workspace.progress)
    notes = assumptions(template)
    if logs and is_stale(logs, workspace.template):
        notes += ("the mechanisms have changed since these logs were simulated",)
    fields = {"state": tuple(spelling.state_definitions(state)), "horizon": study.layout.horizon}
    return _Prepared(study, heading(statement, notes) | fields | {"exact": statement.exactly, "biased": biased})


def _judge(template: Template, state: State, required: State, anyway: bool) -> bool:
    """Whether the state fails, which is an error without `anyway`."""
    finding = Checker(Problem(template, state)).criteria(SHARP)
    if finding.holds or anyway:
        return not finding.holds
    verdict = outcome(finding, template)
    path = f" (open path: {' '.join(verdict['witness'])})" if verdict["witness"] else ""
    better = valid_state_holding(template, required)
    fix = "no valid state was found"
    if better:
        definitions = spelling.state_definitions(State(state.name, better.members, better.overrides))
        fix = f"`{'; '.join(f'state {definition}' for definition in definitions)}` works"
    raise Error(
        f"the state `{quoted(state.name)}` fails `check sharp`: {verdict['reason']}{path}",
        help=f"{fix}; or add `anyway` to study the bias",
    )
