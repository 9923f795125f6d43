"""One layout for scripts. It changes spaces and spellings, and keeps comments and where lines break."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Final

from lark import Token

from ...engine.errors import Error
from .parser import parse_source
from .reading import CLOSERS, CLOSING
from .scanning import scan, words
from .source import Source, cells

_INDENT: Final = "    "
_SPELLINGS: Final = {"→": "->", "←": "<-", "↔": "<->", "⊥": "_||_", "**": "^"}
_OPERAND_ENDS: Final = frozenset({"NAME", "QUOTED", "NUMBER", "CATEGORY", "CLOSE_INDEX", "_CLOSE_PAREN"})
_NO_SPACE_BEFORE: Final = CLOSING | {"_COMMA", "_COLON", "_OPEN_INDEX", "POWER"}
_NO_SPACE_AFTER: Final = frozenset({*CLOSERS, "POWER"})


@dataclass
class _Line:
    code: str = ""
    comment: str = ""
    column: int = 0
    """Where the comment was written."""


def formatted(source: Source) -> str:
    """The script in the standard layout. A script that does not parse raises its syntax error."""
    parse_source(source)
    statements = _statements(source.text)
    text = "\n".join(_joined(_lines(source.text, statements))).strip("\n")
    if _meaning(_statements(text)) != _meaning(statements):
        raise Error(f"cannot format {source.name} without changing what it says", help="this is a fault of Statewise")
    return text + "\n" * bool(text)


def _statements(text: str) -> list[list[Token]]:
    groups = groupby(scan(text).tokens, lambda token: token.type == "_END")
    return [list(tokens) for is_end, tokens in groups if not is_end]


def _meaning(statements: list[list[Token]]) -> list[list[tuple[str, str]]]:
    return [[(token.type, _spelling(token)) for token in tokens] for tokens in statements]


def _spelling(token: Token) -> str:
    return (
        " ".join(token.lower().split()) if words(token.type) and len(token) > 1 else _SPELLINGS.get(token, str(token))
    )


def _lines(text: str, statements: list[list[Token]]) -> list[_Line]:
    written = text.split("\n")
    pieces: list[list[str]] = [[] for _ in written]
    code_ends = [0] * len(written)
    indented: set[int] = set()
    for tokens in statements:
        first, last = (token.line - 1 for token in (tokens[0], tokens[-1]))  # type: ignore[operator]
        indented.update(range(first + 1, last + 1))
        for token, space in zip(tokens, _spaces(tokens), strict=True):
            row = token.line - 1  # type: ignore[operator]
            if not pieces[row] and token.type in CLOSING:
                indented.discard(row)
            pieces[row] += [space if pieces[row] else "", _spelling(token)]
            code_ends[row] = token.end_column - 1  # type: ignore[operator]

    lines = []
    for row, line in enumerate(written):
        start = line.find("#", code_ends[row]) % (len(line) + 1)
        code = "".join(pieces[row])
        comment = line[start:].rstrip()
        indent = _INDENT * (row in indented)
        if code:
            lines.append(_Line(indent + code, comment, cells(line[:start]) if comment else 0))
        else:
            lines.append(_Line(comment=comment and indent + comment))
    return lines


def _spaces(tokens: list[Token]) -> Iterator[str]:
    """What goes before each token of a statement, unless it starts a line."""
    yield "; "
    in_index = False
    for position in range(1, len(tokens)):
        before, token = tokens[position - 1], tokens[position]
        in_index = before.type == "_OPEN_INDEX" or (in_index and before.type != "CLOSE_INDEX")
        if "_DOTS" in (before.type, token.type):
            # `1. .. 2` and `1 .. .2` must not both become `1...2`.
            is_tight = not (before.endswith(".") and token.startswith("."))
        else:
            is_prefix = before.type == "SIGN" and tokens[position - 2].type not in _OPERAND_ENDS
            is_call = token.type == "_OPEN_PAREN" and (before.type in ("NAME", "NATURAL") or before.lower() == "table")
            hugs = before.type in _NO_SPACE_AFTER or token.type in _NO_SPACE_BEFORE
            is_tight = in_index or is_prefix or is_call or hugs
        yield "" if is_tight else " "


def _joined(lines: list[_Line]) -> Iterator[str]:
    """Blank lines shrink to one. Comments that were lined up within a paragraph stay lined up."""
    for has_text, group in groupby(lines, lambda line: bool(line.code or line.comment)):
        if not has_text:
            yield ""
            continue
        paragraph = list(group)
        commented = [line for line in paragraph if line.code and line.comment]
        are_lined_up = len({line.column for line in commented}) == 1
        width = max(cells(line.code) for line in commented) if are_lined_up else 0
        for line in paragraph:
            gap = 2 + max(0, width - cells(line.code)) if line.code and line.comment else 0
            yield line.code + " " * gap + line.comment
