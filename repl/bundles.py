"""Results as Jupyter's MIME bundles: the usual text, but with formulas in LaTeX, graphs in SVG and tables in HTML."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from html import escape
from itertools import groupby
from typing import Any, Final

from ..dsl.formats import pictures
from ..dsl.results import Result, graphs
from ..dsl.results.learning import Estimate
from ..engine.errors import Error
from .text import Tone, render

Bundle = dict[str, str]

_STYLES: Final = {
    "query": "font-weight: bold",
    "good": "font-weight: bold; color: #2e8b57",
    "bad": "font-weight: bold; color: #d9453d",
    "quiet": "opacity: 0.65",
}
# The text renderers do the wording. They paint with noncharacters, which Unicode keeps for such internal marks.
_OPEN, _TEXT, _CLOSE, _FORMULA = "\ufdd0\ufdd1\ufdd2\ufdd3"
_PAINTED: Final = re.compile(f"{_OPEN}({'|'.join(_STYLES)}){_TEXT}(.*?){_CLOSE}", re.S)
_CELL: Final = re.compile(f"{_OPEN}(heading|left|right){_TEXT}(.*?){_CLOSE}", re.S)
_FORMULA_LINE: Final = re.compile(f"(.*?)((?:[A-Z]\\([a-z]\\) = )?){_FORMULA}(\\w+){_FORMULA}(.*)")


def bundles(result: Result) -> Iterator[Bundle]:
    """Each is one output, since front ends differ in what they typeset inside HTML."""
    if isinstance(result, graphs.Graph | graphs.Listing):
        yield from _graph(result)
        return
    yield from _written(result)
    if svg := getattr(result, "svg", None) or _chart(result):
        yield {"image/svg+xml": svg, "text/plain": ""}


def progress_bar(activity: str, fraction: float | None) -> Bundle:
    value = "" if fraction is None else f' value="{fraction:.3f}"'
    return {"text/html": f"<progress{value}></progress> <code>{escape(activity)}</code>", "text/plain": activity}


def _chart(result: Result) -> str | None:
    """Curves and rows of estimates are drawn unasked, if matplotlib is there and they fit in a figure."""
    if isinstance(result, Estimate) and (result.curve or len(result.rows) > 1):
        with suppress(Error):
            from ..dsl.formats.estimates.figures import plot_estimate

            return plot_estimate(result)
    return None


def _graph(result: graphs.Graph | graphs.Listing) -> Iterator[Bundle]:
    lines = render(result, _mark).split("\n")
    try:
        picture = pictures.svg(result.graph) if result.graph.vertices else None
    except Error as error:
        picture = None
        lines = [*lines, "  " + _mark(f"not drawn: {error.message}", "quiet")]
    text = _text(lines)
    if picture and isinstance(result, graphs.Graph):
        # The picture takes the place of the list of edges.
        text["text/html"] = _text(line for line in lines if _PAINTED.search(line))["text/html"]
    yield text
    if picture:
        yield {"image/svg+xml": picture, "text/plain": ""}


def _written(result: Result) -> Iterator[Bundle]:
    """A field named like `joint_formula` is shown as its twin `joint_latex`, wherever the renderer puts it."""
    names = (field.name for field in fields(result) if field.name.endswith("formula"))
    latex = {name: twin for name in names if (twin := getattr(result, name.replace("formula", "latex"), None))}
    marks: dict[str, Any] = {name: _FORMULA + name + _FORMULA for name in latex}
    text = render(replace(result, **marks) if marks else result, _mark)
    for is_table, group in groupby(text.split("\n"), lambda line: bool(_CELL.search(line))):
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
            yield from [_text(lines)] if lines else []
            plain = left_side + getattr(result, name)
            yield {"text/latex": rf"$\displaystyle {left_side}{latex[name]}$", "text/plain": plain}
            lines = [after] if after.strip() else []
        yield from [_text(lines)] if lines else []


def _table(lines: list[str]) -> Bundle:
    rows = [_CELL.findall(line) for line in lines]
    sides = [tone if tone != "heading" else "right" for tone, _ in rows[-1]]
    html = ""
    for row in rows:
        tag = "th" if row[0][0] == "heading" else "td"
        cells = zip(sides, row, strict=False)
        html += "<tr>"
        html += "".join(f'<{tag} style="text-align: {side}">{escape(text)}</{tag}>' for side, (_, text) in cells)
        html += "</tr>"
    # These classes keep MathJax from typesetting names that hold `$`. It passes over `<pre>` by itself.
    table = f'<table class="tex2jax_ignore mathjax_ignore">{html}</table>'
    return {"text/html": table, "text/plain": _CELL.sub(r"\2", "\n".join(lines))}


def _text(lines: Iterable[str]) -> Bundle:
    text = "\n".join(lines)
    html = _PAINTED.sub(lambda match: f'<span style="{_STYLES[match[1]]}">{match[2]}</span>', escape(text))
    return {"text/html": f'<pre style="white-space: pre-wrap">{html}</pre>', "text/plain": _PAINTED.sub(r"\2", text)}


def _mark(text: str, tone: Tone) -> str:
    return f"{_OPEN}{tone}{_TEXT}{text}{_CLOSE}"
