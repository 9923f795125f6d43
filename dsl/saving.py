"""A session as a script that rebuilds it."""

from typing import Final

from ..engine.errors import Error
from . import spelling
from .source import MAX_CHARACTERS
from .workspace import Workspace

HEADER: Final = "# Saved by Statewise, format 1"


def script(workspace: Workspace) -> str:
    declared = workspace.declared
    lines = [
        HEADER,
        *spelling.model_lines(workspace.model, declared.states.values()),
        *map(spelling.ending_text, declared.endings),
        *map(spelling.policy_text, declared.policies.values()),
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
    notes = {
        "the logs are not saved": workspace.declared.logs,
        "the positions of imported vertices are not saved; `export` keeps them": workspace.declared.positions,
    }
    return tuple(note for note, applies in notes.items() if applies)
