"""A session as a script that rebuilds it."""

import re
from collections.abc import Iterator
from typing import Final

from ..engine.errors import Error
from ..engine.model.terms import Term, quoted
from .text import spelling
from .text.source import MAX_CHARACTERS, Source, Span
from .workspace import Workspace

FORMAT: Final = 2
"""It goes up whenever a statement that `save` writes changes its meaning."""
SIGNATURE: Final = "# Saved by Statewise, format "


def header(format: int) -> str:
    return f"{SIGNATURE}{format}"


def refuse_later_format(source: Source) -> None:
    if (saved := re.match(rf"{SIGNATURE}([0-9]{{1,9}})", source.text)) and int(saved[1]) > FORMAT:
        message = f"a later release saved this file, in format {saved[1]}, and its statements may mean something else"
        raise Error(message, Span(source, *saved.span()), "upgrade Statewise")


def script(workspace: Workspace) -> str:
    declared = workspace.declared
    lines = [
        header(FORMAT),
        *spelling.model_lines(workspace.model, declared.states.values()),
        *(spelling.ending_text(each) for ending in declared.endings for each in ending.declared),
        *(spelling.policy_text(policy) for policy in declared.policies.values() if not policy.has_functions),
        *_positions(workspace),
    ]
    text = "".join(f"{line}\n" for line in lines)
    if len(text) > MAX_CHARACTERS:
        raise Error(
            f"the script would have {len(text):,} characters, and one may have at most {MAX_CHARACTERS:,}",
            help="learn the largest policy again with a smaller state, or with `stationary` and a `discount`",
        )
    return text


def left_out(workspace: Workspace) -> tuple[str, ...]:
    """What a script cannot hold."""
    notes = ["the logs are not saved"] if workspace.declared.logs else []
    for name in (name for name, policy in workspace.declared.policies.items() if policy.has_functions):
        notes.append(f"the policy `{quoted(name)}` is a Python function, which a script cannot hold: define it again")
    return tuple(notes)


def _positions(workspace: Workspace) -> Iterator[str]:
    """A position counts only where its label is that of a vertex, such as `Sex` or `A[1]`."""
    for label, (x, y) in workspace.declared.positions.items():
        name, _, step = label.removesuffix("]").rpartition("[")
        if label in workspace.variables:
            yield f"place {Term(label)} at {x!r}, {y!r}"
        elif name in workspace.variables and step.isdecimal():
            yield f"place {Term.at(name, '', int(step))} at {x!r}, {y!r}"
