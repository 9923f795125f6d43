"""`import`, `export`, `draw` and `label`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Final

from ...engine.criteria.unrolled import Unrolled, horizon_to_show
from ...engine.errors import Error
from ...engine.model.builder import unknown_variable
from ...engine.model.expressions import summands
from ...engine.model.template import Template
from ...engine.model.terms import Term
from ...engine.model.unrolling import unroll
from ..files import replacing
from ..results import exchange as results
from ..syntax import exchange as syntax
from ..text.source import Source
from ..workspace import Workspace, execute
from .common import Heading, heading

_DAGITTY_SUFFIXES: Final = (".dagitty", ".dag", ".txt")


class _WrittenFields(Heading):
    path: str
    horizon: int | None
    vertex_count: int
    edge_count: int


@execute.register
def _import(statement: syntax.Import, workspace: Workspace) -> None:
    path = workspace.files.path(statement.path, statement.span)
    if path.suffix.lower() in (".yaml", ".yml"):
        from ..formats import graph_simulator

        for _, term in statement.renamings:
            raise Error("only a dagitty graph or an edge list can be renamed", term.place, "edit the names in the file")
        with workspace.transaction(edges=True):
            graph_simulator.load(path, workspace)
            workspace.settle()
    else:
        from ..formats import dagitty, edge_list

        read = edge_list.read if path.suffix.lower() in (".csv", ".tsv") else dagitty.read
        read(Source.read(path)).add_to(workspace, statement.renamings)


@execute.register
def _export(statement: syntax.Export, workspace: Workspace) -> results.Written:
    from ..formats import dagitty
    from ..formats.sketch import ADJUSTED

    path = _destination(statement, workspace, _DAGITTY_SUFFIXES)
    template = workspace.template
    graph = Unrolled.whole(unroll(template, statement.horizon or horizon_to_show(template)))
    text = dagitty.write(graph.placed(workspace.declared.positions), workspace.declared.states.get(ADJUSTED))
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
    taken = (
        f"dagitty will not open this until `{name}` is renamed" for name in dagitty.RESERVED if name in graph.roles
    )
    return results.Written(**_written(statement, graph, (*_left_behind(template), *taken)))


@execute.register
def _label(statement: syntax.Label, workspace: Workspace) -> None:
    name, model = statement.name.name, workspace.declared.model
    if name not in workspace.variables and name not in model.params:
        raise unknown_variable(statement.name, workspace.variables)
    workspace.declare(labels={**model.labels, name: statement.tex})


@execute.register
def _draw(statement: syntax.Draw, workspace: Workspace) -> results.Drawing:
    from ..formats import pictures
    from .scenes import scene

    path = _destination(statement, workspace, pictures.SUFFIXES)
    graph, emphasis, notes = scene(statement, workspace)
    picture = pictures.lay_out(graph.placed(workspace.declared.positions), emphasis)
    with replacing(path) as scratch:
        pictures.save(picture, scratch)
    fields = _written(statement, graph, (*notes, *pictures.caveats(picture, path)))
    fields["vertex_count"] = len(picture.nodes)
    return results.Drawing(**fields, highlighted=emphasis.witness or None, svg=pictures.to_svg.text(picture))


def _destination(statement: syntax.Export | syntax.Draw, workspace: Workspace, suffixes: Sequence[str]) -> Path:
    path = workspace.files.path(statement.path, statement.span)
    if path.suffix.lower() not in suffixes:
        other = "`export` writes dagitty" if isinstance(statement, syntax.Draw) else "`draw` writes pictures"
        fix = f"end it with {', '.join(suffixes[:-1])} or {suffixes[-1]}; {other}"
        raise Error(f"the name `{path.name}` asks for no format that this statement writes", help=fix)
    if not workspace.template.names:
        raise Error("the model has no edges yet", help="start with a few, such as `L[t] -> A[t] -> L[t+1]`")
    return path


def _written(statement: syntax.Export | syntax.Draw, graph: Unrolled, notes: tuple[str, ...]) -> _WrittenFields:
    return {
        **heading(statement, notes),
        "path": statement.path,
        "horizon": None if graph.timeline.template.is_static or graph.now else graph.horizon,
        "vertex_count": len(graph.points),
        "edge_count": len(graph.edges),
    }


def _left_behind(template: Template) -> tuple[str, ...]:
    reward = template.model.reward
    if reward is None or all(isinstance(part, Term) for part in summands(reward)):
        return ()
    return ("dagitty keeps which variables the reward reads, and not its formula",)
