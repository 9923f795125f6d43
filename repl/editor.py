"""The line editor: the prompt, its keys and its history."""

import sys
from asyncio import get_running_loop
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Final

from platformdirs import user_data_path
from prompt_toolkit import PromptSession
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from .terminal import write

if TYPE_CHECKING:
    from .shell import Shell

GREETING: Final = """\
Statewise. Try `A[t] <-> B[t+1]`, then `check S[t]=<A[t-1]>`.
`help` lists the statements, Tab completes, and Ctrl-D leaves."""

# The terminal's own sixteen colours suit its background, whether that is light or dark.
_STYLE: Final = {
    "prompt": "ansigreen bold",
    "pygments.keyword": "ansiblue bold",
    "pygments.operator": "ansimagenta",
    "pygments.name.builtin": "ansicyan",
    "pygments.literal.number": "ansicyan",
    "pygments.literal.string": "ansiyellow",
    "pygments.comment": "ansibrightblack italic",
}


def converse(open_shell: "Callable[[], Shell]") -> None:
    """Read and obey until the input ends. The language loads behind the first prompt, while the user starts to type."""
    shell = cache(open_shell)
    prompt: PromptSession[str] = PromptSession(
        [("class:prompt", "cg> ")],
        multiline=True,
        prompt_continuation=[("class:prompt", "... ")],
        key_bindings=_keys(),
        style=Style.from_dict(_STYLE),
        include_default_pygments_style=False,
        history=LastingHistory(),
        enable_history_search=True,
        auto_suggest=AutoSuggestFromHistory(),
        enable_suspend=True,
        enable_open_in_editor=True,
        tempfile_suffix=".cg",
        # With `cg > answers.txt` the prompt stays on the screen.
        output=None if sys.stdout.isatty() else create_output(always_prefer_tty=True),
    )

    def catch_up() -> None:
        from .assistance import assist

        assist(prompt, shell().session.workspace)

    def once_drawn() -> None:
        get_running_loop().call_soon(catch_up)

    with suppress(EOFError):
        while True:
            with suppress(KeyboardInterrupt):
                text = prompt.prompt(pre_run=once_drawn)
                shell().obey(text)


class LastingHistory(FileHistory):
    """A file that only its owner can read. If it cannot be used, history lasts as long as the REPL does."""

    def __init__(self) -> None:
        path = user_data_path("statewise") / "history"
        super().__init__(path)
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o600)
        except OSError as error:
            write(f"note: history will not be saved in {path}: {error.strerror}", sys.stderr)

    def load_history_strings(self) -> list[str]:
        with suppress(OSError):
            return list(super().load_history_strings())
        return []

    def store_string(self, string: str) -> None:
        with suppress(OSError):
            super().store_string(string)


def _keys() -> KeyBindings:
    keys = KeyBindings()
    is_editing = has_focus("DEFAULT_BUFFER")
    keys.add("enter", filter=is_editing)(_enter)
    keys.add("escape", "enter", filter=is_editing)(lambda event: event.current_buffer.insert_text("\n"))
    return keys


def _enter(event: KeyPressEvent) -> None:
    from ..dsl.text.parser import is_unfinished

    buffer = event.current_buffer
    # A blank line ends the input whatever the parser says, so that nobody gets stuck.
    is_blank = not buffer.document.lines[-1].strip()
    if buffer.complete_state and buffer.complete_state.current_completion:
        buffer.complete_state = None
    elif not is_blank and is_unfinished(buffer.text):
        buffer.insert_text("\n")
    else:
        buffer.validate_and_handle()
