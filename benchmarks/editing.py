"""How long `cg lsp` takes to answer an edit of a 500-line script, beside the time to parse it."""

import asyncio
import sys
from time import perf_counter

import statewise
from lsprotocol import types
from pygls.lsp.client import LanguageClient
from timing import duration, table

URI = "untitled:edited.cg"
EDITS = 15


def script(edit: int) -> str:
    edges = [f"X{n}[t-1], A[t-1] -> X{n}[t] -> X{n + 1}[t+1]" for n in range(480)]
    checks = [f"check X{n}[1] _||_ X{n + 2}[3] | X{n + 1}[2]" for n in range(19)]
    return "\n".join([*edges, f"horizon {edit + 3}", *checks])


async def answers() -> list[float]:
    client = LanguageClient("benchmark", "1")
    versions: asyncio.Queue[int] = asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: versions.put_nowait(params.version))
    await client.start_io(sys.executable, "-c", "from statewise.repl.cli import main; main()", "lsp")
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    client.text_document_did_open(types.DidOpenTextDocumentParams(types.TextDocumentItem(URI, "cg", 0, "")))
    seconds = []
    for edit in range(1, EDITS + 1):
        change = types.TextDocumentContentChangeWholeDocument(script(edit))
        start = perf_counter()
        document = types.VersionedTextDocumentIdentifier(edit, URI)
        client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
        while await versions.get() != edit:
            pass
        seconds.append(perf_counter() - start)
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return seconds


def parsing() -> float:
    start = perf_counter()
    statewise.parse(script(0))
    return perf_counter() - start


def diagnostics():
    """`cg lsp` is timed through a protocol client, on a script of 500 lines. Each time is the least of 15 edits.
    Verdicts follow after a pause of 150 ms.
    """
    parse, answer = min(parsing() for _ in range(EDITS)), min(asyncio.run(answers()))
    return table(["Parsing alone", "Diagnostics after an edit"], [[duration(parse), duration(answer)]])


SECTIONS = {"diagnostics": diagnostics}

if __name__ == "__main__":
    print(diagnostics())
