"""`load`, `terminal` and `censored`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from ...engine.errors import Error
from ...engine.extras import needs_extra
from ...engine.logs.layout import Column, Hint, Layout, Role
from ...engine.model.terms import Term, Vertex, quoted
from ..results import logs as results
from ..source import Span
from ..syntax import logs as syntax
from ..syntax.terms import single
from ..workspace import Workspace, execute

if TYPE_CHECKING:
    from ..formats.tables.sources import Table


@execute.register
def _load_files(statement: syntax.Load, workspace: Workspace) -> results.Loaded:
    return _load(
        workspace,
        _files(workspace, statement.path, statement.span),
        statement.hints,
        statement.span.text,
        statement.line,
    )


def load_table(
    workspace: Workspace, table: object, roles: Iterable[tuple[Role, str | None]], columns: Mapping[str, str]
) -> results.Loaded:
    """`load` from Python. `table` is a frame or a path, and `columns` maps variables such as `"A[2]"` to columns."""
    hints = [Hint(role, Column(str(name))) for role, name in roles if name is not None]
    hints += [Hint(_term(workspace, variable), Column(str(name))) for variable, name in columns.items()]

    def frame(_: set[str]) -> "Table":
        from ..formats.tables.frames import Frame

        return Frame(table)

    source = _files(workspace, Path(table)) if isinstance(table, str | PathLike) else frame
    return _load(workspace, source, hints)


def _term(workspace: Workspace, text: str) -> Term:
    from ..parser import parse_source
    from ..source import Source
    from ..syntax.declarations import Variables

    if text in workspace.template.numbers:
        return Term(text)
    match parse_source(Source(f"variable {text}", "<columns>")).statements:
        case (Variables(_, (term,)),):
            return single(term, "a column holds one step or all of them")
    raise Error(f"{text!r} is not one variable", help='write, say, `columns={"A[2]": "dose2"}`')


def _files(workspace: Workspace, text: str | Path, statement: Span | None = None) -> Callable[[set[str]], "Table"]:
    pattern, folder = workspace.files.path(text, statement), workspace.files.path("", statement)

    def files(expected: set[str]) -> "Table":
        from ..formats.tables.sources import open_files

        return open_files(pattern, folder, expected)

    return files


def _load(
    workspace: Workspace,
    source: Callable[[set[str]], "Table"],
    hints: Sequence[Hint],
    query: str = "load",
    line: int = 0,
) -> results.Loaded:
    template = workspace.template
    if len(template.names) == len(template.latents):
        raise Error("the model has no variables to match the columns to", help="write the graph before `load`")
    with needs_extra("logs"):
        from ..formats.tables.reading import read_logs

        layout, (logs, rows, notes) = read_logs(source, template, hints, workspace.progress)
    workspace.declared = replace(workspace.declared, logs=logs)
    observed = (name for number, name in enumerate(template.names) if number not in template.latents)
    if missing := [quoted(name) for name in observed if name not in logs.names]:
        notes.append(f"no column holds {', '.join(missing)}")
    if not template.is_static and (layout.time is None or layout.id is None):
        notes.append(
            "there is no `time` column, so each row is one episode"
            if layout.time is None
            else "there is no `id` column, so all rows are one episode"
        )
    if layout.weight is not None:
        weight = quoted(layout.header[layout.weight])
        if logs.is_survey:
            notes.append(f"{weight} holds sampling weights, so estimates count the effective number of episodes")
        else:
            notes.append(
                f"each episode stands for {weight} identical ones; for survey weights, write `sampling {weight}`"
            )
    return results.Loaded(
        query=query,
        line=line,
        notes=tuple(notes),
        episodes=logs.episodes if logs.is_survey else int(logs.weight),
        rows=rows,
        steps=logs.steps,
        columns={
            str(Vertex(name, step)): title for name, titles in logs.titles.items() for step, title in titles.items()
        },
        roles=_roles(layout),
    )


def _roles(layout: Layout) -> dict[str, str]:
    roles = {"id": layout.id, "time": layout.time, "weight": layout.weight, "cluster": layout.cluster}
    return {role: layout.header[column] for role, column in roles.items() if column is not None}


@execute.register
def _ending(statement: syntax.DeclareEnding, workspace: Workspace) -> None:
    new = statement.ending
    # Only one of the two kinds can have the episodes that are left over.
    kept = (old for old in workspace.declared.endings if old.kind != new.kind and (old.condition or new.condition))
    workspace.declared = replace(workspace.declared, endings=(*kept, new))
