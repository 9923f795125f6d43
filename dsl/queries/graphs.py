"""`show graph`, `show swig` and `show projection`."""

from ...engine.criteria.process import Problem
from ...engine.criteria.unrolled import Unrolled, horizon_to_show
from ...engine.model.unrolling import unroll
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
    horizon = statement.horizon or horizon_to_show(template, at_least=statement.start)
    process = Problem(template, workspace.state(statement.state)).at(horizon)
    return _result(statement, workspace, Unrolled.swig(process, statement.start))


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
