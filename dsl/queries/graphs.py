"""`show graph`, `show swig` and `show projection`."""

from ...engine.criteria.process import Problem
from ...engine.criteria.swig import Swig
from ...engine.criteria.unrolled import Unrolled, horizon_to_show
from ...engine.errors import Error
from ...engine.model.template import Template
from ...engine.model.unrolling import unroll
from ..results import graphs as results
from ..spelling import model_lines
from ..syntax import Statement
from ..syntax import graphs as syntax
from ..workspace import Workspace, execute
from .common import heading


@execute.register
def _show_graph(statement: syntax.ShowGraph, workspace: Workspace) -> results.Graph | results.Listing:
    template = workspace.template
    timeline = unroll(template, statement.horizon or horizon_to_show(template))
    if statement.horizon:
        return _result(statement, template, Unrolled.whole(timeline))
    return results.Listing(
        **heading(statement), statements=tuple(model_lines(template.model, workspace.declared.states.values()))
    )


@execute.register
def _show_swig(statement: syntax.ShowSwig, workspace: Workspace) -> results.Graph:
    template = workspace.template
    horizon = statement.horizon or horizon_to_show(template, at_least=statement.start)
    if statement.start > horizon:
        raise Error(
            f"there is no decision {statement.start} at horizon {horizon}", help=f"write `from {horizon}` or less"
        )
    process = Problem(template, workspace.state(statement.state)).at(horizon)
    return _result(statement, template, Unrolled.swig(Swig(process, statement.start)))


@execute.register
def _show_projection(statement: syntax.ShowProjection, workspace: Workspace) -> results.Graph:
    template = workspace.template
    timeline = unroll(template, statement.horizon or horizon_to_show(template))
    return _result(statement, template, Unrolled.projection(timeline))


def _result(statement: Statement, template: Template, graph: Unrolled) -> results.Graph:
    horizon = None if template.is_static else graph.horizon
    return results.Graph(**heading(statement), horizon=horizon, vertices=graph.vertices, edges=graph.edges, graph=graph)
