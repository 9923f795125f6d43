"""Writes results and errors to the terminal, or to whatever stands in for it."""

import json
import os
import shutil
import sys
from typing import Any, Final, TextIO

import click

from ..dsl.results import Result
from ..engine.errors import Error
from .text import Tone, render

_STYLES: Final[dict[Tone, dict[str, Any]]] = {
    "query": {"bold": True},
    "good": {"fg": "green", "bold": True},
    "bad": {"fg": "red", "bold": True},
    "quiet": {"dim": True},
}
_ASCII: Final = str.maketrans({"Σ": "sum", "Π": "prod", "→": "->", "←": "<-", "↔": "<->", "⊥": "_||_"})


def status_line(activity: str, fraction: float | None = None) -> None:
    """Show progress on one line of a terminal, which the next report or result overwrites."""
    if sys.stderr.isatty():
        bar = "" if fraction is None else f"[{'#' * round(20 * fraction):20}] "
        line = (bar + activity)[: shutil.get_terminal_size().columns - 1]
        click.echo(f"\r\x1b[K{line}", sys.stderr, nl=False)


def show(result: Result, as_json: bool = False, echo_query: bool = True) -> None:
    status_line("")
    if as_json:
        click.echo(json.dumps(result.to_dict()))
    else:
        skipped = 0 if echo_query else result.query.count("\n") + 1
        write("\n".join(render(result, _paint).split("\n")[skipped:]), sys.stdout)


def show_error(error: Error) -> None:
    status_line("")
    write(f"{_paint('error', 'bad')}: {error}", sys.stderr)


def write(text: str, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    if "utf" not in encoding.lower():
        text = text.translate(_ASCII)
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding), stream)


def _paint(text: str, tone: Tone) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, **_STYLES[tone])
