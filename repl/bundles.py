"""Results as Jupyter's MIME bundles: the usual text, but with formulas in LaTeX, graphs in SVG and tables in HTML."""

from collections.abc import Iterator
from contextlib import suppress
from html import escape
from typing import Final

from ..dsl.formats import pictures
from ..dsl.results import Result, graphs
from ..dsl.results.learning import Estimate
from ..engine.errors import Error
from .text.blocks import Block, Formula, Lines, Run, Table, blocks

Bundle = dict[str, str]

_STYLES: Final = {
    "query": "font-weight: bold",
    "good": "font-weight: bold; color: #2e8b57",
    "bad": "font-weight: bold; color: #d9453d",
    "quiet": "opacity: 0.65",
}


def bundles(result: Result) -> Iterator[Bundle]:
    """Each is one output, since front ends differ in what they typeset inside HTML."""
    if isinstance(result, graphs.Graph | graphs.Listing):
        yield from _graph(result)
        return
    yield from map(_bundle, blocks(result))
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
    lines = [line for block in blocks(result) if isinstance(block, Lines) for line in block.lines]
    try:
        picture = pictures.svg(result.graph) if result.graph.vertices else None
    except Error as error:
        picture = None
        lines.append([Run("  "), Run(f"not drawn: {error.message}", "quiet")])
    text = _bundle(Lines(lines))
    if picture and isinstance(result, graphs.Graph):
        # The picture takes the place of the list of edges.
        text["text/html"] = _pre(Lines([line for line in lines if any(run.tone for run in line)]))
    yield text
    if picture:
        yield {"image/svg+xml": picture, "text/plain": ""}


def _bundle(block: Block) -> Bundle:
    if isinstance(block, Formula):
        return {"text/latex": rf"$\displaystyle {block.latex}$", "text/plain": block.plain}
    return {"text/html": _table(block) if isinstance(block, Table) else _pre(block), "text/plain": block.plain}


def _table(table: Table) -> str:
    html = ""
    for row in table.rows:
        tag = "th" if row[0].is_heading else "td"
        cells = (f'<{tag} style="text-align: {cell.side}">{escape(cell.text)}</{tag}>' for cell in row)
        html += f"<tr>{''.join(cells)}</tr>"
    # These classes keep MathJax from typesetting names that hold `$`. It passes over `<pre>` by itself.
    return f'<table class="tex2jax_ignore mathjax_ignore">{html}</table>'


def _pre(block: Lines) -> str:
    def span(run: Run) -> str:
        return f'<span style="{_STYLES[run.tone]}">{escape(run.text)}</span>' if run.tone else escape(run.text)

    html = "\n".join("".join(map(span, line)) for line in block.lines)
    return f'<pre style="white-space: pre-wrap">{html}</pre>'
