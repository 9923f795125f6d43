"""One version of an open script, and what is known about it, in the protocol's terms."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Final

from lsprotocol import types
from pygls.workspace import PositionCodec, TextDocument

from ...dsl.rehearsal import Rehearsal, Verdict
from ...dsl.syntax.base import find
from ...dsl.text.completion import Completer
from ...dsl.text.manual import pages
from ...dsl.text.parser import parse_past_errors
from ...dsl.text.source import Source, Span
from ...dsl.text.spelling import policy_text, state_definitions
from ...engine.errors import Error
from ...engine.model.terms import Term
from ..text.base import plain
from ..text.checks import verdict as verdict_text

_PAUSE_SECONDS: Final = 0.15
"""Checks wait for a pause in the typing."""
_MAX_COMPLETIONS: Final = 200


class Document:
    """Making one reads its declarations. Its checks run later, in a thread, and stop once it is stale."""

    def __init__(self, text: TextDocument, codec: PositionCodec) -> None:
        self.uri = text.uri
        self.version = text.version
        self._codec = codec
        whole = text.source.encode(errors="replace").decode()  # An editor may hold half of a surrogate pair.
        self.source = Source(whole, text.path, Path(text.path) if text.uri.startswith("file:") else None)
        self.script, self._syntax_errors = parse_past_errors(self.source)
        self.declared = Rehearsal(self.source, self.script)
        self.is_stale = False

    @cached_property
    def checked(self) -> "asyncio.Task[Rehearsal]":
        return asyncio.create_task(self._check())

    async def _check(self) -> Rehearsal:
        await asyncio.sleep(_PAUSE_SECONDS)
        if self.is_stale:
            return self.declared
        return await asyncio.to_thread(Rehearsal, self.source, self.script, lambda: not self.is_stale)

    def diagnostics(self, rehearsal: Rehearsal) -> Iterator[types.Diagnostic]:
        for error in (*self._syntax_errors, *rehearsal.errors):
            assert isinstance(error.place, Span)
            message = f"{error.message}\nhelp: {error.help}" if error.help else error.message
            yield types.Diagnostic(self.range(error.place), message, types.DiagnosticSeverity.Error, source="cg")
        for statement, result in rehearsal.verdicts:
            if result and result.is_failed_assertion:
                message = f"assertion failed: {result.reason or 'the check holds'}"
                yield types.Diagnostic(
                    self.range(statement.span), message, types.DiagnosticSeverity.Warning, source="cg"
                )

    def hint(self, verdict: Verdict) -> types.InlayHint:
        statement, result = verdict
        label = verdict_text(result, result.is_timed, plain) if result else "too slow to check here"
        faults = [*(error.place for error in self._syntax_errors), *self.declared.left_out]
        if lines := sorted({f.line for f in faults if isinstance(f, Span) and f.start < statement.span.start}):
            label += f", without line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
        tooltip = result.reason if result else None
        return types.InlayHint(self.range(statement.span).end, label, tooltip=tooltip, padding_left=True)

    def completions(self, offset: int) -> types.CompletionList:
        text = self.source.text
        line_start = text.rfind("\n", 0, offset) + 1
        start = max((each.span.end for each in self.script.statements if each.span.end < line_start), default=0)
        typed, found, more = Completer(self.declared.workspace, _MAX_COMPLETIONS).complete(text[start:offset])
        replaced = self.range(Span(self.source, offset - len(typed), offset))
        items = [
            types.CompletionItem(word, detail=kind, text_edit=types.TextEdit(replaced, word)) for word, kind in found
        ]
        return types.CompletionList(is_incomplete=bool(more), items=items)

    def term_at(self, offset: int) -> Term | None:
        statements = tuple(each for each in self.script.statements if _holds(each.span, offset))
        return next((term for term in find(Term, statements) if _holds(term.place, offset)), None)

    def help_at(self, offset: int) -> str | None:
        """In Markdown: what a name stands for, or else what the statement does."""
        if (term := self.term_at(offset)) and (meanings := "\n".join(self._meanings(term.name))):
            return f"```cg\n{meanings}\n```"
        kinds = [type(each) for each in self.script.statements if _holds(each.span, offset)]
        for topic in (page.topic for page in pages() if page.statement in kinds):
            return f"```cg\n{topic.usage}\n```\n{topic.description}\n```cg\n{topic.example}\n```"
        return None

    def _meanings(self, name: str) -> Iterator[str]:
        workspace = self.declared.workspace
        model = workspace.model
        states = workspace.declared.states
        policies = workspace.declared.policies
        for role, terms in (("action", model.actions), ("latent", model.latents)):
            yield from (f"{role} {term}" for term in terms if term.name == name)
        edges = (edge for edge in model.edges if edge.pairings and name in (edge.source.name, edge.target.name))
        yield from dict.fromkeys(map(str, edges))
        if name in states:
            yield from (f"state {definition}" for definition in state_definitions(states[name]))
        if name in policies:
            yield policy_text(policies[name])

    def fixes(self, rehearsal: Rehearsal, within: types.Range) -> Iterator[types.CodeAction]:
        for verdict in rehearsal.verdicts:
            lines = self.range(verdict.statement.span)
            if lines.start.line <= within.end.line and within.start.line <= lines.end.line:
                with suppress(Error):  # The search took too long.
                    if repair := rehearsal.repair(verdict):
                        state, edits = repair
                        changes = {self.uri: [types.TextEdit(self.range(span), text) for span, text in edits]}
                        edit = types.WorkspaceEdit(changes)
                        yield types.CodeAction(f"Repair: {state}", types.CodeActionKind.QuickFix, edit=edit)

    def offset(self, position: types.Position) -> int:
        starts = self.source.line_starts
        if position.line >= len(starts):
            return len(self.source.text)
        line = self.source.text[starts[position.line] :].partition("\n")[0]
        within = types.Position(0, min(position.character, self._codec.client_num_units(line)))
        return starts[position.line] + self._codec.position_from_client_units([line], within).character

    def range(self, span: Span) -> types.Range:
        return types.Range(self._position(span), self._position(span._replace(start=span.end)))

    def _position(self, span: Span) -> types.Position:
        before = span.source.text[span.start - span.column + 1 : span.start]
        return types.Position(span.line - 1, self._codec.client_num_units(before))


def _holds(place: object, offset: int) -> bool:
    return isinstance(place, Span) and place.start <= offset <= place.end
