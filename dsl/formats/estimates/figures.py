"""An estimate as curves with bands, or as a forest plot."""

from collections.abc import Sequence
from itertools import groupby
from math import nan
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any, Final

from ....engine.errors import Error
from ...results.learning import CurvePoint, Estimate, Row
from ..charts import GREY, band, chart_style, colour, legend, new_figure, saved
from .entries import Rounding, capitalised, group_text, headcounts, p_value, quantity, time_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure as Chart
    from matplotlib.lines import Line2D

MAX_PANELS: Final = 24
MAX_LINES: Final = 300
LINE: Final = 0.3
"""Inches."""
LETTER: Final = 0.085
LONGEST_NAME: Final = 45
_COUNT_LINE: Final = 0.19
_ROUND_STEPS: Final = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 25, 30, 50, 60, 100, 200, 250)

_Counts = tuple[str, str, list[int]]
"""A line under a curve: its label, its colour, and a number for each step."""


def plot_estimate(result: Estimate, path: Path | None = None) -> str:
    """Writes the figure, if there is a path, and returns it as SVG."""
    with chart_style():
        chart = _curves(result) if result.rows[0].curve else _forest(result)
        if result.bounded:
            chart.suptitle(f"Bounds {result.bounded}", fontsize="medium")
        if result.biased:
            mark_as_biased(chart)
        return saved(chart, path)


def mark_as_biased(chart: "Chart") -> None:
    chart.suptitle("Biased: nothing guarantees these values", color="#D55E00", fontsize="medium")


def _curves(result: Estimate) -> "Chart":
    """A row of panels for each subgroup: the policies' own curves, the numbers behind them, and their differences."""
    arms = _by_group(result.arms or result.rows)
    contrasts = _by_group(result.rows)
    require_at_most(MAX_PANELS, len(arms), "subgroups")
    names = [arm.policy or "" for arm in arms[0]]
    tables = [_numbers_at_risk(result, own) for own in arms]
    lines = max(map(len, tables))
    columns = 2 if result.baseline else 1
    margin = LETTER * max((len(label) for table in tables for label, _, _ in table), default=0)
    heights = [2.4, _COUNT_LINE * (lines + 0.2)] if lines else [2.4]
    chart = new_figure(max(2.4, 1.2 + margin) + 3.3 * columns, 0.9 + (sum(heights) + 0.6) * len(arms))
    grid = chart.subplots(len(heights) * len(arms), columns, squeeze=False, height_ratios=heights * len(arms))
    panels = grid[:: len(heights)]
    own, gain = ("Risk", "Risk difference") if result.is_risk else ("Cumulative reward", "Gain")
    ticks = _ticks(result.horizon)
    for axes, policies, differences in zip(panels, arms, contrasts, strict=True):
        curves = [_curve(axes[0], number, arm) for number, arm in enumerate(policies)]
        axes[0].set(ylabel=own, title=_heading(policies[0]))
        if result.baseline:
            axes[1].axhline(0, color=GREY, linewidth=0.8)
            axes[1].set_ylabel(fill(f"{gain} vs {result.baseline}", 30))
            for row in differences:
                _curve(axes[1], names.index(row.policy or ""), row)
        for each, first in zip(axes, panels[0], strict=True):
            each.set_xticks(ticks, [f"{tick * (result.step_length or 1):,.6g}" for tick in ticks])
            each.set_xlabel(fill(capitalised(time_label(result)), LONGEST_NAME))
            if each is not first:
                each.sharey(first)
    for first in panels[0]:
        first.autoscale(axis="y")
    if result.is_risk:
        panels[0, 0].set_ylim(0, min(1.0, panels[0, 0].get_ylim()[1]))
    for axes, table in zip(grid[1::2], tables, strict=True) if lines else ():
        _write_numbers(axes[0], table, lines, ticks, result.horizon)
        for unused in axes[1:]:
            unused.set_axis_off()
    labels = [fill(name, LONGEST_NAME) for name in names]
    across = max(1, int(chart.get_figwidth() / (0.8 + LETTER * max(map(len, labels)))))
    captions = [] if result.exact else ["Bands hold for the whole curve, at 95%"]
    title = ". ".join([*captions, *_heterogeneity(result)]) or None
    legend(chart, curves, labels, loc="outside lower center", ncols=across, title=title, title_fontsize="small")
    return chart


def _curve(axes: "Axes", number: int, row: Row) -> "Line2D":
    points = [CurvePoint(step=0, value=0.0, band=(0.0, 0.0)), *(row.curve or ())]
    lows, highs = zip(*(point.band or (nan, nan) for point in points), strict=True)
    values = [nan if point.value is None else point.value for point in points]
    if row.bounds:
        values, uppers = map(list, zip(*(point.bounds or (0.0, 0.0) for point in points), strict=True))
        band(axes, number, range(len(points)), uppers, values, uppers)
    return band(axes, number, range(len(points)), values, lows, highs)


def _ticks(horizon: int) -> range:
    """At most seven, a round number of steps apart, and ending at the horizon if some round number does that."""
    gaps = [gap for gap in _ROUND_STEPS if horizon / 6 <= gap <= max(1, horizon / 2)]
    return range(0, horizon + 1, next((gap for gap in gaps if not horizon % gap), gaps[0]))


def _numbers_at_risk(result: Estimate, arms: Sequence[Row]) -> list[_Counts]:
    counts = [headcounts(result, arm.curve or ()) for arm in arms]
    if not counts[0]:
        return []
    following = [
        (f"Following {(arm.policy or '')[:LONGEST_NAME]}", colour(number), own["following"])
        for number, (arm, own) in enumerate(zip(arms, counts, strict=True))
        if "following" in own
    ]
    return [("At risk", "black", counts[0]["at risk"]), *following]


def _write_numbers(axes: "Axes", table: Sequence[_Counts], lines: int, ticks: range, horizon: int) -> None:
    """Under each time stand those of the step that ends then, and under 0 those of the first."""
    axes.set(xlim=(0, horizon), ylim=(lines - 0.5, -0.5))
    axes.set_axis_off()
    for height, (label, ink, counts) in enumerate(table):
        style: dict[str, Any] = {"va": "center", "color": ink, "fontsize": "small"}
        gap = 8 + 2.7 * len(_short(table[0][2][0]))
        axes.annotate(label, (0, height), (-gap, 0), textcoords="offset points", ha="right", **style)
        for tick in ticks:
            axes.text(tick, height, _short(counts[max(tick, 1) - 1]), ha="center", **style)


def _short(count: int) -> str:
    return f"{count:,}" if count < 100_000 else f"{count / 1e3:.0f}k" if count < 10_000_000 else f"{count / 1e6:.3g}M"


def _heterogeneity(result: Estimate) -> list[str]:
    return [] if result.heterogeneity is None else [f"Heterogeneity {p_value(result.heterogeneity)}"]


def _forest(result: Estimate) -> "Chart":
    """With a baseline it shows the differences. Subgroups that have several lines get a heading."""
    require_at_most(MAX_LINES, len(result.rows), "lines")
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
    margins = LETTER * (min(120, max(map(len, labels))) + max(map(len, numbers)))
    chart = new_figure(3.8 + margins, 1.0 + LINE * len(lines))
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
    axes.set_xlabel("\n".join([fill(_measure(result), LONGEST_NAME), *_heterogeneity(result)]))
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
    when = f" by {result.time_unit or 'step'} {result.horizon * (result.step_length or 1):,.6g}" * (result.horizon > 1)
    if result.baseline:
        return f"{'Risk difference' if result.is_risk else 'Gain'}{when}{subject and ','} {subject}vs {result.baseline}"
    return f"{quantity(result).capitalize()}{when}" + (f", under {subject.strip()}" if subject else "")


def _heading(row: Row) -> str:
    return f"{group_text(row.group)} (n = {row.episodes:,.0f})" if row.group and row.episodes else ""


def _by_group(rows: Sequence[Row]) -> list[list[Row]]:
    return [list(own) for _, own in groupby(rows, lambda row: row.group)]


def require_at_most(limit: int, count: int, things: str) -> None:
    if count > limit:
        message = f"this figure would have {count:,} {things}, and the limit is {limit}"
        raise Error(message, help='write a table, with `to "table.csv"`')
