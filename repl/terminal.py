"""The terminal, or whatever stands in for it."""

import os
import re
import sys
from enum import IntEnum
from io import TextIOWrapper
from typing import TYPE_CHECKING, Any, Final, TextIO

import click

from ..dsl.text.source import Source
from ..engine.errors import Error
from .wrapping import wrapped

if TYPE_CHECKING:
    from .text import Tone

_STYLES: Final[dict["Tone", dict[str, Any]]] = {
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


class Exit(IntEnum):
    RAN = 0
    FAILED = 1
    ERROR = 2
    # What a shell reports for a program that SIGINT or SIGPIPE ended.
    INTERRUPTED = 130
    PIPE_CLOSED = 141


class OutputError(OSError):
    """The reader has gone or the disk is full, so there is no point in going on."""


def prefer_utf8() -> None:
    """Output in a file or a pipe may be read back as a script, so it is UTF-8 unless Python was told otherwise."""
    if isinstance(sys.stdout, TextIOWrapper) and not sys.stdout.isatty() and not os.environ.get("PYTHONIOENCODING"):
        sys.stdout.reconfigure(encoding="utf-8")


def standard_input() -> Source:
    with open(sys.stdin.fileno(), encoding="utf-8", closefd=False) as stream:
        return Source.from_stream(stream, "<stdin>")


def status_line(activity: str, fraction: float | None = None) -> None:
    """Show progress on one line of a terminal, which the next report or result overwrites."""
    if _is_screen(sys.stderr):
        bar = "" if fraction is None else f"[{'#' * round(_BAR_WIDTH * fraction):{_BAR_WIDTH}}] {fraction:4.0%} "
        line = _printable(bar + activity, sys.stderr)[: width(sys.stderr) - 1]
        click.echo(f"\r\x1b[K{line}", sys.stderr, nl=False)


def show_error(error: Error) -> None:
    status_line("")
    for line in f"error: {error}".split("\n"):
        write(re.sub("^error", paint("error", "bad"), line), sys.stderr, wrap=not _EXCERPT.match(line))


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
    text = wrapped(text, width(stream)) if wrap and stream.isatty() else text
    emit(f"{text if _is_screen(stream) else click.unstyle(text)}\n", stream)


def emit(data: str | bytes, stream: TextIO) -> None:
    try:
        click.echo(data, stream, nl=False, color=True)
    except OSError as error:
        raise OutputError(error.errno, error.strerror) from None


def paint(text: str, tone: "Tone") -> str:
    return text if os.environ.get("NO_COLOR") or tone not in _STYLES else click.style(text, **_STYLES[tone])


def _printable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    if "utf" not in encoding.lower():
        text = text.translate(_ASCII)
    return _CONTROL.sub("?", text).encode(encoding, "backslashreplace").decode(encoding)


def _is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def width(stream: TextIO) -> int:
    # A terminal that was never given a size reports 0.
    return os.get_terminal_size(stream.fileno()).columns or 80
