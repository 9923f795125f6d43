"""Running a script and showing its results, for a person who can press Ctrl-C."""

import json
import sys
from collections.abc import Iterator

from ..dsl.results import Result
from ..dsl.session import Session
from ..dsl.syntax import Script
from ..dsl.text.source import Source
from ..engine.errors import Error, ParseError
from .terminal import emit, paint, show_error, status_line, width, write
from .text.base import Fitted, body, indented


def results_of(source: Source | Script, session: Session) -> Iterator[Result]:
    """A search that is interrupted still gives what it found. What comes after it must not run."""
    for result in session.stream(source):
        yield result
        if getattr(result, "interrupted", False):
            raise KeyboardInterrupt


def show_mistake(error: Error, as_json: bool) -> None:
    show_error(error)
    if as_json and isinstance(error, ParseError):
        emit("".join(json.dumps(each.to_dict()) + "\n" for each in error.errors), sys.stdout)


def show(result: Result, as_json: bool = False, echo_query: bool = True) -> None:
    status_line("")
    if as_json:
        emit(json.dumps(result.to_dict()) + "\n", sys.stdout)
        return
    known = [paint(result.query, "query")] if echo_query else []
    try:
        for line in body(result, Fitted(paint, width(sys.stdout) - 2) if sys.stdout.isatty() else paint):
            known += indented([line])
    finally:
        # Ctrl-C during a late part, such as the search for a repair, must not lose the verdict.
        if known:
            write("\n".join(known), sys.stdout)
