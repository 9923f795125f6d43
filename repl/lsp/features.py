"""The requests and notifications that the server answers."""

import asyncio
from importlib.metadata import version
from typing import Final

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from ...dsl.formatting import formatted
from ...dsl.rehearsal import Rehearsal
from ...dsl.source import Span
from ...engine.errors import Error
from .document import Document

server: Final = LanguageServer("statewise", version("statewise"), types.TextDocumentSyncKind.Full)
_documents: Final[dict[str, Document]] = {}


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def read(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    _read(params.text_document.uri)


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def read_all(_: types.DidSaveTextDocumentParams) -> None:
    """Other scripts may include the one that was saved."""
    for uri in list(_documents):
        _read(uri)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def close(params: types.DidCloseTextDocumentParams) -> None:
    _documents.pop(params.text_document.uri).is_stale = True
    server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(params.text_document.uri, []))


def _read(uri: str) -> None:
    if uri in _documents:
        _documents[uri].is_stale = True
    document = Document(server.workspace.get_text_document(uri), server.workspace.position_codec)
    _documents[uri] = document

    def publish(rehearsal: Rehearsal) -> None:
        if not document.is_stale:
            found = list(document.diagnostics(rehearsal))
            server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, found, document.version))

    def publish_checks(task: "asyncio.Task[Rehearsal]") -> None:
        if not task.cancelled():
            publish(task.result())

    publish(document.declared)
    document.checked.add_done_callback(publish_checks)


@server.feature(types.TEXT_DOCUMENT_INLAY_HINT)
async def verdicts(params: types.InlayHintParams) -> list[types.InlayHint]:
    document = _documents[params.text_document.uri]
    hints = map(document.hint, (await asyncio.shield(document.checked)).verdicts)
    return [hint for hint in hints if params.range.start.line <= hint.position.line <= params.range.end.line]


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
async def repairs(params: types.CodeActionParams) -> list[types.CodeAction]:
    document = _documents[params.text_document.uri]
    return await asyncio.to_thread(list, document.fixes(await asyncio.shield(document.checked), params.range))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=['"', "/"]))
def complete(params: types.CompletionParams) -> types.CompletionList:
    document = _documents[params.text_document.uri]
    return document.completions(document.offset(params.position))


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    document = _documents[params.text_document.uri]
    text = document.help_at(document.offset(params.position))
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def first_mention(params: types.DefinitionParams) -> types.Location | None:
    document = _documents[params.text_document.uri]
    term = document.term_at(document.offset(params.position))
    if term is None or (span := document.declared.first_mention(term.name)) is None:
        return None
    path = None if span.source is document.source else span.source.path
    return types.Location(path.resolve().as_uri() if path else document.uri, document.range(span))


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def format_script(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    document = _documents[params.text_document.uri]
    source = document.source
    try:
        text = formatted(source)
    except Error:
        return []  # Its syntax errors are on show already.
    return [] if text == source.text else [types.TextEdit(document.range(Span(source, 0, len(source.text))), text)]
