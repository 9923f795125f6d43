"""Help as text."""

from collections.abc import Iterator

from ...dsl.results import help as results
from .base import Paint, indented, lines


@lines.register
def _contents(result: results.Contents, paint: Paint) -> Iterator[str]:
    for title, usages in (("Describe a model", result.declarations), ("Ask about it", result.queries)):
        yield paint(title, "query")
        yield from indented(line for usage in usages for line in usage.splitlines())
        yield ""
    yield "For a statement's meaning and an example: `help check`, `help edges`, `help mechanism`, and so on."


@lines.register
def _help(result: results.Help, paint: Paint) -> Iterator[str]:
    for position, topic in enumerate(result.topics):
        yield from [""] * bool(position)
        yield from (paint(line, "query") for line in topic.usage.splitlines())
        yield from indented(topic.description.splitlines())
        if topic.example:
            yield from indented([paint("Example:", "quiet"), *indented(topic.example.splitlines())])
