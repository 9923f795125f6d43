"""The requests and notifications that the server answers."""

import asyncio
from importlib.metadata import version
from pathlib import Path
from threading import Event
from typing import Final

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from ...dsl.rehearsal import Rehearsal
from ...dsl.text.formatting import formatted
from ...dsl.text.source import Span
from ...engine.errors import Error
from .document import Document

server: Final = LanguageServer("statewise", version("statewise"), types.TextDocumentSyncKind.Full)
_documents: Final[dict[str, Document]] = {}
_shut_down: Final = Event()


def serve() -> bool:
    """Whether the editor asked for `shutdown` before the end. The protocol makes that the exit status."""
    server.start_io()
    return _shut_down.is_set()


@server.feature(types.SHUTDOWN)
def shut_down(_: None) -> None:
    _shut_down.set()


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
@server.feature(types.TEXT_DOCUMENT_DID_CHANGE)
def read(params: types.DidOpenTextDocumentParams | types.DidChangeTextDocumentParams) -> None:
    _read(params.text_document.uri)


@server.feature(types.INITIALIZED)
def watch_files(_: types.InitializedParams) -> None:
    """An included file may also change outside the editor."""
    if (watching := _abilities().did_change_watched_files) and watching.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions([types.FileSystemWatcher("**/*")])
        watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([watch]))


@server.feature(types.TEXT_DOCUMENT_DID_SAVE)
def saved(params: types.DidSaveTextDocumentParams) -> None:
    _read_those_that_include([params.text_document.uri])


@server.feature(types.WORKSPACE_DID_CHANGE_WATCHED_FILES)
def changed(params: types.DidChangeWatchedFilesParams) -> None:
    _read_those_that_include([change.uri for change in params.changes])


def _abilities() -> types.WorkspaceClientCapabilities:
    return server.client_capabilities.workspace or types.WorkspaceClientCapabilities()


def _read_those_that_include(uris: list[str]) -> None:
    paths = {Path(path).resolve() for path in map(to_fs_path, uris) if path}
    outdated = [uri for uri, document in _documents.items() if paths & document.declared.paths]
    for uri in outdated:
        _read(uri)
    # An editor asks for hints again by itself only when a document's own text changes.
    if outdated and (hints := _abilities().inlay_hint) and hints.refresh_support:
        server.workspace_inlay_hint_refresh(None)


@server.feature(types.TEXT_DOCUMENT_DID_CLOSE)
def close(params: types.DidCloseTextDocumentParams) -> None:
    if document := _documents.pop(params.text_document.uri, None):
        document.is_stale = True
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
    if not (document := _documents.get(params.text_document.uri)):
        return []
    hints = map(document.hint, (await asyncio.shield(document.checked)).verdicts)
    return [hint for hint in hints if params.range.start.line <= hint.position.line <= params.range.end.line]


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions([types.CodeActionKind.QuickFix]))
async def repairs(params: types.CodeActionParams) -> list[types.CodeAction]:
    if not (document := _documents.get(params.text_document.uri)):
        return []
    return await asyncio.to_thread(list, document.fixes(await asyncio.shield(document.checked), params.range))


@server.feature(types.TEXT_DOCUMENT_COMPLETION, types.CompletionOptions(trigger_characters=['"', "/"]))
def complete(params: types.CompletionParams) -> types.CompletionList | None:
    document = _documents.get(params.text_document.uri)
    return document.completions(document.offset(params.position)) if document else None


@server.feature(types.TEXT_DOCUMENT_HOVER)
def hover(params: types.HoverParams) -> types.Hover | None:
    document = _documents.get(params.text_document.uri)
    text = document.help_at(document.offset(params.position)) if document else None
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, text)) if text else None


@server.feature(types.TEXT_DOCUMENT_DEFINITION)
def first_mention(params: types.DefinitionParams) -> types.Location | None:
    if not (document := _documents.get(params.text_document.uri)):
        return None
    term = document.term_at(document.offset(params.position))
    if term is None or (span := document.declared.first_mention(term.name)) is None:
        return None
    path = None if span.source is document.source else span.source.path
    return types.Location(path.resolve().as_uri() if path else document.uri, document.range(span))


@server.feature(types.TEXT_DOCUMENT_FORMATTING)
def format_script(params: types.DocumentFormattingParams) -> list[types.TextEdit]:
    if not (document := _documents.get(params.text_document.uri)):
        return []
    source = document.source
    try:
        text = formatted(source)
    except Error:
        return []  # Its syntax errors are on show already.
    return [] if text == source.text else [types.TextEdit(document.range(Span(source, 0, len(source.text))), text)]
