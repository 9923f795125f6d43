"""The command `cg`."""

import errno
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Final

import click

from ..dsl.session import Session
from ..dsl.source import Source
from ..engine.errors import Error
from .running import results_of
from .terminal import OutputError, emit, paint, show, show_error, show_fault, show_interruption, status_line, write

# The last two are what a shell reports for a program that SIGINT or SIGPIPE ended.
RAN, FAILED, ERROR, INTERRUPTED, PIPE_CLOSED = 0, 1, 2, 130, 141

Reader = Callable[[], Source]

_json_option: Final = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object a line for each query."
)
_interactive_option: Final = click.option(
    "-i", "--interactive", is_flag=True, help="Then open the REPL, with the script's model."
)


class _Commands(click.Group):
    def resolve_command(self, context: click.Context, arguments: list[str]) -> Any:
        if arguments[0] == "-" or arguments[0].endswith(".cg"):
            context.fail(f"to run a script, write `cg run {arguments[0]}`")
        return super().resolve_command(context, arguments)

    def invoke(self, context: click.Context) -> None:
        """Exit with the status that the command returns. Left to itself, Click gives 1 for these other endings."""
        try:
            status = super().invoke(context)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            show_interruption("interrupted")
            status = INTERRUPTED
        except OutputError as error:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = PIPE_CLOSED if error.errno == errno.EPIPE else ERROR
            if status == ERROR:
                show_error(Error(f"cannot write the output: {error.strerror}"))
        except Exception:
            show_fault()
            status = ERROR
        context.exit(status)


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-c", "text", metavar="TEXT", help="Run this text as a script.")
@_interactive_option
@_json_option
@click.version_option(package_name="statewise")
@click.pass_context
def main(context: click.Context, text: str | None, interactive: bool, as_json: bool) -> int:
    """Check states for off-policy learning on a causal graph. With no arguments, open the REPL.

    `cg -c help` lists the statements. Exit status: 0 ran, 1 an assertion failed, 2 an error.
    """
    if context.invoked_subcommand:
        if text is not None:
            raise click.UsageError("give either -c or a command, not both")
        return RAN
    if text is not None:
        return _run([partial(Source, text, "<command>")], as_json, interactive)
    return _run([], as_json, interactive=True)


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_interactive_option
@_json_option
@click.pass_context
def run(context: click.Context, files: tuple[str, ...], interactive: bool, as_json: bool) -> int:
    """Run scripts, each in a session of its own. `-` is standard input."""
    outer = context.find_root().params
    interactive, as_json = interactive or outer["interactive"], as_json or outer["as_json"]
    if interactive and len(files) > 1:
        raise click.UsageError("-i continues from one script; write one that includes the others")
    readers = [_standard_input if file == "-" else partial(Source.read, Path(file)) for file in files]
    return _run(readers, as_json, interactive)


@main.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
def fmt(paths: tuple[str, ...], check: bool) -> int:
    """Lay scripts out in the standard way, keeping comments.

    A folder stands for the .cg files under it, and `-` formats standard input to standard output.
    """
    from .fmt import reformat, scripts

    status = RAN
    for path in scripts(paths):
        try:
            if reformat(Source.read(path) if path else _standard_input(), check) and check:
                status = max(status, FAILED)
        except Error as error:
            show_error(error)
            status = ERROR
    return status


def _standard_input() -> Source:
    with open(sys.stdin.fileno(), encoding="utf-8", closefd=False) as stream:
        return Source.from_stream(stream, "<stdin>")


def _run(readers: Sequence[Reader], as_json: bool, interactive: bool) -> int:
    """Run each script in a new session, up to the first error. The REPL then goes on from wherever that left off."""
    printer, session = _Printer(as_json), Session(progress=status_line)
    has_keyboard = interactive and sys.stdin.isatty()
    try:
        for read in readers:
            session = Session(progress=status_line)
            printer.run(read(), session, is_titled=len(readers) > 1)
        if interactive and not has_keyboard:
            printer.run(_standard_input(), session, is_titled=False)
    except Error as error:
        show_error(error)
        printer.status = ERROR
    except KeyboardInterrupt:
        if not has_keyboard:
            raise
        show_interruption("interrupted")
    if not has_keyboard:
        return printer.status

    from .shell import GREETING, Shell

    if not readers:
        write(GREETING, sys.stderr)
    Shell(session, as_json).loop()
    return RAN


class _Printer:
    def __init__(self, as_json: bool) -> None:
        self.as_json, self.status = as_json, RAN
        self._has_printed = False

    def run(self, source: Source, session: Session, is_titled: bool) -> None:
        if is_titled and not self.as_json:
            self._separate()
            write(paint(f"# {source.name}", "quiet"), sys.stdout)
        for result in results_of(source, session):
            self._separate()
            show(result, self.as_json)
            if result.is_failed_assertion:
                self.status = FAILED
        status_line("")

    def _separate(self) -> None:
        if self._has_printed and not self.as_json:
            status_line("")
            emit("\n", sys.stdout)
        self._has_printed = True
