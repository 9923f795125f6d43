"""`find threats`."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.terms import Term
from ..results import search as results
from ..syntax import search as syntax
from ..workspace import Workspace, execute
from .common import heading, outcome, state_statement, under_way, verdict_notes

if TYPE_CHECKING:
    from ...engine.search.threats.survey import Threat


@execute.register
def _find_threats(statement: syntax.FindThreats, workspace: Workspace) -> results.Threats:
    from ...engine.search.threats.survey import breaches, threats

    template = workspace.template
    state = workspace.state(statement.state)
    selection = under_way(workspace)
    found = breaches(selection, state, statement.depth, workspace.progress)
    listed = threats(found, state, statement.depth, statement.limit, workspace.progress)

    def label(end: Term) -> str:
        return end.name if template.numbers[end.name] in template.periodic else end.plain()

    return results.Threats(
        **heading(statement, verdict_notes(selection)),
        edges=tuple((label(edge.source), edge.arrow, label(edge.target), edge.lag) for edge, *_ in listed),
        threats=tuple(_threat(threat, state, template) for threat in listed),
        count=len(found.findings),
        more=len(found.findings) > len(listed),
        tried=found.tried,
        undecided=tuple(map(str, found.undecided)),
        depth=None if template.is_static else statement.depth,
        compared_at=None if template.is_static else found.window.horizon,
    )


def _threat(threat: "Threat", state: State, template: Template) -> results.Threat:
    edge, finding, (outlook, survivor, added), breaks = threat
    failure = outcome(finding, template)
    witness, horizon, given, reason = (
        failure["witness"],
        failure["witness_horizon"],
        failure["given"],
        failure["reason"],
    )
    assert witness and horizon and given is not None and reason
    return results.Threat(
        edge=str(edge),
        witness=witness,
        witness_horizon=horizon,
        given=given,
        reason=reason,
        outlook=outlook,
        survivor=state_statement(replace(survivor, name=state.name)) if survivor else None,
        add=tuple(term.plain() for term in added),
        testable=breaks is not None,
        breaks=breaks
        and results.Independence(
            left=breaks.left.plain(), right=breaks.right.plain(), given=tuple(term.plain() for term in breaks.given)
        ),
    )
