"""Runs the scripts that the command line names."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from ..dsl.queries.reports import prepare
from ..dsl.session import Session
from ..dsl.syntax import Script
from ..dsl.syntax.base import PYTHON
from ..dsl.syntax.reports import Report
from ..dsl.text.source import Source
from ..engine.errors import Error
from .interrupts import sparing_imports
from .running import results_of, show, show_mistake
from .terminal import Exit, emit, paint, show_interruption, standard_input, status_line, write

if TYPE_CHECKING:
    from concurrent.futures import Executor

Reader = Callable[[], Source]


def run_scripts(
    readers: Sequence[Reader],
    as_json: bool,
    interactive: bool,
    executor: "Executor | None" = None,
    report: str | None = None,
) -> Exit:
    """Run each script in a new session, up to the first error. The REPL then goes on from wherever that left off."""
    new_session = partial(Session, progress=status_line, executor=executor)
    printer = _Printer(as_json)
    session = new_session()
    has_keyboard = interactive and sys.stdin.isatty()
    try:
        if report is not None:
            prepare(Report(PYTHON, report), session.workspace)  # A mistake must not wait for a long script.
        for read in readers:
            session = new_session()
            printer.run(read(), session, is_titled=len(readers) > 1)
        if report is not None:
            printer.run(Script((Report(PYTHON, report),)), session, is_titled=False)
        if interactive and not has_keyboard:
            printer.run(standard_input(), session, is_titled=False)
    except Error as error:
        show_mistake(error, as_json)
        printer.status = Exit.ERROR
    except KeyboardInterrupt:
        if not has_keyboard:
            raise
        show_interruption("interrupted")
    if not has_keyboard:
        return printer.status

    from .editor import converse
    from .shell import Shell

    converse(partial(Shell, as_json, session))
    return Exit.RAN


class _Printer:
    def __init__(self, as_json: bool) -> None:
        self.as_json = as_json
        self.status = Exit.RAN
        self._has_printed = False

    @sparing_imports()
    def run(self, source: Source | Script, session: Session, is_titled: bool) -> None:
        if is_titled and isinstance(source, Source) and not self.as_json:
            self._separate()
            write(paint(f"# {source.name}", "quiet"), sys.stdout)
        for result in results_of(source, session):
            self._separate()
            show(result, self.as_json)
            if result.is_failed_assertion:
                self.status = Exit.FAILED
        status_line("")

    def _separate(self) -> None:
        if self._has_printed and not self.as_json:
            status_line("")
            emit("\n", sys.stdout)
        self._has_printed = True
