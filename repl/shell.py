"""What the REPL does with an input."""

import sys
from typing import Final

from ..dsl.results.help import Contents
from ..dsl.session import Session
from ..dsl.text.source import Source
from ..engine.errors import Error
from .interrupts import sparing_imports
from .running import results_of, show, show_mistake
from .terminal import OutputError, paint, show_fault, show_interruption, status_line, write
from .undo import UndoStack

_COMMANDS: Final = """\
  In the REPL:
    undo        takes back the last input that changed the session
    exit        leaves, as Ctrl-D does
    Tab         completes keywords, names and paths
    Up, Ctrl-R  recall earlier inputs
    Alt-Enter   starts a new line without running
    Ctrl-C      stops a query and keeps the model"""


class Shell:
    def __init__(self, as_json: bool, session: Session | None = None) -> None:
        self.as_json = as_json
        self.session = session or Session(progress=status_line)
        self._undo = UndoStack(self.session.workspace)

    def obey(self, text: str) -> None:
        match text.lower().replace(";", " ").split():
            case ["exit" | "quit" | "exit()" | "quit()"]:
                raise EOFError
            case ["undo"]:
                undone = self._undo.undo()
                write(f"undid: {_first_line(undone)}" if undone else "there is nothing to undo", sys.stderr)
            case ["help", "undo" | "exit" | "quit" | "keys" | "repl"]:
                write(_COMMANDS, sys.stderr)
            case ["?" | "help()"]:
                self._run("help")
            case _:
                self._run(text)

    def _run(self, text: str) -> None:
        try:
            with self._undo.recording(text), sparing_imports():
                for result in results_of(Source(text, "<input>"), self.session):
                    show(result, self.as_json, echo_query=result.query != text.strip())
                    if isinstance(result, Contents):
                        write(f"\n{_COMMANDS}", sys.stderr)
            status_line("")
        except Error as error:
            show_mistake(error, self.as_json)
        except KeyboardInterrupt:
            show_interruption("interrupted; the model is kept")
        except OutputError:
            raise
        except Exception:
            # The model may be an hour's work, so not even a fault of ours may end the session.
            show_fault()


def _first_line(text: str) -> str:
    first, *rest = text.strip().split("\n")
    return first + paint(f" (and {len(rest)} more line{'s' * (len(rest) > 1)})", "quiet") * bool(rest)
