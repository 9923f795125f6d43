"""`sweep`. Each combination is one chunk of work, with a workspace of its own."""

from dataclasses import replace
from functools import partial
from itertools import product
from threading import Event
from typing import Any, Final

from ...engine.errors import Error, closest
from ...engine.estimation.nuisance.learners import Learners
from ...engine.model.expressions import Number
from ...engine.model.terms import quoted
from ..files import Files
from ..results import sweeps as results
from ..syntax import Statement, discovery, learning, simulation, studies, testing
from ..syntax import sweeps as syntax
from ..text.source import Span
from ..workspace import Snapshot, Workspace, execute
from .common import heading

_READING_LOGS: Final = (
    learning.Estimate,
    studies.ShowBalance,
    learning.EstimateEffect,
    learning.Sensitivity,
    learning.Learn,
    discovery.CompareStates,
    discovery.Discover,
    testing.StateTest,
    testing.GraphTest,
)


class _NoFiles(Files):
    def path(self, text: object, statement: Span | None = None) -> Any:
        raise Error("a sweep cannot read or write files", statement, "do that before or after the sweep")


@execute.register
def _sweep(statement: syntax.Sweep, workspace: Workspace) -> results.Sweep:
    from ...engine.chunks import map_chunks
    from ...engine.simulation.logs import SimulatedLogs

    known = workspace.declared.model.params
    for axis in statement.axes:
        if axis.param.name not in known:
            guess = closest(axis.param.name, known)
            fix = f"did you mean `{quoted(guess)}`?" if guess else f"define it first: `param {axis.param} = 0`"
            raise Error(f"there is no param `{axis.param}`", axis.param.place, fix)
    names = [axis.param.name for axis in statement.axes]
    grid = [dict(zip(names, values, strict=True)) for values in product(*(axis.values for axis in statement.axes))]
    snapshot = workspace.snapshot()
    present = snapshot.declared.logs if reads_present_logs(statement.body) else None
    if isinstance(present, SimulatedLogs):
        present = present.drawn_locally()
    snapshot = replace(snapshot, declared=replace(snapshot.declared, logs=present))
    # Ctrl-C cannot reach a thread, so local ones are told when nobody waits for them any more.
    abandoned = None if workspace.executor else Event()
    task = partial(_point, snapshot, workspace.learners, statement.body, abandoned)
    points, has_failed = [], False
    workspace.progress("sweeping", 0)
    for point, failed in map_chunks(task, grid, workspace.executor, on_exit=abandoned.set if abandoned else None):
        points.append(point)
        has_failed |= failed
        workspace.progress("sweeping", len(points) / len(grid))
    notes = dict.fromkeys(note for point in points for result in point.results for note in result["notes"])
    return results.Sweep(**heading(statement, tuple(notes)), points=tuple(points), has_failed_assertion=has_failed)


def reads_present_logs(body: tuple[Statement, ...]) -> bool:
    """Logs can be large, so they travel to a cluster only when they are needed."""
    for statement in body:
        if isinstance(statement, simulation.Simulate):
            return False
        if isinstance(statement, _READING_LOGS):
            return True
    return False


def _point(
    snapshot: Snapshot,
    learners: Learners,
    body: tuple[Statement, ...],
    abandoned: Event | None,
    params: dict[str, int | float],
) -> tuple[results.Point, bool]:
    """Also returns whether an assertion failed."""

    def progress(*_: object) -> None:
        if abandoned and abandoned.is_set():
            raise KeyboardInterrupt

    workspace = Workspace(_NoFiles(False), progress)
    workspace.restore(snapshot)
    workspace.learners = learners
    workspace.declare(params=snapshot.declared.model.params | {name: Number(value) for name, value in params.items()})
    found = []
    for statement in body:
        try:
            found.append(execute(statement, workspace))
            workspace.settle()
        except Error as error:
            setting = ", ".join(f"{quoted(name)} = {value}" for name, value in params.items())
            raise Error(f"with {setting}, {error.message}", error.place or statement.span, error.help) from None
    if not (answers := [result for result in found if result]):
        raise Error("this sweep asks nothing", help="end it with a query, as in `then value null`")
    point = results.Point(params=params, results=tuple(result.to_dict() for result in answers))
    return point, any(result.is_failed_assertion for result in answers)
