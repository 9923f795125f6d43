"""The fields that many results share."""

from dataclasses import replace
from pathlib import Path
from typing import TypedDict

from ...engine.criteria.checks import Finding
from ...engine.criteria.selection import Selection
from ...engine.errors import Error
from ...engine.horizons.claim import Verdict
from ...engine.model.model import State
from ...engine.model.template import Template
from ...engine.model.timeline import Timeline
from .. import syntax
from ..results.base import Scope
from ..text.spelling import state_definitions
from ..workspace import Workspace
from . import sentences


class Heading(TypedDict):
    """The fields of `results.Result`."""

    query: str
    line: int
    notes: tuple[str, ...]


class OutcomeFields(TypedDict):
    """The fields of `results.Outcome`."""

    holds: bool
    scope: Scope
    complete: bool
    fails_at: int | None
    witness: tuple[str, ...] | None
    witness_horizon: int | None
    given: tuple[str, ...] | None
    reason: str | None


def heading(statement: syntax.Statement, notes: tuple[str, ...] = ()) -> Heading:
    return {"query": statement.span.text, "line": statement.line, "notes": notes}


def output_path(statement: syntax.Statement, text: str | None, workspace: Workspace, *suffixes: str) -> Path | None:
    if text is None:
        return None
    path = workspace.files.path(text, statement.span)
    if path.suffix.lower() not in suffixes:
        raise Error(f"the file's name must end in {' or '.join(suffixes)}", help=f'write "{path.stem}{suffixes[0]}"')
    return path


def assumptions(template: Template) -> tuple[str, ...]:
    notes = []
    if template.assumes_action:
        notes.append("no action is declared, so A is the action")
    if template.model.reward is None:
        notes.append("no reward is declared, so every observed variable but the action counts as one")
    if template.actions[1:] and (stages := Timeline(template, template.horizon or 1).between_actions(1)):
        first, middle, last = (template.vertex(vertex).name for vertex in stages)
        notes.append(
            f"{first} and {last} are chosen jointly, so a policy cannot read {middle}, which comes between them; "
            "for two stages, write one action at two steps, A[1] and A[2] (`help import` shows how for a file)"
        )
    return tuple(notes)


def under_way(workspace: Workspace) -> Selection:
    """The episodes that a verdict is about."""
    return Selection(workspace.template, workspace.declared.endings)


def verdict_notes(selection: Selection) -> tuple[str, ...]:
    among = ["this is among the episodes that `terminal` has not yet ended"] if selection.latest else []
    return (*assumptions(selection.declared), *among)


def unshown_past(template: Template) -> tuple[str, ...]:
    return ("the process was running before step 1, and those steps are not shown",) if template.is_running else ()


def state_statement(state: State) -> str:
    """One line that defines a state."""
    overrides = {step: members for step, members in state.overrides.items() if members or state.members}
    return "; ".join(f"state {definition}" for definition in state_definitions(replace(state, overrides=overrides)))


def outcome(verdict: Verdict, template: Template) -> OutcomeFields:
    failure, reason = verdict.failure, None
    if failure:
        broken = verdict.broken if isinstance(verdict, Finding) else None
        reason = sentences.why_it_fails(broken, failure, template) if broken else sentences.link(failure, template)
    has_path = failure and failure.path.arrows
    return {
        "holds": verdict.holds,
        "scope": verdict.scope or "all",
        "complete": verdict.complete,
        "fails_at": verdict.fails_at,
        "witness": tuple(failure.path.words()) if failure and has_path else None,
        "witness_horizon": failure.horizon if failure and has_path else None,
        "given": tuple(map(str, failure.given)) if failure and has_path else None,
        "reason": reason,
    }
