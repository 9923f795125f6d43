"""Text to a syntax tree."""

import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from os.path import getmtime
from pathlib import Path
from typing import Final
from zlib import crc32

from lark import Lark, TextSlice, UnexpectedInput
from platformdirs import user_cache_path

from ...engine.errors import Error, ParseError
from ...engine.model.terms import Term
from .. import syntax
from ..syntax.base import BUILDERS
from ..syntax.declarations import Variables
from ..syntax.terms import single
from .garbage import collection_paused
from .reading import LineJoiner, Reading, reads
from .source import Source, Span

GRAMMARS: Final = Path(__file__).parents[2] / "grammars"
MAX_ERRORS: Final = 100
_TABLES_KEPT: Final = 7
"""Those of other versions."""


@cache
def lalr() -> Lark:
    # The cached table is a pickle, so it lives in the user's own folder. Lark carries on if it cannot be written.
    folder = user_cache_path("statewise")
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    files = sorted(GRAMMARS.glob("*.lark"), key=lambda file: (file.stem != "core", file.stem))
    grammar = "\n".join(file.read_text(encoding="utf-8") for file in files)
    # One file for each grammar, or two installed versions would keep rebuilding each other's.
    table = folder / f"parser-{sys.implementation.cache_tag}-{crc32(grammar.encode()):08x}.pickle"
    with suppress(OSError):
        if not table.exists():
            for old in sorted(folder.glob("parser-*.pickle"), key=getmtime)[:-_TABLES_KEPT]:
                old.unlink()
    return Lark(
        grammar,
        parser="lalr",
        postlex=LineJoiner(),
        transformer=BUILDERS,
        cache=str(table),
    )


def parse(text: str) -> syntax.Script:
    """Parse a script without running it."""
    return parse_source(Source(text))


def parse_source(source: Source) -> syntax.Script:
    script, errors = parse_past_errors(source)
    if errors:
        failure = ParseError(errors[0].message, errors[0].place, errors[0].help)
        failure.errors = tuple(errors)
        raise failure
    return script


def parse_past_errors(source: Source) -> tuple[syntax.Script, list[Error]]:
    """The statements that parse, and an error for each of the others."""
    statements: list[syntax.Statement] = []
    errors: list[Error] = []
    position = 0
    while position < len(source.text):
        reading = Reading(source)
        error = _read(reading, position)
        statements += reading.statements
        if error is None:
            break
        assert isinstance(error.place, Span)
        if len(errors) == MAX_ERRORS:
            errors.append(Error(f"after {MAX_ERRORS} errors, the rest was not read", error.place, "mend those first"))
            break
        errors.append(error)
        position = reading.failed_statement(error.place.start).end + 1
    return syntax.Script(tuple(statements)), errors


def parse_term(text: str, names: Collection[str]) -> Term:
    """A variable as Python code names it: `"A[t-1]"`, or one of the model's `names` with no need of quotes."""
    if text in names:
        return Term(text)
    match parse_source(Source(f"variable {text}", "<variable>")).statements:
        case (Variables(_, (term,)),):
            return single(term, "name each step on its own")
    raise Error(f"{text!r} is not one variable", help='write, say, `"A[2]"` or `"A[t-1]"`')


def is_unfinished(text: str) -> bool:
    """Whether the text is right so far, and its last statement goes on to the next line."""
    reading = Reading(Source(text))
    error = _read(reading)
    token = getattr(error and error.__context__, "token", None)
    return token is not None and token.type == "$END" and reading.goes_on


def _read(reading: Reading, start: int = 0) -> Error | None:
    """Reads up to the first error."""
    text = reading.source.text
    try:
        with reads(reading), collection_paused():
            try:
                lalr().parse(TextSlice(text, start, len(text)))
            except UnexpectedInput as failure:
                from .syntax_errors import explain

                raise explain(failure, reading, lalr()) from None
    except Error as error:
        error.place = error.place or reading.statement()
        return error
    return None
