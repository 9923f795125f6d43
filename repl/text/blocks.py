"""A result's text cut into lines, tables and formulas, for a notebook or a page to set each in its own way."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, replace
from itertools import groupby
from typing import Any, Final, NamedTuple

from ...dsl.results import Result
from .base import Tone, body, indented

# The text renderers do the wording. They paint with noncharacters, which Unicode keeps for such internal marks.
_OPEN, _TEXT, _CLOSE, _FORMULA = "\ufdd0\ufdd1\ufdd2\ufdd3"
_PAINTED: Final = re.compile(f"{_OPEN}(query|good|bad|quiet){_TEXT}(.*?){_CLOSE}", re.S)
_CELL: Final = re.compile(f"{_OPEN}(heading|left|right){_TEXT}(.*?){_CLOSE}", re.S)
_FORMULA_LINE: Final = re.compile(f"(.*?)((?:[A-Z]\\([a-z]\\) = )?){_FORMULA}(\\w+){_FORMULA}(.*)")


class Run(NamedTuple):
    text: str
    tone: str | None = None


class Lines(NamedTuple):
    lines: list[list[Run]]

    @property
    def plain(self) -> str:
        return "\n".join("".join(run.text for run in line) for line in self.lines)


class Cell(NamedTuple):
    text: str
    side: str
    is_heading: bool


class Table(NamedTuple):
    rows: list[list[Cell]]
    plain: str


class Formula(NamedTuple):
    latex: str
    plain: str


Block = Lines | Table | Formula


def blocks(result: Result, with_query: bool = True) -> Iterator[Block]:
    """A field named like `joint_formula` is given as its twin `joint_latex`, wherever the renderer puts it."""
    names = (field.name for field in fields(result) if field.name.endswith("formula"))
    latex = {name: twin for name in names if (twin := getattr(result, name.replace("formula", "latex"), None))}
    marks: dict[str, Any] = {name: _FORMULA + name + _FORMULA for name in latex}
    text = list(body(replace(result, **marks) if marks else result, _mark))
    text = [_mark(result.query, "query"), *indented(text)] if with_query else text
    for is_table, group in groupby(text, lambda line: bool(_CELL.search(line))):
        if is_table:
            yield _table(list(group))
            continue
        lines: list[str] = []
        for line in group:
            match = _FORMULA_LINE.fullmatch(line)
            if not (match and match[3] in latex):
                lines.append(line)
                continue
            before, left_side, name, after = match.groups()
            lines += [before] if before.strip() else []
            yield from [_lines(lines)] if lines else []
            yield Formula(left_side + latex[name], left_side + getattr(result, name))
            lines = [after] if after.strip() else []
        yield from [_lines(lines)] if lines else []


def _lines(lines: Iterable[str]) -> Lines:
    return Lines([list(_runs(line)) for line in lines])


def _runs(line: str) -> Iterator[Run]:
    end = 0
    for match in _PAINTED.finditer(line):
        yield from (Run(line[end : match.start()]), Run(match[2], match[1]))
        end = match.end()
    yield Run(line[end:])


def _table(lines: list[str]) -> Table:
    rows = [_CELL.findall(line) for line in lines]
    sides = [tone if tone != "heading" else "right" for tone, _ in rows[-1]]
    cells = [
        [Cell(text, side, tone == "heading") for side, (tone, text) in zip(sides, row, strict=False)] for row in rows
    ]
    return Table(cells, _CELL.sub(r"\2", "\n".join(lines)))


def _mark(text: str, tone: Tone) -> str:
    return f"{_OPEN}{tone}{_TEXT}{text}{_CLOSE}"
