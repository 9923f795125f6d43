"""`report`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from ...engine.errors import Error
from ...engine.extras import needs_extra
from ..files import replacing, require_writable
from ..results.reports import Reported
from ..syntax.reports import Report
from ..workspace import Workspace, execute
from .common import heading, output_path

if TYPE_CHECKING:
    from ..reports.contents import Contents


@execute.register
def _report(statement: Report, workspace: Workspace) -> Reported:
    from ..reports.contents import contents_of

    path, page = prepare(statement, workspace)
    contents = contents_of(workspace, path.stem)
    with replacing(path) as scratch:
        scratch.write_text(page(contents), encoding="utf-8")
    notes = [f"earlier results that are no longer kept: {contents.forgotten:,}"] if contents.forgotten else []
    return Reported(**heading(statement, tuple(notes)), path=str(path), results=len(workspace.journal.entries))


def prepare(statement: Report, workspace: Workspace) -> "tuple[Path, Callable[[Contents], str]]":
    """Refuses a bad path or a missing library. Rendering is a layer above this one, so it plugs itself in."""
    from importlib.metadata import entry_points

    if (asked := Path(statement.path)).suffix.lower() == ".pdf":
        fix = f'write "{asked.with_suffix(".html")}", and print that to PDF from a browser'
        raise Error("a report is a web page", help=fix)
    path = output_path(statement, statement.path, workspace, ".html", ".htm")
    assert path
    require_writable(path)
    with needs_extra("report"):
        return path, entry_points(group="statewise.reports")["html"].load()
