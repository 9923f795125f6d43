"""The command `cg`. It imports the language late, so that the prompt and `--help` need not wait for it."""

import errno
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

import click

from ..dsl.text.garbage import collection_paused
from ..dsl.text.source import Source
from ..engine.errors import Error
from ..engine.extras import needs_extra
from .cluster import executor_at
from .terminal import (
    Exit,
    OutputError,
    prefer_utf8,
    show_error,
    show_fault,
    show_interruption,
    standard_input,
    write,
)

if TYPE_CHECKING:
    from .shell import Shell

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
        except Error as error:
            show_error(error)
            status = Exit.ERROR
        except KeyboardInterrupt:
            show_interruption("interrupted")
            status = Exit.INTERRUPTED
        except OutputError as error:
            # Python flushes standard output once more as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            status = Exit.PIPE_CLOSED if error.errno == errno.EPIPE else Exit.ERROR
            if status == Exit.ERROR:
                show_error(Error(f"cannot write the output: {error.strerror}"))
        except Exception:
            show_fault()
            status = Exit.ERROR
        context.exit(int(status))


@click.group(cls=_Commands, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("-c", "text", metavar="TEXT", help="Run this text as a script.")
@_interactive_option
@_json_option
@click.version_option(package_name="statewise")
@click.pass_context
def main(context: click.Context, text: str | None, interactive: bool, as_json: bool) -> Exit:
    """Check states for off-policy learning on a causal graph. With no arguments, open the REPL.

    `cg -c help` lists the statements. Exit status: 0 ran, 1 an assertion failed, 2 an error.
    """
    prefer_utf8()
    if context.invoked_subcommand:
        if text is not None:
            raise click.UsageError("give either -c or a command, not both")
        return Exit.RAN
    if text is None and sys.stdin.isatty():
        from .editor import GREETING, converse

        write(GREETING, sys.stderr)
        converse(partial(_new_shell, as_json))
        return Exit.RAN

    with _lasting_imports():
        from .batch import run_scripts

    if text is None:
        return run_scripts([standard_input], as_json, interactive=False)
    return run_scripts([partial(Source, text, "<command>")], as_json, interactive)


@contextmanager
def _lasting_imports() -> Iterator[None]:
    """Modules stay for good, so the collector need not scan them as they load, nor later, nor at exit."""
    with collection_paused():
        yield
        gc.freeze()


def _new_shell(as_json: bool) -> "Shell":
    from .shell import Shell

    return Shell(as_json)


@main.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_interactive_option
@_json_option
@click.option("--scheduler", metavar="ADDRESS", help="Run simulations and sweeps on this Dask cluster.")
@click.option("--report", metavar="PAGE", help="Then write every result to this .html file.")
@click.pass_context
def run(
    context: click.Context,
    files: tuple[str, ...],
    interactive: bool,
    as_json: bool,
    scheduler: str | None,
    report: str | None,
) -> Exit:
    """Run scripts, each in a session of its own. `-` is standard input."""
    with _lasting_imports():
        from .batch import run_scripts

    outer = context.find_root().params
    interactive, as_json = interactive or outer["interactive"], as_json or outer["as_json"]
    if interactive and len(files) > 1:
        raise click.UsageError("-i continues from one script; write one that includes the others")
    if report is not None and len(files) > 1:
        raise click.UsageError("--report is about one script; write one that includes the others")
    readers = [standard_input if file == "-" else partial(Source.read, Path(file)) for file in files]
    with executor_at(scheduler) as executor:
        return run_scripts(readers, as_json, interactive, executor, report)


@main.command()
@click.option("--stdio", is_flag=True, expose_value=False, hidden=True)  # Some editors always pass it.
def lsp() -> Exit:
    """Serve an editor, with the Language Server Protocol on standard input and output."""
    with needs_extra("lsp"):
        from .lsp import serve

    return Exit.RAN if serve() else Exit.FAILED


@main.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("--check", is_flag=True, help="Change nothing, and exit with 1 if a file would change.")
def fmt(paths: tuple[str, ...], check: bool) -> Exit:
    """Lay scripts out in the standard way, keeping comments.

    A folder stands for the .cg files under it, and `-` formats standard input to standard output.
    """
    from .fmt import reformat, scripts

    status = Exit.RAN
    for path in scripts(paths):
        try:
            if reformat(Source.read(path) if path else standard_input(), check) and check:
                status = max(status, Exit.FAILED)
        except Error as error:
            show_error(error)
            status = Exit.ERROR
    return status
