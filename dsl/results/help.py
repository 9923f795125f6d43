"""The results of `help`."""

from .base import Record, Result


class Topic(Record):
    usage: str
    description: str
    example: str
    """A whole script."""


class Help(Result):
    topics: tuple[Topic, ...]


class Contents(Result):
    """The usage of every statement."""

    declarations: tuple[str, ...]
    queries: tuple[str, ...]
