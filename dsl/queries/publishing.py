"""`estimate ... to "risk.pdf"`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from ..files import replacing, require_writable
from ..results.learning import Estimate
from ..syntax import Statement
from ..workspace import Workspace
from .common import output_path


def writer(statement: Statement, text: str | None, workspace: Workspace) -> Callable[[Estimate], Estimate]:
    """What writes a result's figure or table. A path or a missing library is refused now, before the work is done."""
    path = output_path(statement, text, workspace, ".pdf", ".svg", ".png", ".csv", ".tex")
    if path is None:
        return lambda result: result
    require_writable(path)
    save: Callable[[Estimate, Path], str | None]
    match path.suffix.lower():
        case ".csv":
            from ..formats.estimates.tables import write_csv as save
        case ".tex":
            from ..formats.estimates.tables import write_latex as save
        case _:
            from ..formats.estimates.figures import plot_estimate as save

    def write(result: Estimate) -> Estimate:
        with replacing(path) as scratch:
            svg = save(result, scratch)
        return replace(result, path=str(path), svg=svg)

    return write
