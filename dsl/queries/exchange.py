"""`import`."""

from ..syntax import exchange as syntax
from ..workspace import Workspace, execute


@execute.register
def _import(statement: syntax.Import, workspace: Workspace) -> None:
    path = workspace.files.path(statement.path, statement.span)
    with workspace.transaction(edges=True):
        if path.suffix.lower() in (".yaml", ".yml"):
            from ..formats import graph_simulator

            graph_simulator.load(path, workspace)
        workspace.settle()
