"""What the prompt knows of the language and the model: colours, completion and the status line."""

from collections.abc import Iterator

from prompt_toolkit import PromptSession, completion
from prompt_toolkit.document import Document
from prompt_toolkit.lexers import PygmentsLexer

from ..dsl.text.completion import Completer
from ..dsl.workspace import Workspace
from .lexer import CgLexer
from .status import summary


def assist(prompt: PromptSession[str], workspace: Workspace) -> None:
    prompt.lexer = PygmentsLexer(CgLexer)
    prompt.completer = Menu(workspace)
    prompt.bottom_toolbar = f" {summary(workspace)}"
    prompt.app.invalidate()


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
