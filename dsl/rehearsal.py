"""A script as an editor sees it. Declarations and checks run, and nothing else: no logs, no output, no simulation."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Final, NamedTuple

from ..engine.errors import Error
from ..engine.model.terms import Term, quoted
from .declaring.mechanisms import state_or_policy
from .files import Files
from .guards import Guard
from .results import Result
from .results.checks import Check, CriterionCheck
from .session import Session
from .syntax import Script, Statement, checks, declarations, learning, logs
from .syntax.base import find
from .text.source import Source, Span
from .text.spelling import state_definitions
from .workspace import is_query

CHECK_SECONDS: Final = 2
_NEEDING_NO_VARIABLES: Final = (declarations.Edges, declarations.Variables, declarations.DefineState)
_CLOSING_BRACKET: Final = re.compile(r"(?:#.*|[^>}])*.")


class Verdict(NamedTuple):
    statement: Statement
    result: Check | None
    """None if the check takes too long for an editor."""


class Edit(NamedTuple):
    span: Span
    text: str


class _ScriptFiles(Files):
    def __init__(self, script: Path | None) -> None:
        super().__init__(allowed=script is not None)
        self._folder = script.parent if script else Path()
        self.named: set[Path] = set()

    def path(self, text: str | Path, statement: Span | None = None) -> Path:
        path = self._folder / super().path(text, statement)
        if path.exists() and not (path.is_file() or path.is_dir()):
            raise Error(f"cannot read {path} in an editor: it is not a regular file", statement)
        self.named.add(path.resolve())
        return path


class Rehearsal(Session):
    """Goes on after each error. Checks run for as long as `wants_verdicts` says so."""

    def __init__(self, source: Source, script: Script, wants_verdicts: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self.workspace.files = files = _ScriptFiles(source.path)
        self.paths = files.named
        """The files that it includes or imports, or would if they were there."""
        self.source = source
        self._wants_verdicts = wants_verdicts
        self.errors: list[Error] = []
        self.verdicts: list[Verdict] = []
        self.left_out: list[Span] = []
        """The declarations that failed."""
        self._statements: list[Statement] = []
        self._unlearned: set[str] = set()
        self._lacks_variables = False
        """Whether logs that were not read would have added some."""
        list(self._run(script.statements, (source.path.resolve(),) if source.path else ()))

    def first_mention(self, name: str) -> Span | None:
        """It may lie in an included script."""
        for statement in self._statements:
            places = [term.place for term in find(Term, statement) if term.name == name]
            if spans := [place for place in places if isinstance(place, Span)]:
                return min(spans, key=lambda span: span.start)
        return None

    def repair(self, verdict: Verdict) -> tuple[str, list[Edit]] | None:
        """The repaired state, and the edits that put it in the script."""
        check, result = verdict
        if not (isinstance(check, checks.CheckState) and isinstance(result, CriterionCheck)):
            return None
        with Guard(CHECK_SECONDS).running():
            if not (repair := result.repair):
                return None
        so_far = (each for each in self._statements if self._is_here(each) and each.span.start <= check.span.start)
        uses = (use for use in find(declarations.StateUse, tuple(so_far)) if use.name.name == repair.state.name)
        written = [use for use in uses if use.members is not None]
        definition, *overrides = state_definitions(repair.state)
        if written and written[-1].name.moves and not overrides:
            return repair.statement, [Edit(_span_of(written[-1]), definition)]
        before = Span(self.source, check.span.start, _span_of(check.state).start)
        text = f"{repair.statement}\n{before.text}{quoted(repair.state.name)}"
        return repair.statement, [Edit(before.to(_span_of(check.state)), text)]

    def _obey(self, statement: Statement, including: tuple[Path, ...], is_action_final: bool) -> Iterator[Result]:
        self._statements.append(statement)
        try:
            yield from super()._obey(statement, including, is_action_final)
            self.workspace.settle()
        except Error as error:
            if not self._is_here(statement):
                raise
            if not (isinstance(error.place, Span) and error.place.source is self.source):
                error = Error(f"{error.file}:{error.line}: {error.message}", statement.span, error.help)
            self.errors.append(error)
            if not is_query(type(statement)):
                self.left_out.append(statement.span)

    def _execute(self, statement: Statement) -> Result | None:
        if isinstance(statement, learning.Learn):
            self._unlearned.add(statement.name.name)
        if isinstance(statement, logs.Load):
            self._lacks_variables |= statement.options.all
        if isinstance(statement, declarations.Reset):
            self._lacks_variables = False
        if not is_query(type(statement)):
            return None if self._needs_logs(statement) else super()._execute(statement)
        for use in find(declarations.StateUse, statement):
            if use.members is not None or not (self._lacks_variables or use.name.name in self._unlearned):
                state_or_policy(self.workspace, use)
        is_check = isinstance(statement, checks.CheckState | checks.CheckSeparation)
        if is_check and self._is_here(statement) and self._wants_verdicts() and not self._needs_logs(statement):
            self._judge(statement)
        return None

    def _judge(self, statement: Statement) -> None:
        guard = Guard(CHECK_SECONDS)
        try:
            with guard.running():
                result = super()._execute(statement)
        except Error:
            if not guard.has_run_out:
                raise
            result = None
        assert result is None or isinstance(result, Check)
        self.verdicts.append(Verdict(statement, result))

    def _needs_logs(self, statement: Statement) -> bool:
        if self._lacks_variables and not isinstance(statement, _NEEDING_NO_VARIABLES):
            return True
        return bool(self._unlearned) and any(term.name in self._unlearned for term in find(Term, statement))

    def _is_here(self, statement: Statement) -> bool:
        return statement.span.source is self.source


def _span_of(use: declarations.StateUse) -> Span:
    first, last = use.name.place, (use.name, *(use.members or ()))[-1].place
    assert isinstance(first, Span) and isinstance(last, Span)
    closing = None if use.members is None else _CLOSING_BRACKET.match(last.source.text, last.end)
    return first._replace(end=closing.end() if closing else last.end)
