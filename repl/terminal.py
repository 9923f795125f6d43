"""Writes results and errors to the terminal, or to whatever stands in for it."""

import json
import os
import re
import sys
from typing import Any, Final, TextIO

import click

from ..dsl.results import Result
from ..engine.errors import Error
from .text.base import Tone, body, indented
from .wrapping import wrapped

_STYLES: Final[dict[Tone, dict[str, Any]]] = {
    "query": {"bold": True},
    "good": {"fg": "green", "bold": True},
    "bad": {"fg": "red", "bold": True},
    "quiet": {"dim": True},
    "heading": {"dim": True},
}
_ASCII: Final = str.maketrans({"Σ": "sum", "Π": "prod", "±": "+/-", "→": "->", "←": "<-", "↔": "<->", "⊥": "_||_"})
_CONTROL: Final = re.compile(r"(?!\x1b\[[0-9;]*m)[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_EXCERPT: Final = re.compile(r" *(-->|\d* \|)")
_BAR_WIDTH: Final = 20


class OutputError(OSError):
    """The reader has gone or the disk is full, so there is no point in going on."""


def status_line(activity: str, fraction: float | None = None) -> None:
    """Show progress on one line of a terminal, which the next report or result overwrites."""
    if _is_screen(sys.stderr):
        bar = "" if fraction is None else f"[{'#' * round(_BAR_WIDTH * fraction):{_BAR_WIDTH}}] {fraction:4.0%} "
        line = _printable(bar + activity, sys.stderr)[: _width(sys.stderr) - 1]
        click.echo(f"\r\x1b[K{line}", sys.stderr, nl=False)


def show(result: Result, as_json: bool = False, echo_query: bool = True) -> None:
    status_line("")
    if as_json:
        emit(json.dumps(result.to_dict()) + "\n", sys.stdout)
        return
    known = [paint(result.query, "query")] if echo_query else []
    try:
        for line in body(result, paint):
            known += indented([line])
    finally:
        # Ctrl-C during a late part, such as the search for a repair, must not lose the verdict.
        if known:
            write("\n".join(known), sys.stdout)


def show_error(error: Error) -> None:
    status_line("")
    for line in f"{paint('error', 'bad')}: {error}".split("\n"):
        write(line, sys.stderr, wrap=not _EXCERPT.match(line))


def show_interruption(message: str) -> None:
    status_line("")
    write(message, sys.stderr)


def show_fault() -> None:
    """Report the exception that is being handled, which is no mistake of the user's."""
    import traceback

    status_line("")
    if isinstance(sys.exception(), MemoryError):
        show_error(Error("there is not enough memory for this", help="try a shorter horizon or fewer episodes"))
        return
    traceback.print_exc()
    show_error(Error("this is a fault of Statewise, not of your script", help="report it with the lines above"))


def write(text: str, stream: TextIO, wrap: bool = True) -> None:
    """Only a terminal gets colours and wrapped lines."""
    text = _printable(text, stream)
    text = wrapped(text, _width(stream)) if wrap and stream.isatty() else text
    emit(f"{text if _is_screen(stream) else click.unstyle(text)}\n", stream)


def emit(data: str | bytes, stream: TextIO) -> None:
    try:
        click.echo(data, stream, nl=False, color=True)
    except OSError as error:
        raise OutputError(error.errno, error.strerror) from None


def paint(text: str, tone: Tone) -> str:
    return text if os.environ.get("NO_COLOR") or tone not in _STYLES else click.style(text, **_STYLES[tone])


def _printable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    if "utf" not in encoding.lower():
        text = text.translate(_ASCII)
    return _CONTROL.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)


def _is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def _width(stream: TextIO) -> int:
    # A terminal that was never given a size reports 0.
    return os.get_terminal_size(stream.fileno()).columns or 80
