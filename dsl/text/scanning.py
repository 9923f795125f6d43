"""Text to tokens, building nothing: for highlighting, completion and formatting."""

from collections.abc import Iterable
from functools import cache
from typing import Any, NamedTuple

from lark import Token, UnexpectedInput

from .parser import lalr
from .reading import Reading, reads
from .source import Source
from .syntax_errors import keywords


class Scan(NamedTuple):
    tokens: list[Token]
    """Between them lie spaces, comments, line ends that finish no statement, and the rest of any line with a slip."""
    unfinished: list[Token] | None
    """The tokens of the last statement, or None if the text ends in a slip."""


class Choices(NamedTuple):
    terminals: frozenset[str]
    rules: frozenset[str]
    """The grammar's rules that a name would start here."""


def scan(text: str) -> Scan:
    """Read as the parser does, since only it can tell a keyword from a name. After a slip, go on at the next line."""
    tokens: list[Token] = []
    position = 0
    while True:
        parser = _parser(text)
        reading = Reading(Source(""))
        parser.lexer_thread.state.line_ctr.char_pos = position
        try:
            with reads(reading):
                for token in parser.lexer_thread.lex(parser.parser_state):
                    parser.feed_token(token)
                    tokens.append(token)
            return Scan(tokens, reading.tokens)
        except UnexpectedInput as failure:
            position = text.find("\n", failure.pos_in_stream) + 1
            if not position:
                return Scan(tokens, None)


def choices(tokens: Iterable[Token]) -> Choices:
    """What may follow the first tokens of a statement."""
    parser = _parser("")
    for token in tokens:
        parser.feed_token(token)
    terminals = frozenset(parser.accepts())
    if "NAME" not in terminals:
        return Choices(terminals, frozenset())
    parser.feed_token(Token("NAME", ""))
    state = parser.parser_state
    return Choices(terminals, frozenset(str(name) for name in state.parse_conf.states[state.state_stack[-2]]))


@cache
def words(terminal: str) -> tuple[str, ...]:
    """The keywords that a terminal stands for, if any."""
    return tuple(keywords(lalr(), [terminal]))


def _parser(text: str) -> Any:
    parser = lalr().parse_interactive(text)
    parser.parser_state.parse_conf.callbacks = {}
    return parser
