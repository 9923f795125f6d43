"""Between the lexer and the parser: decides which line ends finish a statement."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Final

from lark import Token
from lark.lark import PostLex

from .source import Source, Span

if TYPE_CHECKING:
    from ..syntax import Statement

CLOSERS: Final = {"_OPEN_INDEX": "]", "_OPEN_PAREN": ")", "_OPEN_ANGLE": ">", "_OPEN_BRACE": "}"}
CLOSING: Final = frozenset({"CLOSE_INDEX", "_CLOSE_PAREN", "_CLOSE_ANGLE", "_CLOSE_BRACE"})
_CONTINUING: Final = frozenset(
    {"_COMMA", "ARROW", "WALK", "_INDEPENDENT", "_EQUALS", "_TILDE", "_COLON"}
    | {"SIGN", "TIMES", "POWER", "COMPARISON", "_AND", "_OR"}
)
_REST_OF_STATEMENT: Final = re.compile(
    r"""(?: "[^"\n]*" | '[^'\n]*' | \{[^{}]*\}       # a `;` in these ends nothing
          | (?:[,~:+*]|->|<-) [ \t]* (?:\#.*)? \n    # a line that goes on
          | \n (?=[ \t]*[|)>}\]])                    # a line that cannot start a statement
          | \#.* | [^;\n]
        )*+""",
    re.VERBOSE,
)


class Reading:
    """How far one parse has got. The parser is shared, so each parse keeps this in a context variable."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.statements: list[Statement] = []
        self.tokens: list[Token] = []
        """Those of the current statement."""
        self.brackets: list[Token] = []
        self.ranges: list[Span] = []
        """Where its expressions have a range that no summary has taken yet."""

    def span(self, first: Token, last: Token | None = None) -> Span:
        return Span(self.source, first.start_pos, (last or first).end_pos)  # type: ignore[arg-type]

    def statement(self) -> Span:
        return self.span(self.tokens[0], self.tokens[-1])

    def failed_statement(self, failure: int) -> Span:
        """All of the statement in which the parser stopped, as far as its layout tells."""
        start, end = self.statement()[1:] if self.tokens else (failure, failure)
        rest = _REST_OF_STATEMENT.match(self.source.text, end)
        assert rest
        return Span(self.source, start, rest.end())

    @property
    def goes_on(self) -> bool:
        return bool(self.brackets or (self.tokens and self.tokens[-1].type in _CONTINUING))


current: ContextVar[Reading] = ContextVar("reading")


@contextmanager
def reads(reading: Reading) -> Iterator[None]:
    outer = current.set(reading)
    try:
        yield
    finally:
        current.reset(outer)


class LineJoiner(PostLex):
    always_accept = ("_END",)

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        reading = current.get()
        tokens, brackets = reading.tokens, reading.brackets
        for token in stream:
            kind = token.type
            if kind == "_END":
                if token == ";" or not reading.goes_on:
                    yield token
                    tokens.clear()
                continue
            yield token
            tokens.append(token)
            if kind in CLOSERS:
                brackets.append(token)
            elif kind in CLOSING:
                brackets.pop()
