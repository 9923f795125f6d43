"""`import`."""

from ..source import Source
from ..syntax import exchange as syntax
from ..workspace import Workspace, execute


@execute.register
def _import(statement: syntax.Import, workspace: Workspace) -> None:
    path = workspace.files.path(statement.path, statement.span)
    if path.suffix.lower() in (".yaml", ".yml"):
        from ..formats import graph_simulator

        with workspace.transaction(edges=True):
            graph_simulator.load(path, workspace)
            workspace.settle()
    else:
        from ..formats import dagitty, edge_list

        read = edge_list.read if path.suffix.lower() in (".csv", ".tsv") else dagitty.read
        read(Source.read(path)).add_to(workspace)
