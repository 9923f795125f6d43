"""The REPL."""

import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from ..dsl.parser import is_unfinished
from ..dsl.session import Session
from ..dsl.source import Source
from ..engine.errors import Error
from .terminal import show, show_error, write

_GREETING = "Statewise. Try `A[t] <-> B[t+1]`, then `check S[t]=<A[t-1]>`. Ctrl-D leaves."


class Shell:
    def __init__(self, session: Session, as_json: bool = False) -> None:
        self.session, self.as_json = session, as_json
        keys = KeyBindings()
        keys.add("enter")(_enter)
        self.prompt: PromptSession[str] = PromptSession(
            "cg> ", multiline=True, key_bindings=keys, prompt_continuation="... "
        )

    def loop(self) -> None:
        write(_GREETING, sys.stdout)
        while True:
            try:
                text = self.prompt.prompt()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if text.strip() in ("exit", "quit"):
                return
            self.run(text)

    def run(self, text: str) -> None:
        try:
            for result in self.session.stream(Source(text, "<input>")):
                show(result, self.as_json, echo_query=result.query != text.strip())
        except Error as error:
            show_error(error)
        except KeyboardInterrupt:
            write("interrupted; the model is kept", sys.stderr)


def _enter(event: KeyPressEvent) -> None:
    buffer = event.current_buffer
    # A blank line ends the input whatever the parser says, so that nobody gets stuck.
    if not buffer.text.endswith("\n") and is_unfinished(buffer.text):
        buffer.insert_text("\n")
    else:
        buffer.validate_and_handle()
