"""`show`."""

from ...engine.criteria.swig import Under
from ...engine.criteria.unrolled import Unrolled, horizon_to_show
from ...engine.errors import Error, closest
from ...engine.model.unrolling import unroll
from ..declaring.mechanisms import state_or_policy
from ..results import graphs as results
from ..syntax import Statement
from ..syntax import graphs as syntax
from ..text.spelling import model_lines, state_definitions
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


@execute.register
def _show_state(statement: syntax.ShowState, workspace: Workspace) -> results.Definition:
    use, declared = statement.state, workspace.declared
    name = use.name.name
    if use.members is None and name not in declared.states:
        if name in declared.policies:
            raise Error(f"`{use.name}` is a policy", use.name.place, f"write `show policy {use.name}`")
        if name in workspace.variables or name.lower() in ("model", "dag", "edges", "states", "variables"):
            raise Error(f"`{use.name}` is not a state", use.name.place, "`show graph` prints the model and its states")
        if name.lower() in ("balance", "counterexample", "policy"):
            raise Error(f"`show {name}` needs a policy", use.name.place, f"name one, as in `show {name} null`")
        if guess := closest(name, ("graph", "swig", "projection", "policy", "latex"), cutoff=0.7):
            raise Error(f"there is no keyword `{use.name}`", use.name.place, f"did you mean `{guess}`?")
    definitions = state_definitions(workspace.state(use))
    return results.Definition(**heading(statement), statements=tuple(f"state {each}" for each in definitions))


@execute.register
def _show_latex(statement: syntax.ShowLatex, workspace: Workspace) -> results.Latex:
    if (last := workspace.last_formula) is None:
        raise Error("there is no formula yet", help="ask for one with `identify` or `covariance`")
    if last.latex is None:
        raise Error(f"`{last.query}` gave no formula")
    return results.Latex(**heading(statement), latex=last.latex)


def _result(statement: Statement, workspace: Workspace, graph: Unrolled) -> results.Graph:
    return results.Graph(
        **heading(statement, unshown_past(workspace.template)),
        horizon=None if workspace.template.is_static else graph.horizon,
        vertices=graph.vertices,
        edges=graph.edges,
        graph=graph.placed(workspace.declared.positions),
    )
