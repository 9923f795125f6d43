"""`%%cg` and `%cg`, and how IPython displays results."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final

from IPython import display as ipython_display
from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher
from IPython.core.magic import no_var_expand

from ..dsl.results import Result
from ..dsl.session import Session
from ..dsl.text.completion import Completer
from ..dsl.text.source import Source
from ..engine.errors import Error
from .bundles import bundles, progress_bar
from .interrupts import sparing_imports
from .running import results_of

# IPython's display functions have no annotations.
_display: Any = ipython_display.display

_IN_CELL: Final = re.compile(r"\s*%%cg\s(.*)", re.S)
_IN_LINE: Final = re.compile(r"\s*(?:\w+ *= *)?%cg (.*)")


def install(ipython: Any) -> None:
    notebook = _Notebook()
    ipython.register_magic_function(notebook.line, "line", "cg")
    ipython.register_magic_function(notebook.cell, "cell", "cg")
    ipython.Completer.custom_matchers.append(notebook.complete)
    formatter = ipython.display_formatter.ipython_display_formatter
    formatter.for_type(Result, _show)
    formatter.for_type(list, _show_all)


class _Notebook:
    """One session serves all cells. `no_var_expand` stops IPython from evaluating the `{...}` of a state."""

    def __init__(self) -> None:
        self._bar: Any = None
        self.session = Session(progress=self._report)

    @no_var_expand
    def cell(self, line: str, cell: str) -> None:
        """Run the cell as a Statewise script, and show each result as soon as it is known."""
        failed = []
        with self._running():
            for result in results_of(Source(f"{line}\n{cell}", "<cell>"), self.session):
                self._clear_bar()
                _show(result)
                failed += [result] * result.is_failed_assertion
            _refuse(failed)

    @no_var_expand
    def line(self, line: str) -> Result | Session | None:
        """Run one line and return its last result, as in `formula = %cg identify S`. Alone, return the session."""
        if not line.strip():
            return self.session
        with self._running():
            results = list(results_of(Source(line, "<line>"), self.session))
            _refuse([result for result in results if result.is_failed_assertion])
        return results[-1] if results else None

    @context_matcher()  # type: ignore[untyped-decorator]
    def complete(self, context: CompletionContext) -> Any:
        lines = [*context.full_text.split("\n")[: context.cursor_line], context.text_until_cursor]
        script = _IN_CELL.match("\n".join(lines)) or _IN_LINE.match(lines[-1])
        if not script:
            return {"completions": []}
        workspace = self.session.workspace
        typed, found, _ = Completer(workspace, limit=len(workspace.variables)).complete(script[1])
        completions = [SimpleCompletion(text, type=kind) for text, kind in found]
        return {"completions": completions, "matched_fragment": typed, "suppress": True}

    @contextmanager
    def _running(self) -> Iterator[None]:
        """The cell fails as it would for any exception, but with our message in place of a Python traceback."""
        try:
            with sparing_imports():
                yield
        except (Error, KeyboardInterrupt) as error:
            message = f"error: {error}" if isinstance(error, Error) else "interrupted; the model is kept"
            vars(error)["_render_traceback_"] = message.splitlines
            raise
        finally:
            self._clear_bar()

    def _report(self, activity: str, fraction: float | None) -> None:
        if self._bar is None:
            self._bar = _display(progress_bar(activity, fraction), raw=True, display_id=True)
        else:
            self._bar.update(progress_bar(activity, fraction), raw=True)

    def _clear_bar(self) -> None:
        if self._bar is not None:
            self._bar.update({"text/plain": "", "text/html": ""}, raw=True)
            self._bar = None


def _refuse(failed: list[Result]) -> None:
    if failed:
        raise Error("; ".join(f"`{result.query}` failed on line {result.line}" for result in failed))


def _show(result: Result) -> None:
    for bundle in bundles(result):
        _display(bundle, raw=True)


def _show_all(items: list[Any]) -> None:
    if not (items and all(isinstance(item, Result) for item in items)):
        # This tells IPython to display the list as it usually does.
        raise NotImplementedError
    for result in items:
        _show(result)
