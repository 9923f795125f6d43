"""Highlighting, for the REPL and for whatever uses Pygments."""

import re
from collections.abc import Iterator
from typing import Any, Final

from lark import Token
from pygments.lexer import Lexer
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from ..dsl.text.reading import CLOSERS, CLOSING
from ..dsl.text.scanning import scan, words
from ..engine.model.expressions import FUNCTIONS

_KINDS: Final = {
    "NAME": Name,
    "QUOTED": String.Double,
    "CATEGORY": String.Single,
    "NUMBER": Number,
    "INTEGER": Number,
    "ANCHOR": Name.Builtin.Pseudo,
    **dict.fromkeys((*CLOSERS, *CLOSING, "_COMMA", "_COLON", "_END"), Punctuation),
}
_BETWEEN_TOKENS: Final = re.compile(r'(\s+)|(#.*)|"[^"\n]*"?|[^\s#"]+')


class CgLexer(Lexer):
    """Statewise scripts. No name is reserved, so a word is a keyword only where the parser takes it for one."""

    name = "Statewise"
    aliases = ["cg", "statewise"]  # noqa: RUF012
    filenames = ["*.cg"]  # noqa: RUF012
    mimetypes = ["text/x-statewise"]  # noqa: RUF012

    def get_tokens_unprocessed(self, text: str) -> Iterator[tuple[int, Any, str]]:
        end = 0
        for token in scan(text).tokens:
            start = token.start_pos or 0
            yield from _between(text, end, start)
            end = start + len(token)
            yield start, _kind(token, text[end : end + 1]), str(token)
        yield from _between(text, end, len(text))


def _kind(token: Token, following: str) -> Any:
    if token == "\n":
        return Whitespace
    if token in FUNCTIONS and following == "(":
        return Name.Builtin
    return _KINDS.get(token.type, Keyword if words(token.type) or token.isalpha() else Operator)


def _between(text: str, start: int, end: int) -> Iterator[tuple[int, Any, str]]:
    # What does not parse is plain text, not an error: in the REPL it is usually half typed.
    for match in _BETWEEN_TOKENS.finditer(text, start, end):
        yield match.start(), Whitespace if match[1] else Comment.Single if match[2] else Text, match[0]
