"""`cg lsp`, through pygls' client, over standard input and output."""

import asyncio
import json
import subprocess
import sys

import pytest
import statewise
from lsprotocol import types
from pygls.lsp.client import LanguageClient

MODEL = "L[t-1] -> L[t] -> A[t] -> Y[t+1] <- L[t]\nreward Y[t]\n"
COMMAND = sys.executable, "-c", "from statewise.repl.cli import main; main()", "lsp"
EVERYWHERE = types.Range(types.Position(0, 0), types.Position(1000, 0))


class Editor:
    def __init__(self, folder):
        self.folder, self.version, self.published = folder, 0, {}
        self.file = types.TextDocumentIdentifier((folder / "main.cg").as_uri())
        self.client = LanguageClient("tests", "1")
        self.loop = asyncio.new_event_loop()

        @self.client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)
        def keep(params):
            self.published[params.version] = params.diagnostics

        self.refreshed, self.watching = asyncio.Event(), asyncio.Event()
        self.client.feature(types.WORKSPACE_INLAY_HINT_REFRESH)(lambda _: self.refreshed.set())
        self.client.feature(types.CLIENT_REGISTER_CAPABILITY)(lambda _: self.watching.set())
        abilities = types.WorkspaceClientCapabilities(
            inlay_hint=types.InlayHintWorkspaceClientCapabilities(refresh_support=True),
            did_change_watched_files=types.DidChangeWatchedFilesClientCapabilities(dynamic_registration=True),
        )
        self.wait(self.client.start_io(*COMMAND))
        self.wait(self.client.initialize_async(types.InitializeParams(types.ClientCapabilities(abilities))))
        self.client.initialized(types.InitializedParams())
        self.client.text_document_did_open(
            types.DidOpenTextDocumentParams(types.TextDocumentItem(self.file.uri, "cg", 0, ""))
        )

    def wait(self, request):
        return self.loop.run_until_complete(asyncio.wait_for(request, 120))

    def type(self, text):
        """Returns the verdicts by line, once the checks have run."""
        self.version += 1
        document = types.VersionedTextDocumentIdentifier(self.version, self.file.uri)
        change = types.TextDocumentContentChangeWholeDocument(text)
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        return self.hints()

    def hints(self):
        hints = self.wait(self.client.text_document_inlay_hint_async(types.InlayHintParams(self.file, EVERYWHERE)))
        return {hint.position.line: hint.label for hint in hints}

    @property
    def errors(self):
        return {found.range.start.line: found for found in self.published[self.version]}

    def at(self, request, params, line, character):
        return self.wait(request(self.client, params(self.file, types.Position(line, character))))


@pytest.fixture(scope="module")
def editor(tmp_path_factory):
    editor = Editor(tmp_path_factory.mktemp("lsp"))
    yield editor
    editor.wait(editor.client.shutdown_async(None))
    editor.client.exit(None)
    editor.wait(editor.client.stop())
    editor.loop.close()


def edited(text, edits):
    starts = [0, *(n + 1 for n, character in enumerate(text) if character == "\n")]
    for edit in edits:
        start, end = (starts[each.line] + each.character for each in (edit.range.start, edit.range.end))
        text = text[:start] + edit.new_text + text[end:]
    return text


def test_every_error_is_shown_and_goes_when_mended(editor):
    lines = ["chek S", '"😀" => b', "A[t] -> L[t]", "check S[t] = <LL[t]>", "assert S[t] = <>", "estimate g using Z"]
    editor.type(MODEL + "\n".join(lines))
    words = ["`check`", "not an arrow", "cycle", "no variable `LL`", "assertion failed", "no state or policy `Z`"]
    assert len(editor.errors) == len(words)
    assert all(word in editor.errors[line].message for line, word in enumerate(words, 2))
    assert editor.errors[3].range.start.character == 5  # In UTF-16.
    editor.type(MODEL)
    assert not editor.errors


def test_verdicts_stand_beside_their_lines_and_own_up_to_lines_left_out(editor):
    assert editor.type(MODEL + "check S[t] = <L[t]>\ncheck L[t] _||_ A[t]\nA[t] <=> Y[t+1]\ncheck S") == {
        2: "holds for every horizon",
        3: "fails at horizon 1",
        5: "holds for every horizon, without line 5",
    }


@pytest.mark.parametrize(
    "text",
    [
        MODEL + "check S[t] = <>",
        MODEL + "state S[t] = {A[t-1]  # >\n}\ncheck sharp S",
        "L[1] -> A[1] -> L[2] -> A[2] -> Y <- L[1], L[2]; reward Y; state S[1] = <>; check S[2] = <L[2]>",
    ],
)
def test_the_quick_fix_makes_the_check_pass(editor, text):
    editor.type(text)
    params = types.CodeActionParams(editor.file, EVERYWHERE, types.CodeActionContext([]))
    [fix] = editor.wait(editor.client.text_document_code_action_async(params))
    assert not statewise.run(text)[-1].holds
    assert statewise.run(edited(text, fix.edit.changes[editor.file.uri]))[-1].holds


def test_completion_hover_and_first_mention(editor):
    (editor.folder / "base.cg").write_text("\nSex -> L[t]")
    editor.type('include "base.cg"\n' + MODEL + 'state S[t] = <L[t], Sex>\ncheck mem\ninclude "ba')
    complete = LanguageClient.text_document_completion_async, types.CompletionParams
    assert [item.label for item in editor.at(*complete, 4, 9).items] == ["memoryless"]
    assert [item.label for item in editor.at(*complete, 5, 11).items] == ['"base.cg"']
    hover = LanguageClient.text_document_hover_async, types.HoverParams
    assert "what each decision earns" in editor.at(*hover, 2, 2).contents.value
    assert "A[t] -> Y[t+1]" in editor.at(*hover, 2, 7).contents.value
    definition = LanguageClient.text_document_definition_async, types.DefinitionParams
    assert editor.at(*definition, 2, 7).range.start == types.Position(1, 26)
    included = editor.at(*definition, 3, 21)
    assert (included.uri.rpartition("/")[2], included.range.start.line) == ("base.cg", 1)


def test_formatting(editor):
    editor.type("a→b  # why\nCHECK a⊥b")
    params = types.DocumentFormattingParams(editor.file, types.FormattingOptions(4, True))
    edits = editor.wait(editor.client.text_document_formatting_async(params))
    assert edited("a→b  # why\nCHECK a⊥b", edits) == "a -> b  # why\ncheck a _||_ b\n"


def test_it_reads_no_logs_writes_no_file_and_simulates_nothing(editor):
    acts = 'load "none.csv"; simulate 1000000000 episodes to "out.csv"; save "out.cg"; draw "out.svg"; learn h\n'
    (editor.folder / "acts.cg").write_text(acts)
    before = set(editor.folder.iterdir())
    assert editor.type(
        f'{MODEL}{acts}include "acts.cg"; show swig h; check L[1] _||_ Y[2] under h\ncheck S[t] = <L[t]>'
    ) == {4: "holds for every horizon"}
    assert not editor.errors
    assert set(editor.folder.iterdir()) == before


@pytest.mark.parametrize("is_in_editor", [True, False])
def test_verdicts_are_renewed_when_an_included_file_changes(editor, is_in_editor):
    (base := editor.folder / "base.cg").write_text(MODEL)
    assert editor.type('include "base.cg"\ncheck S[t] = <L[t]>') == {1: "holds for every horizon"}
    editor.refreshed.clear()
    base.write_text(MODEL + "A[t] <-> Y[t+1]")
    if is_in_editor:
        editor.client.text_document_did_save(
            types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(base.as_uri()))
        )
    else:
        editor.wait(editor.watching.wait())
        change = types.FileEvent(base.as_uri(), types.FileChangeType.Changed)
        editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([change]))
    editor.wait(editor.refreshed.wait())
    assert editor.hints()[1].startswith("fails")


def test_a_document_that_was_never_opened(editor):
    file, client = types.TextDocumentIdentifier((editor.folder / "other.cg").as_uri()), editor.client
    assert editor.wait(client.text_document_hover_async(types.HoverParams(file, types.Position(0, 0)))) is None
    assert not editor.wait(client.text_document_inlay_hint_async(types.InlayHintParams(file, EVERYWHERE)))


@pytest.mark.parametrize(("last", "status"), [([{"id": 2, "method": "shutdown"}], 0), ([], 1)])
def test_the_exit_status_says_whether_it_was_shut_down(last, status):
    messages = [{"id": 1, "method": "initialize", "params": {"capabilities": {}}}, *last, {"method": "exit"}]
    bodies = [json.dumps({"jsonrpc": "2.0", **message}) for message in messages]
    text = "".join(f"Content-Length: {len(body)}\r\n\r\n{body}" for body in bodies)
    assert subprocess.run(COMMAND, input=text.encode(), capture_output=True, timeout=120).returncode == status
