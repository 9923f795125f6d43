"""The results of `help`."""

from dataclasses import dataclass

from .base import Record, Result


@dataclass(frozen=True, kw_only=True)
class Topic(Record):
    usage: str
    description: str
    example: str
    """A whole script."""


@dataclass(frozen=True, kw_only=True)
class Help(Result):
    topics: tuple[Topic, ...]


@dataclass(frozen=True, kw_only=True)
class Contents(Result):
    """The usage of every statement."""

    declarations: tuple[str, ...]
    queries: tuple[str, ...]
