"""Names, numbers and time indices."""

import math
import unicodedata
from typing import Any, Final, NamedTuple

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Anchor, Index, Step, Term
from ..text.source import Span
from .base import rule, span_of

MAX_STEP: Final = 100_000
MAX_HORIZON: Final = 10**15
MAX_LIMIT: Final = 100_000
DEFAULT_LIMIT: Final = 20

Terms = tuple[Term, ...]


class Signed(NamedTuple):
    value: int | float
    span: Span

    def whole(self, what: str, most: int, least: int = 1) -> int:
        if not (least <= self.value <= most and self.value == int(self.value)):
            raise Error(f"{what} must be a whole number from {least} to {most:,}", self.span, "write, say, `10`")
        return int(self.value)


@rule
def terms(*members: Term) -> Terms:
    return members


@rule
def term(word: Token, *bracketed: Any) -> Term:
    """`bracketed` is nothing, or one or two steps and the closing bracket."""
    if not bracketed:
        return Term(name_of(word), None, span_of(word), word.type == "QUOTED")
    index = Index(bracketed[0], bracketed[-2])
    span = span_of(word, bracketed[-1])
    if index.first.anchor == index.last.anchor and index.first > index.last:
        raise Error("this range runs backwards", span, f"write `{Index(index.last, index.first)}`")
    return Term(name_of(word), index, span, word.type == "QUOTED")


@rule
def step(*tokens: Token) -> Step:
    anchor: Anchor = tokens[0].value if tokens[0].type == "ANCHOR" else ""
    offset = number_of(tokens[-1]) * (-1 if "-" in tokens else 1) if tokens[-1].type == "INTEGER" else 0
    span = span_of(tokens[0], tokens[-1])
    if abs(offset) > MAX_STEP:
        fix = "count late steps from the horizon, as in `Y[T-1]`"
        raise Error(f"a number in an index may be at most {MAX_STEP:,}", span, fix)
    if not anchor and offset < 1:
        raise Error("steps start at 1", span, "add 1 to each numbered step of the model")
    if anchor == "T" and offset > 1:
        raise Error("the last step is T+1", span, "write `T+1` or earlier")
    return Step(anchor, int(offset))


@rule
def signed(*tokens: Token) -> Signed:
    return Signed(number_of(tokens[-1]) * (-1 if tokens[0] == "-" else 1), span_of(tokens[0], tokens[-1]))


@rule
def limit(_: Token | None, count: Signed | None) -> int:
    return count.whole("a limit", MAX_LIMIT) if count else DEFAULT_LIMIT


def name_of(word: Token) -> str:
    name = unicodedata.normalize("NFC", unquoted(word) if word.type == "QUOTED" else word.value)
    if word.type == "QUOTED" or name.isidentifier():
        return name
    odd = next(c for n, c in enumerate(name) if not f"{'_' * n}{c}".isidentifier())
    shown = f"`{odd}`" if odd.isprintable() else f"U+{ord(odd):04X}"
    description = unicodedata.name(odd, "unnamed")
    is_quote = "QUOTATION" in description
    fix = 'use straight quotes: `"name"`' if is_quote else "put the name in double quotes, or delete this character"
    raise Error(f"{shown} ({description.lower()}) cannot be in a name", span_of(word), fix)


def unquoted(word: Token) -> str:
    text: str = word.value[1:-1].replace(word[0] * 2, word[0])
    if not text.strip() or any(unicodedata.category(c) in ("Cc", "Cs") for c in text):
        raise Error("quoted text cannot be blank or hold control characters", span_of(word), "write plain text")
    return text


def number_of(word: Token) -> int | float:
    if not math.isfinite(float(word)):
        raise Error("this number is too large", span_of(word), "numbers go up to about 1e308")
    return int(word.lstrip("0_") or 0) if word.replace("_", "").isdigit() else float(word)


def single(member: Term, why: str) -> Term:
    if member.index and member.index.first != member.index.last:
        raise Error(f"a range cannot stand here: {why}", member.place, "name one step")
    return member
