"""`show graph`, `show swig` and `show projection`."""

from ...engine.criteria.swig import Under
from ...engine.criteria.unrolled import Unrolled, horizon_to_show
from ...engine.model.unrolling import unroll
from ..mechanisms import state_or_policy
from ..results import graphs as results
from ..spelling import model_lines
from ..syntax import Statement
from ..syntax import graphs as syntax
from ..workspace import Workspace, execute
from .common import heading, unshown_past


@execute.register
def _show_graph(statement: syntax.ShowGraph, workspace: Workspace) -> results.Graph | results.Listing:
    template, declared = workspace.template, workspace.declared
    timeline = unroll(template, statement.horizon or horizon_to_show(template))
    if statement.horizon:
        return _result(statement, workspace, Unrolled.whole(timeline))
    return results.Listing(
        **heading(statement),
        statements=tuple(model_lines(template.model, declared.states.values())),
        template=template,
        positions=declared.positions,
    )


@execute.register
def _show_swig(statement: syntax.ShowSwig, workspace: Workspace) -> results.Graph:
    template = workspace.template
    under = Under(template, state_or_policy(workspace, statement.state), statement.start)
    horizon = statement.horizon or horizon_to_show(template, at_least=max(statement.start, under.extent.head))
    return _result(statement, workspace, Unrolled.swig(unroll(template, horizon), under))


@execute.register
def _show_projection(statement: syntax.ShowProjection, workspace: Workspace) -> results.Graph:
    template = workspace.template
    timeline = unroll(template, statement.horizon or horizon_to_show(template))
    return _result(statement, workspace, Unrolled.projection(timeline))


def _result(statement: Statement, workspace: Workspace, graph: Unrolled) -> results.Graph:
    return results.Graph(
        **heading(statement, unshown_past(workspace.template)),
        horizon=None if workspace.template.is_static else graph.horizon,
        vertices=graph.vertices,
        edges=graph.edges,
        graph=graph.placed(workspace.declared.positions),
    )
