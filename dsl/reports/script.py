"""The statements that a session ran, as they were written, with their comments."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final, NamedTuple

from ...engine.errors import Error
from ..journal import Journal
from ..syntax import Statement
from ..text.source import Source, Span
from .privacy import file_name, public_script

_NO_STATEMENT: Final = re.compile(r"(?:[\s;]|#.*)*+")


class Passage(NamedTuple):
    """Statements that ran one after another."""

    file: str | None
    """None for all that was typed, or came from Python."""
    first_line: int
    text: str


@dataclass
class _Run:
    source: Source
    start: int
    end: int


def passages(journal: Journal) -> list[Passage]:
    found: list[Passage] = []
    for passage in _passages(journal):
        if found and passage.file is None and found[-1].file is None:
            passage = passage._replace(text=f"{found.pop().text}\n{passage.text}")
        found.append(passage)
    return found


def text_of(statement: Statement) -> str:
    """Python can load by a column's name that no script could spell, such as one with a line break."""
    try:
        return str(statement)
    except Error:
        return "# Python loaded a table, with options that a script cannot spell"


def _passages(journal: Journal) -> Iterator[Passage]:
    if forgotten := journal.statements - len(journal.script):
        yield Passage(None, 1, f"# The first {forgotten:,} statements are no longer kept.")
    for item in _merged(journal):
        if isinstance(item, _Run):
            source = item.source
            if _is_empty(source, item.end, len(source.text)):
                item.end = len(source.text)
            text = source.text[item.start : item.end].rstrip()
            start = item.start + len(text) - len(text := text.lstrip("\n; "))
            file = file_name(str(source.path)) if source.path else None
            yield Passage(file, Span(source, start, start).line if file else 1, public_script(text))
        elif isinstance(item, Statement):
            yield Passage(None, 1, public_script(text_of(item)))
        else:
            yield Passage(None, 1, f"# {public_script(' '.join(item.split()))}")


def _merged(journal: Journal) -> list[_Run | Statement | str]:
    items: list[_Run | Statement | str] = []
    latest: dict[Source, _Run] = {}
    for item in journal.script:
        if not isinstance(item, Span):
            items.append(item)
            continue
        before = latest.get(item.source)
        start = before.end if before and before.end <= item.start else 0
        follows = _is_empty(item.source, start, item.start)
        if before and before is items[-1] and start and follows:
            before.end = item.end
        else:
            latest[item.source] = _Run(item.source, start if follows else item.start, item.end)
            items.append(latest[item.source])
    return items


def _is_empty(source: Source, start: int, end: int) -> bool:
    return bool(_NO_STATEMENT.fullmatch(source.text, start, end))
