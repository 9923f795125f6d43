"""An estimate as curves with bands, or as a forest plot."""

from collections.abc import Sequence
from itertools import groupby
from math import nan
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Final

from ....engine.errors import Error
from ...results.learning import Estimate, Figure, Row
from ..charts import GREY, band, chart_style, colour, legend, new_figure, saved
from .entries import Rounding, group_text, quantity

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Chart
    from matplotlib.lines import Line2D

MAX_PANELS: Final = 24
MAX_LINES: Final = 300
_LINE: Final = 0.3
"""Inches."""
_LETTER: Final = 0.085
_LONGEST_NAME: Final = 45


def plot_estimate(result: Estimate, path: Path | None = None) -> str:
    """Writes the figure, if there is a path, and returns it as SVG."""
    with chart_style():
        chart = _curves(result) if result.rows[0].curve else _forest(result)
        if result.confounding:
            chart.suptitle(f"Bounds under confounding {result.confounding}", fontsize="medium")
        if result.biased:
            chart.suptitle("Biased: nothing guarantees these values", color="#D55E00", fontsize="medium")
        return saved(chart, path)


def _curves(result: Estimate) -> "Chart":
    """A row of panels for each subgroup: the policies' own curves and, beside them, their differences."""
    arms = _by_group(result.arms or result.rows)
    contrasts = _by_group(result.rows)
    _require_at_most(MAX_PANELS, len(arms), "subgroups")
    names = [arm.policy or "" for arm in arms[0]]
    columns = 2 if result.baseline else 1
    chart = new_figure(2.4 + 3.2 * columns, 1.1 + 2.4 * len(arms))
    panels = chart.subplots(len(arms), columns, sharex=True, sharey="col", squeeze=False)
    own, gain = ("Risk", "Risk difference") if result.is_risk else ("Cumulative reward", "Gain")
    for axes, policies, differences in zip(panels, arms, contrasts, strict=True):
        curves = [_curve(axes[0], number, arm) for number, arm in enumerate(policies)]
        axes[0].set(ylabel=own, title=_heading(policies[0]))
        if result.baseline:
            axes[1].axhline(0, color=GREY, linewidth=0.8)
            axes[1].set_ylabel(fill(f"{gain} vs {result.baseline}", 30))
            for row in differences:
                _curve(axes[1], names.index(row.policy or ""), row)
    if result.is_risk:
        panels[0, 0].set_ylim(bottom=0)
    for axes in panels[-1]:
        axes.set_xlabel("Step")
    handles = list[object](curves)
    labels = [fill(name, _LONGEST_NAME) for name in names]
    across = max(1, int(chart.get_figwidth() / (0.8 + _LETTER * max(map(len, labels)))))
    bands = None if result.exact else "Bands are pointwise 95% intervals"
    legend(chart, handles, labels, loc="outside lower center", ncols=across, title=bands, title_fontsize="small")
    return chart


def _curve(axes: "Axes", number: int, row: Row) -> "Line2D":
    points = [Figure(value=0.0, interval=(0.0, 0.0)), *(row.curve or ())]
    lows, highs = zip(*(point.interval or (nan, nan) for point in points), strict=True)
    values = [nan if point.value is None else point.value for point in points]
    if row.bounds:
        values, uppers = map(list, zip(*(point.bounds or (0.0, 0.0) for point in points), strict=True))
        band(axes, number, range(len(points)), uppers, values, uppers)
    return band(axes, number, range(len(points)), values, lows, highs)


def _forest(result: Estimate) -> "Chart":
    """With a baseline it shows the differences. Subgroups that have several lines get a heading."""
    _require_at_most(MAX_LINES, len(result.rows), "lines")
    lines: list[tuple[str, int, Row | None]] = []
    for rows in _by_group(result.rows):
        if rows[0].group and len(rows) == 1:
            lines.append((group_text(rows[0].group) if result.effect else _heading(rows[0]), 0, rows[0]))
            continue
        if rows[0].group:
            lines.append((_heading(rows[0]), 0, None))
        lines += ((row.policy or "", number, row) for number, row in enumerate(rows))
    rounding = Rounding.of(result.rows)
    labels = [label for label, _, _ in lines]
    numbers = [_figures(rounding, row) for _, _, row in lines]
    margins = _LETTER * (min(120, max(map(len, labels))) + max(map(len, numbers)))
    chart = new_figure(3.8 + margins, 1.0 + _LINE * len(lines))
    axes = chart.subplots()
    if result.baseline:
        axes.axvline(0, color=GREY, linewidth=0.8)
    for height, (_, number, row) in enumerate(lines):
        if row and row.interval:
            axes.plot(row.interval, [height] * 2, color=colour(number), linewidth=1.5)
        if row and row.bounds:
            axes.plot(row.bounds, [height] * 2, color=colour(number), linewidth=5)
        if row and row.value is not None:
            axes.plot(row.value, height, "s", color=colour(number), markersize=5)
    axes.set_ylim(len(lines) - 0.5, -0.5)
    right = axes.secondary_yaxis("right")
    for side, texts in ((axes, labels), (right, numbers)):
        side.set_yticks(range(len(lines)), texts)
        side.tick_params(axis="y", length=0, pad=8)
        side.spines[["left", "right"]].set_visible(False)
    for label, (_, _, row) in zip(axes.get_yticklabels(), lines, strict=True):
        label.set_fontweight("normal" if row else "bold")
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(fill(_measure(result), _LONGEST_NAME))
    if not result.exact:
        axes.annotate("Estimate (95% CI)", (1, 1), (8, 2), "axes fraction", "offset points", va="bottom", color=GREY)
    return chart


def _figures(rounding: Rounding, row: Row | None) -> str:
    if row is None:
        return ""
    if row.value is None and not (row.interval or row.bounds):
        return "no estimate"
    return rounding.both(row).replace("-", "\N{MINUS SIGN}")


def _measure(result: Estimate) -> str:
    """What the axis shows. It names the policy if the lines do not."""
    if result.effect:
        return result.effect
    policies = {row.policy for row in result.rows}
    subject = f"{result.rows[0].policy} " if len(policies) == 1 and result.rows[0].group else ""
    when = f" by step {result.horizon}" if result.horizon > 1 else ""
    if result.baseline:
        return f"{'Risk difference' if result.is_risk else 'Gain'}{when}{subject and ','} {subject}vs {result.baseline}"
    return f"{quantity(result).capitalize()}{when}" + (f", under {subject.strip()}" if subject else "")


def _heading(row: Row) -> str:
    return f"{group_text(row.group)} (n = {row.episodes:,.0f})" if row.group and row.episodes else ""


def _by_group(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(own) for _, own in groupby(rows, lambda row: row.group)]


def _require_at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        message = f"this figure would have {count:,} {things}, and the limit is {limit}"
        raise Error(message, help='write a table, with `to "table.csv"`')
