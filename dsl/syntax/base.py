"""What all statements share, and the register of tree builders."""

from collections.abc import Callable, Iterator
from dataclasses import field, fields, is_dataclass
from types import SimpleNamespace
from typing import Any, Final, TypeVar

from lark import Token

from ...engine.errors import Error
from ..frozen import Frozen
from ..text.reading import current
from ..text.source import Source, Span

Builder = TypeVar("Builder", bound=Callable[..., Any])
Node = TypeVar("Node")

PYTHON: Final = Span(Source("", "<python>"), 0, 0)
"""The place of a statement that Python made, until it has a text."""

BUILDERS: Final = SimpleNamespace()
"""Lark's inline transformer: it calls the attribute that is named after each rule that it reduces."""


def rule(builder: Builder) -> Builder:
    """Make a function the builder for the grammar rule of the same name. Its arguments are the rule's children."""
    setattr(BUILDERS, builder.__name__, lambda children: builder(*children))
    return builder


class Statement(Frozen):
    """A subclass's docstring is its help: the usage, what it does, and under `Example:` a whole script that runs."""

    span: Span = field(compare=False)

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column

    def __str__(self) -> str:
        from ..text.unparsing import up_to_date

        return up_to_date(self).span.text


class Script(Frozen):
    statements: tuple[Statement, ...]

    def __str__(self) -> str:
        return "".join(f"{statement}\n" for statement in self.statements)


@rule
def finished(statement: Statement) -> None:
    """Kept outside the parser's stack, which a later error throws away."""
    for place in current.get().ranges:
        fix = "name one step, or put it in `sum`, `mean`, `min` or `max`"
        raise Error("a range cannot stand here: an expression reads single steps", place, fix)
    current.get().statements.append(statement)


def here() -> Span:
    """The statement that is being built."""
    return current.get().statement()


def span_of(first: Token, last: Token | None = None) -> Span:
    return current.get().span(first, last)


def find(kind: type[Node], tree: object) -> Iterator[Node]:
    """The nodes of one kind in a statement, or in a part of one."""
    if isinstance(tree, kind):
        yield tree
    elif isinstance(tree, tuple):
        for member in tree:
            yield from find(kind, member)
    elif is_dataclass(tree):
        for part in fields(tree):
            yield from find(kind, getattr(tree, part.name))
