"""Reads `dag { ... }`, or what would stand between its braces."""

import re
from functools import cache
from itertools import pairwise
from typing import Any, Final, cast

from lark import Lark, Token, Tree, UnexpectedInput

from ....engine.errors import Error
from ....engine.walks.graph import ARROWS, Arrow
from ...text.parser import GRAMMARS
from ...text.source import Source, Span
from ..sketch import Sketch
from . import marks

MAX_DEPTH: Final = 100

OPENING: Final = re.compile(r'\b(dag|pdag|mag|pag|digraph|graph)(?:[ \t]+(?:[\w.]+|"[^"\n]*"))?\s*\{', re.IGNORECASE)
STATEMENT: Final = re.compile(r"->|<-|\s--\s|\[(?:exposure|outcome|latent|pos)")
_QUOTED: Final = r'"(?:\\["\n]|[^"\n])*+"'
_BRACE_OR_TEXT: Final = re.compile(rf"[{{}}]|{_QUOTED}|(?:#|//).*")
_PLAIN_EDGE: Final = re.compile(rf"([\w.]+|{_QUOTED}) *(<->|->|<-) *([\w.]+|{_QUOTED})")
_STRAY: Final = re.compile(r"\}|->|<-|\[(?:exposure|outcome|latent)")


def read(source: Source) -> Sketch:
    """The one graph of a file. People keep a title or a link above it, or the R call around it."""
    opening = OPENING.search(source.text)
    body = _body(source, opening) if opening else _whole(source)
    try:
        # Blanks in place of the title keep each token at its position in the file.
        tree = _parser().parse(" " * body.start + body.text, "group" if opening else "bare")
    except UnexpectedInput as failure:
        start = failure.pos_in_stream or body.start
        place = Span(source, start, start + len(str(getattr(failure, "token", " ")).partition("\n")[0]))
        fix = 'dagitty needs straight quotes round a name with spaces, signs or brackets: `"A[1]" -> "blood pressure"`'
        raise Error(f"unexpected `{place.text}` in this dagitty graph", place, fix) from None
    reader = _Reader(source)
    reader.group(tree)
    if not reader.sketch.vertices:
        raise Error("this graph is empty", body, "copy all of dagitty's model code")
    return reader.sketch


@cache
def _parser() -> Lark:
    return Lark(
        (GRAMMARS / "formats" / "dagitty.lark").read_text(encoding="utf-8"), parser="lalr", start=["group", "bare"]
    )


def _whole(source: Source) -> Span:
    end = 0
    while found := _BRACE_OR_TEXT.search(source.text, end):
        end = _closing(source, found.start()) if found[0] == "{" else found.end()
    return Span(source, 0, len(source.text))


def _body(source: Source, opening: re.Match[str]) -> Span:
    if (kind := opening[1].upper()) in ("MAG", "PAG"):
        raise Error(
            f"this is a {kind}, whose arrows and circle edges stand for many causal graphs",
            Span(source, *opening.span(1)),
            "choose one of them, and write it as a `dag` with `->` and `<->`",
        )
    end = _closing(source, opening.end() - 1)
    if others := list(OPENING.finditer(source.text, end)):
        place = Span(source, *others[0].span())
        raise Error(f"this file holds {len(others) + 1} graphs", place, "save the one you want in a file of its own")
    if stray := _STRAY.search(source.text, end):
        message = f"the graph ends on line {Span(source, end - 1, end).line}, but more of it follows"
        raise Error(message, Span(source, *stray.span()), "move this inside the braces")
    return Span(source, opening.end() - 1, end)


def _closing(source: Source, start: int) -> int:
    depth = 0
    for match in _BRACE_OR_TEXT.finditer(source.text, start):
        depth += (match[0] == "{") - (match[0] == "}")
        if depth == 0:
            return match.end()
        if depth > MAX_DEPTH:
            raise Error(f"groups may be nested at most {MAX_DEPTH} deep", Span(source, *match.span()))
    raise Error("this `{` is never closed", Span(source, start, start + 1), "end the graph with `}`")


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.sketch = Sketch()

    def group(self, tree: Tree[Any]) -> dict[str, Span]:
        """Read the statements of a group, and return all the vertices in it."""
        members: dict[str, Span] = {}
        items = [None, *tree.children, None]
        for before, item, after in zip(items, items[1:], items[2:], strict=False):
            if isinstance(item, Token) and item.type == "PLAIN_EDGES":
                members |= self._plain_edges(self._span(item))
            elif isinstance(item, Token):
                if _has_arrow(before) != _has_arrow(after) and after is not None:
                    raise Error("a comma does not make a list in dagitty", self._span(item), "write `a -> {b c}`")
            elif isinstance(item, Tree) and item.data == "chain":
                members |= self._chain(item.children[:-1], item.children[-1].children)
        return members

    def _plain_edges(self, lines: Span) -> dict[str, Span]:
        members = {}
        for edge in _PLAIN_EDGE.finditer(self.source.text, lines.start, lines.end):
            place = Span(self.source, *edge.span())
            left, right = self.sketch.vertex(_text(edge[1]), place), self.sketch.vertex(_text(edge[3]), place)
            self.sketch.edge(left, cast(Arrow, edge[2]), right, place)
            members[left] = members[right] = place
        return members

    def _chain(self, links: list[Any], attributes: list[Tree[Any]]) -> dict[str, Span]:
        if links in (["graph"], ["node"], ["edge"]) and attributes and not _names_role(attributes):
            return {}  # Settings for Graphviz, which dagitty's syntax comes from.
        ends = [self._end(end) for end in links[::2]]
        for (lefts, rights), arrow in zip(pairwise(ends), links[1::2], strict=True):
            if arrow not in ARROWS:
                kind = "an undirected edge" if arrow == "--" else "a circle edge"
                message = f"`{arrow}` is {kind}, which does not say what causes what"
                raise Error(message, self._span(arrow), "write `->`, `<-` or `<->`")
            for left, start in lefts.items():
                for right, end in rights.items():
                    self.sketch.edge(left, arrow.value, right, start.to(end))
        for key, value in (attribute.children for attribute in attributes):
            if len(ends) > 1:
                self._edge_attribute(key, value)
            else:
                for label in ends[0]:
                    self._vertex_attribute(label, key, value)
        return {label: place for end in ends for label, place in end.items()}

    def _end(self, end: Token | Tree[Any]) -> dict[str, Span]:
        if isinstance(end, Tree):
            return self.group(end)
        place = self._span(end)
        return {self.sketch.vertex(_text(end), place): place}

    def _vertex_attribute(self, label: str, key: Any, value: Any) -> None:
        word = _text(key)
        if value is None or (marks.is_mark(word) and _text(value).lower() in ("", "1", "true", "yes")):
            marks.mark(self.sketch, label, word, self._span(key))
        elif marks.is_mark(word) or (word.lower() != "label" and _text(value)[1:] and marks.is_mark(_text(value))):
            message = f"`{key}={value}` might give `{label}` a role"
            raise Error(message, self._span(key), "write the role alone, as in `[latent]`, or remove it")
        elif word.lower() == "pos":
            self.sketch.positions[label] = marks.position(_text(value), self._span(value))

    def _edge_attribute(self, key: Any, value: Any) -> None:
        if value is None:
            fix = 'give a role its own line, `Y [outcome]`, and put a name with a step in quotes, `"Y[2]"`'
            raise Error(f"the mark `{key}` is on an edge, where it means nothing", self._span(key), fix)
        if key == "dir" and _text(value) != "forward":
            raise Error("dagitty does not read `dir`", self._span(key), "write the arrow itself: `<-` or `<->`")

    def _span(self, token: Token) -> Span:
        return Span(self.source, token.start_pos, token.end_pos)  # type: ignore[arg-type]


def _text(word: str) -> str:
    text = str(word)
    return text[1:-1].replace("\\\n", "").replace('\\"', '"') if text.startswith('"') else text


def _has_arrow(item: object) -> bool:
    if isinstance(item, Token):
        return item.type == "PLAIN_EDGES"
    return isinstance(item, Tree) and item.data == "chain" and len(item.children) > 2


def _names_role(attributes: list[Tree[Any]]) -> bool:
    return any(key == "pos" or value is None for key, value in (attribute.children for attribute in attributes))
