"""The line editor: keys, colours, completion and history."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Final

from platformdirs import user_data_path
from prompt_toolkit import PromptSession, completion
from prompt_toolkit.auto_suggest import AutoSuggestFromHistory
from prompt_toolkit.document import Document
from prompt_toolkit.filters import has_focus
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.lexers import PygmentsLexer
from prompt_toolkit.output import create_output
from prompt_toolkit.styles import Style

from ..dsl.completion import Completer
from ..dsl.parser import is_unfinished
from ..dsl.workspace import Workspace
from .lexer import CgLexer
from .status import summary
from .terminal import write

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


class Editor:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._prompt: PromptSession[str] = PromptSession(
            [("class:prompt", "cg> ")],
            multiline=True,
            prompt_continuation=[("class:prompt", "... ")],
            key_bindings=_keys(),
            lexer=PygmentsLexer(CgLexer),
            style=Style.from_dict(_STYLE),
            include_default_pygments_style=False,
            history=LastingHistory(),
            enable_history_search=True,
            auto_suggest=AutoSuggestFromHistory(),
            enable_suspend=True,
            enable_open_in_editor=True,
            tempfile_suffix=".cg",
            output=create_output(always_prefer_tty=True),
        )

    def read(self) -> str:
        return self._prompt.prompt(completer=Menu(self.workspace), bottom_toolbar=f" {summary(self.workspace)}")


class Menu(completion.Completer):
    def __init__(self, workspace: Workspace) -> None:
        self._completer = Completer(workspace)

    def get_completions(self, document: Document, _: completion.CompleteEvent) -> Iterator[completion.Completion]:
        typed, found, more = self._completer.complete(document.text_before_cursor)
        for text, kind in found:
            yield completion.Completion(text, -len(typed), display_meta=kind)
        if more:
            yield completion.Completion(typed, -len(typed), f"{more:,} more", "type another letter")
        if typed and typed == document.text:
            commands = (command for command in ("undo", "exit") if command.startswith(typed))
            yield from (completion.Completion(command, -len(typed), display_meta="command") for command in commands)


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
    keys, is_editing = KeyBindings(), has_focus("DEFAULT_BUFFER")
    keys.add("enter", filter=is_editing)(_enter)
    keys.add("escape", "enter", filter=is_editing)(lambda event: event.current_buffer.insert_text("\n"))
    return keys


def _enter(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    # A blank line ends the input whatever the parser says, so that nobody gets stuck.
    is_blank = not buffer.document.lines[-1].strip()
    if buffer.complete_state and buffer.complete_state.current_completion:
        buffer.complete_state = None
    elif not is_blank and is_unfinished(buffer.text):
        buffer.insert_text("\n")
    else:
        buffer.validate_and_handle()
