"""Reads lines that hold one plain edge, as a generated graph has by the thousand, several times faster than Lark.

It builds just what the grammar would, and leaves to it every line that could be anything else, or be wrong.
"""

import re
from functools import lru_cache
from typing import Final

from ..engine.model.terms import Index, Step, Term
from .reading import Reading
from .source import Span
from .syntax.declarations import ARROW_SPELLINGS, Edges

# Five digits stay within the limit on steps.
_TERM: Final = r"(([A-Za-z_][A-Za-z0-9_]*)(?:\[(t|t[+-][0-9]{1,5}|[1-9][0-9]{0,4})\])?)"
_LINE: Final = re.compile(rf" *{_TERM} *(<->|->|<-) *{_TERM} *\n")


def read_plain_edges(reading: Reading, position: int) -> int:
    """Takes all such lines from `position`, where a statement may start, and says where they end."""
    source = reading.source
    while line := _LINE.match(source.text, position):
        _, left_name, left_step, arrow, _, right_name, right_step = line.groups()
        left_span = Span(source, *line.span(1))
        right_span = Span(source, *line.span(5))
        left = Term(left_name, _index(left_step), left_span)
        right = Term(right_name, _index(right_step), right_span)
        span = Span(source, left_span.start, right_span.end)
        reading.statements.append(Edges(span, ((left,), (right,)), (ARROW_SPELLINGS[arrow],)))
        position = line.end()
    return position


@lru_cache(maxsize=4096)
def _index(text: str | None) -> Index | None:
    if text is None:
        return None
    step = Step("t", int(text[1:] or 0)) if text[0] == "t" else Step("", int(text))
    return Index(step, step)
