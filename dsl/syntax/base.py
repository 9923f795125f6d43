"""What all statements share, and the register of tree builders."""

from collections.abc import Callable
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, Final, TypeVar

from lark import Token

from ..reading import current
from ..source import Span

Builder = TypeVar("Builder", bound=Callable[..., Any])

BUILDERS: Final = SimpleNamespace()
"""Lark's inline transformer: it calls the attribute that is named after each rule that it reduces."""


def rule(builder: Builder) -> Builder:
    """Make a function the builder for the grammar rule of the same name. Its arguments are the rule's children."""
    setattr(BUILDERS, builder.__name__, lambda children: builder(*children))
    return builder


@dataclass(frozen=True, slots=True)
class Statement:
    """A subclass's docstring is its help: the usage, what it does, and under `Example:` a whole script that runs."""

    span: Span

    @property
    def line(self) -> int:
        return self.span.line

    @property
    def column(self) -> int:
        return self.span.column


@dataclass(frozen=True, slots=True)
class Script:
    statements: tuple[Statement, ...]


@rule
def start(*statements: Statement) -> Script:
    return Script(statements)


def here() -> Span:
    """The statement that is being built."""
    return current.get().statement()


def span_of(first: Token, last: Token | None = None) -> Span:
    return current.get().span(first, last)
