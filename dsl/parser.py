"""Text to a syntax tree."""

import sys
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from os.path import getmtime
from pathlib import Path
from typing import Final
from zlib import crc32

from lark import Lark, UnexpectedInput
from platformdirs import user_cache_path

from ..engine.errors import Error
from ..engine.model.terms import Term
from . import syntax
from .reading import LineJoiner, Reading, reads
from .source import Source
from .syntax.base import BUILDERS
from .syntax.declarations import Variables
from .syntax.terms import single

GRAMMARS: Final = Path(__file__).parent.parent / "grammars"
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
    return _parse(Reading(source))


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
    try:
        _parse(reading)
    except Error as error:
        ran_out = getattr(getattr(error.__context__, "token", None), "type", None) == "$END"
        return ran_out and reading.goes_on
    return False


def _parse(reading: Reading) -> syntax.Script:
    with reads(reading):
        try:
            script: syntax.Script = lalr().parse(reading.source.text)  # type: ignore[assignment]
        except UnexpectedInput as failure:
            from .syntax_errors import explain

            raise explain(failure, reading, lalr()) from None
    return script
