"""`load`, `terminal` and `censored`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Final

from ...engine.errors import Error
from ...engine.extras import needs_extra
from ...engine.logs.layout import Layout
from ...engine.logs.matching import expected_names
from ...engine.logs.options import Column, ColumnRole, Every, Hint, LoadOptions
from ...engine.model.endings import with_ending
from ...engine.model.expressions import Expression, terms_in
from ...engine.model.model import Edge
from ...engine.model.template import Template
from ...engine.model.terms import Term, Vertex, quoted
from ..results import logs as results
from ..syntax import logs as syntax
from ..syntax.base import PYTHON
from ..text.parser import parse_source, parse_term
from ..text.source import Source, Span
from ..workspace import Workspace, execute

if TYPE_CHECKING:
    from ...engine.logs.recording import Flow
    from ..formats.tables.table import Table

LEFT_OUT: Final = {
    "origin": "before the origin",
    "from": "before `from` holds",
    "keep": "where `keep` does not hold",
    "weight": "of weight 0",
    "blank": "blank after an episode's end",
}


@execute.register
def _load_files(statement: syntax.Load, workspace: Workspace) -> results.Loaded:
    result = _from_files(workspace, statement.path, statement.options, statement.span)
    return replace(result, query=statement.span.text, line=statement.line)


def load_table(workspace: Workspace, table: object, options: LoadOptions) -> results.Loaded:
    """`load` from Python. `table` is a frame or a path."""
    path = Path(table) if isinstance(table, str | PathLike) else None
    statement = syntax.Load(PYTHON, str(path or f"<{type(table).__name__}>"), options)
    result = _from_files(workspace, path, options, None) if path else _from_frame(workspace, table, options)
    workspace.journal.ran(statement)
    workspace.journal.found(statement, result, workspace)
    return result


def hints(
    workspace: Workspace, roles: Iterable[tuple[ColumnRole, str | None]], columns: Mapping[object, str]
) -> Iterator[Hint]:
    """`columns` maps variables such as `"A[2]"` to columns."""
    yield from (Hint(role, Column(str(name))) for role, name in roles if name is not None)
    names = list(workspace.variables)
    yield from (Hint(parse_term(str(variable), names), Column(str(name))) for variable, name in columns.items())


def row_condition(text: object) -> Expression | None:
    return None if text is None else _option("from_", f"from ({text})", text, "condition", "done == 1").from_


def step_length(length: object) -> Every | None:
    text = f"{length.total_seconds()} seconds" if isinstance(length, timedelta) else length
    return None if length is None else _option("every", f"every {text}", length, "length of time", "4 weeks").every


def _option(field: str, text: str, given: object, kind: str, example: str) -> LoadOptions:
    match parse_source(Source(f'load "table" {text}', f"<{kind}>")).statements:
        case (syntax.Load(_, _, options),) if options == LoadOptions(**{field: getattr(options, field)}):
            return options
    raise Error(f"{given!r} is not one {kind}", help=f'write, say, `"{example}"`')


def _from_files(workspace: Workspace, path: str | Path, options: LoadOptions, statement: Span | None) -> results.Loaded:
    pattern, folder = (workspace.files.path(text, statement) for text in (path, ""))
    with needs_extra("logs"):
        from ..formats.tables.sources import digesting, open_files

    def files() -> "Table":
        return open_files(pattern, folder, expected_names(_template(workspace, options), options), options)

    with digesting(pattern, folder) as digests:
        return replace(_load(workspace, files, options), digests=digests.result())


def _from_frame(workspace: Workspace, table: object, options: LoadOptions) -> results.Loaded:
    """A frame has no file to hash, so our copy of it stands in."""
    with needs_extra("logs"):
        from ...engine.logs.spells import Spells
        from ...engine.logs.stored import StoredLogs
        from ..formats.tables.frames import Frame

    result = _load(workspace, lambda: Frame(table), options)
    logs = workspace.declared.logs
    assert isinstance(logs, StoredLogs | Spells)
    return replace(result, digests={"the cells that were read": logs.digest()})


def _template(workspace: Workspace, options: LoadOptions) -> Template:
    """With `all`, a role may name a variable that is yet to come."""
    if not options.all:
        return workspace.template
    model = workspace.model
    actions, latents = ([t for t in terms if t.name in workspace.variables] for terms in (model.actions, model.latents))
    edges = (*model.edges, *(Edge.mention(Term.at(name, "t")) for name in _outcomes_to_come(workspace)))
    return Template(replace(model, edges=edges, actions=tuple(actions), latents=tuple(latents)))


def _outcomes_to_come(workspace: Workspace) -> list[str]:
    """The names that the reward or an ending reads at each step, before they are variables."""
    declared = workspace.declared
    expressions = filter(None, (declared.model.reward, *(ending.condition for ending in declared.endings)))
    names = (term.name for expression in expressions for term in terms_in(expression) if term.moves)
    return [name for name in dict.fromkeys(names) if name not in workspace.variables]


def _load(workspace: Workspace, source: Callable[[], "Table"], options: LoadOptions) -> results.Loaded:
    template = _template(workspace, options)
    if len(template.names) == len(template.latents) and not options.all:
        fix = "write the graph before `load`; or add `all`, to make a variable of each column"
        raise Error("the model has no variables to match the columns to", help=fix)
    with needs_extra("logs"):
        from ..formats.tables.reading import read_logs

        assembled = read_logs(source, template, options, workspace.progress)
    layout, logs = assembled.layout, assembled.logs
    clock, flow = logs.recording.clock, logs.recording.flow
    assert flow
    added = (*(name for name in _outcomes_to_come(workspace) if name in layout.series), *layout.added)
    if added:
        terms = (Term.at(name, "t") if name in layout.series else Term(name) for name in added)
        workspace.edit_graph().add([Edge.mention(replace(term, exact=True)) for term in terms])
    workspace.declared = replace(workspace.declared, logs=logs)
    return results.Loaded(
        query="load",
        line=0,
        notes=(*assembled.notes, *_notes(template, layout, flow, logs.is_survey)),
        episodes=logs.episodes if logs.is_survey else int(logs.weight),
        rows=flow.rows,
        left_out={str(reason): rows for reason, rows in flow.rows_left_out.items()},
        episodes_left_out={str(reason): count for reason, count in flow.episodes_left_out.items()},
        step_length=clock.length if clock else None,
        step_unit=clock.unit if clock else None,
        steps=logs.steps,
        columns={
            str(Vertex(name, step)): title for name, titles in layout.titles.items() for step, title in titles.items()
        },
        roles=_roles(layout),
        added=added,
    )


def _notes(template: Template, layout: Layout, flow: "Flow", is_survey: bool) -> Iterator[str]:
    from ...engine.expressions.derivation import Derivation

    reasons = ", ".join(f"{rows:,} {LEFT_OUT[reason]}" for reason, rows in flow.rows_left_out.items())
    parts = [f"rows left out: {reasons}"] if reasons else []
    parts += [f"episodes left out whole: {whole:,}"] if (whole := sum(flow.episodes_left_out.values())) else []
    if parts:
        yield "; ".join(parts)
    observed = (name for number, name in enumerate(template.names) if number not in template.latents)
    absent = [name for name in observed if name not in layout.titles]
    computed = Derivation(template, layout.titles, {}).rules if absent else {}
    if missing := [quoted(name) for name in absent if name not in computed]:
        yield f"no column holds {', '.join(missing)}"
    if derived := [quoted(name) for name in absent if name in computed]:
        yield f"computed from the other columns: {', '.join(derived)}"
    options = layout.options
    has_steps = bool(layout.added) or not template.is_static
    if layout.timing == "spells" and layout.id is None:
        yield "there is no `id` column, so each row is one episode"
    elif has_steps and not layout.is_long:
        yield "there is no `time` column, so each row is one episode"
    elif has_steps and layout.id is None and layout.end is None and not (options.split or options.split_at_gaps):
        yield "there is no `id` column, so all rows are one episode; `split done == 1` would end one at each such row"
    if options.split_at_gaps and layout.id is None and layout.cluster is None:
        yield "there is no `id` column, so the units are runs of neighbouring pieces; `cluster` may name others"
    if layout.is_long and (constant := [quoted(name) for name in layout.added if name in layout.baseline]):
        few = ", ".join(constant[:5]) + f" and {len(constant) - 5:,} more" * (len(constant) > 5)
        yield f"these never change within an episode, and so have no index unless one is declared: {few}"
    if layout.timing == "duration" and layout.added and not layout.series:
        yield "nothing marks the event yet: declare it before `load`, as in `terminal died[t] == 1`"
    if layout.weight is not None:
        weight = quoted(layout.header[layout.weight])
        if is_survey:
            yield f"{weight} holds sampling weights, so estimates count the effective number of episodes"
        else:
            yield f"each episode stands for {weight} identical ones; for survey weights, write `sampling {weight}`"


def _roles(layout: Layout) -> dict[str, str]:
    times = {"duration": {"duration": layout.end}, "spells": {"begin": layout.time, "end": layout.end}}
    roles = {
        "id": layout.id,
        **times.get(layout.timing, {"time": layout.time}),
        "weight": layout.weight,
        "cluster": layout.cluster,
    }
    return {role: layout.header[column] for role, column in roles.items() if column is not None}


@execute.register
def _ending(statement: syntax.DeclareEnding, workspace: Workspace) -> None:
    workspace.declared = replace(workspace.declared, endings=with_ending(workspace.declared.endings, statement.ending))


@execute.register
def _no_ending(statement: syntax.ClearEndings, workspace: Workspace) -> None:
    kept = tuple(ending for ending in workspace.declared.endings if ending.kind != statement.ending_kind)
    workspace.declared = replace(workspace.declared, endings=kept)
