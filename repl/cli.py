"""The command `cg`."""

import io
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import click

from ..dsl.session import Session
from ..dsl.source import Source
from ..engine.errors import Error
from .terminal import show, show_error, status_line

RAN, ASSERTION_FAILED, ERROR, INTERRUPTED = 0, 1, 2, 130

_json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line for each query.")


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-c", "text", metavar="TEXT", help="Run this text as a script.")
@_json_option
@click.version_option(package_name="statewise")
@click.pass_context
def main(context: click.Context, text: str | None, as_json: bool) -> None:
    """Check states for off-policy learning on a causal graph. With no arguments, open the REPL.

    Exit status: 0 ran, 1 an assertion failed, 2 an error.
    """
    if context.invoked_subcommand:
        if text is not None:
            raise click.UsageError("give either -c or a command, not both")
    elif text is not None:
        context.exit(_run_each([partial(Source, text, "<command>")], as_json))
    elif sys.stdin.isatty():
        from .shell import Shell

        Shell(Session(progress=status_line), as_json).loop()
    else:
        context.exit(_run_each([_standard_input], as_json))


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_json_option
@click.pass_context
def run(context: click.Context, files: tuple[str, ...], as_json: bool) -> None:
    """Run scripts, each in a session of its own. `-` is standard input."""
    readers = [_standard_input if file == "-" else partial(Source.read, Path(file)) for file in files]
    context.exit(_run_each(readers, as_json or context.find_root().params["as_json"]))


def _standard_input() -> Source:
    return Source.from_stream(io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8"), "<stdin>")


def _run_each(readers: Iterable[Callable[[], Source]], as_json: bool) -> int:
    status, is_first = RAN, True
    try:
        for read in readers:
            for result in Session(progress=status_line).stream(read()):
                if not (as_json or is_first):
                    click.echo()
                show(result, as_json)
                status, is_first = ASSERTION_FAILED if result.is_failed_assertion else status, False
    except Error as error:
        show_error(error)
        return ERROR
    except KeyboardInterrupt:
        click.echo("interrupted", err=True)
        return INTERRUPTED
    return status
