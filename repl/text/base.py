"""What all renderers share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import singledispatch
from itertools import chain
from typing import Literal

from ...dsl.results.base import Result, Scope
from ...dsl.results.graphs import Definition, Graph, Latex, Listing
from ...dsl.results.help import Contents, Help
from ...dsl.results.learning import PolicyListing
from ...dsl.text.source import cells
from ...engine.model.groups import with_short_lists

Tone = Literal["query", "good", "bad", "quiet", "heading", "left", "right"]
"""The last three mark the cells of a table, so that a notebook can show it in HTML."""
Paint = Callable[[str, Tone], str]


@dataclass(frozen=True)
class Fitted:
    """A paint for a screen, which also tells tables how wide they may be."""

    paint: Paint
    room: int

    def __call__(self, text: str, tone: Tone) -> str:
        return self.paint(text, tone)


def plain(text: str, _: Tone) -> str:
    return text


def render(result: Result, paint: Paint = plain) -> str:
    """A result as `cg` prints it. `paint` may add colour."""
    return "\n".join([paint(result.query, "query"), *indented(body(result, paint))])


def body(result: Result, paint: Paint) -> Iterator[str]:
    # What `show` and `help` print was asked for in full.
    is_whole = isinstance(result, Contents | Definition | Graph | Help | Latex | Listing | PolicyListing)
    for line in chain(lines(result, paint), (paint(f"note: {note}", "quiet") for note in result.notes)):
        yield line if is_whole else with_short_lists(line, result.groups)


@singledispatch
def lines(result: Result, paint: Paint) -> Iterator[str]:
    """The body of a result. Each kind of result registers its own."""
    raise NotImplementedError(type(result))


def columns(header: Sequence[str], rows: Sequence[Sequence[str]], paint: Paint, left: int = 0) -> Iterator[str]:
    """A table of unpainted texts. The first `left` columns are aligned to the left, and the rest to the right.

    One that is too wide for the screen comes in panels, each of which repeats the first column.
    """
    widths = [max(map(cells, column)) for column in zip(header, *rows, strict=True)]

    def cell(text: str, column: int, is_heading: bool) -> str:
        gap = " " * (widths[column] - cells(text))
        if column < left:
            return paint(text, "heading" if is_heading else "left") + gap
        return gap + paint(text, "heading" if is_heading else "right")

    panels = [[0]]
    for column in range(1, len(widths)):
        needed = sum(widths[other] + 2 for other in panels[-1]) + widths[column]
        if isinstance(paint, Fitted) and needed > paint.room and len(panels[-1]) > 1:
            panels.append([0])
        panels[-1].append(column)
    for panel in panels:
        if panel is not panels[0]:
            yield ""
        for number, row in enumerate([header, *rows]):
            yield "  ".join(cell(row[column], column, number == 0) for column in panel).rstrip(" ")


def counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"


def covered(scope: Scope, complete: bool) -> str:
    if not complete:
        return f"for horizons up to {scope}; longer ones could not be checked"
    return "for every horizon" if scope == "all" else f"at horizon {scope}"


def moment(horizon: int | None, t: int | None) -> str:
    return (f" at horizon {horizon}" if horizon else "") + (f", with t = {t}" if t is not None else "")


def indented(lines: Iterable[str]) -> list[str]:
    return [line and f"  {line}" for line in lines]
