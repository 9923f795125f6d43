"""`estimate ... to "risk.pdf"`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from ..files import replacing, require_writable
from ..results.learning import Estimate, Sensitivity
from ..results.studies import Balance
from ..syntax import Statement
from ..workspace import Workspace
from .common import output_path

Written = TypeVar("Written", Estimate, Sensitivity, Balance)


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
    return _saving(save, path)


def sensitivity_writer(
    statement: Statement, text: str | None, workspace: Workspace
) -> Callable[[Sensitivity], Sensitivity]:
    path = output_path(statement, text, workspace, ".pdf", ".svg", ".png", ".csv")
    if path is None:
        return lambda result: result
    require_writable(path)
    if path.suffix.lower() == ".csv":
        from ..formats.estimates.tables import write_sensitivity

        return _saving(write_sensitivity, path)
    from ..formats.estimates.sensitivity_plot import plot_sensitivity

    return _saving(plot_sensitivity, path)


def balance_writer(statement: Statement, text: str | None, workspace: Workspace) -> Callable[[Balance], Balance]:
    path = output_path(statement, text, workspace, ".pdf", ".svg", ".png", ".csv")
    if path is None:
        return lambda result: result
    require_writable(path)
    if path.suffix.lower() == ".csv":
        from ..formats.estimates.balance import write_balance

        return _saving(write_balance, path)
    from ..formats.estimates.balance_plot import plot_balance

    return _saving(plot_balance, path)


def _saving(save: Callable[[Written, Path], str | None], path: Path) -> Callable[[Written], Written]:
    def write(result: Written) -> Written:
        with replacing(path) as scratch:
            svg = save(result, scratch)
        return replace(result, path=str(path), svg=svg)

    return write
