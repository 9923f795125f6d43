"""The bounds of a difference against the strength of confounding, with the state's own members as a scale."""

from pathlib import Path
from typing import Any, Final

from ...results.learning import Sensitivity, SensitivityRow
from ..charts import GREY, chart_style, colour, legend, new_figure, saved

_MOST_MEMBERS: Final = 4


def plot_sensitivity(result: Sensitivity, path: Path | None = None) -> str:
    """Writes the figure, if there is a path, and returns it as SVG."""
    with chart_style():
        chart = new_figure(6, 0.8 + 3 * len(result.rows))
        for axes, row in zip(chart.subplots(len(result.rows), squeeze=False)[:, 0], result.rows, strict=True):
            handles, names = _panel(axes, row, is_alone=len(result.rows) == 1)
            axes.set_ylabel(f"Gain of {result.policy} vs {result.baseline}")
        legend(chart, handles, names, loc="outside lower center", ncols=len(names))
        if result.biased:
            chart.suptitle("Biased: nothing guarantees these values", color=colour(1), fontsize="medium")
        return saved(chart, path)


def _panel(axes: Any, row: SensitivityRow, is_alone: bool) -> tuple[list[object], list[str]]:
    """Gives the entries of its legend."""
    points = row.by_strength
    strengths = [point.confounding for point in points]
    shown = {"Bounds": ([point.bounds for point in points if point.bounds], 0.55)}
    if intervals := [point.interval for point in points if point.interval]:
        shown["95% interval"] = intervals, 0.2
    handles: list[object] = []
    for pairs, alpha in shown.values():
        lows, highs = zip(*pairs, strict=True)
        handles.append(axes.fill_between(strengths, lows, highs, color=colour(0), alpha=alpha, linewidth=0))
    names = list(shown)
    axes.axhline(0, color=GREY, linewidth=0.8)
    if row.tipping:
        handles += axes.plot(row.tipping, 0, "o", color=colour(1), clip_on=False, zorder=3)
        names.append(f"Tipping point, {row.tipping:.3g}" if is_alone else "Tipping point")
    for name, strength in list(row.strengths.items())[:_MOST_MEMBERS]:
        axes.axvline(strength, color=GREY, linewidth=0.8, linestyle=":")
        label = axes.annotate(f"like {name}", (strength, 1), (3, -2), axes.get_xaxis_transform(), "offset points")
        label.set(rotation=90, va="top", color=GREY, fontsize="small")
    axes.set(xscale="log", xlim=(1, strengths[-1]), xlabel="Strength of confounding")
    ticks = sorted({float(f"{each:.2g}") for each in strengths[:-1:2]})
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_title(", ".join(f"{name} = {value}" for name, value in row.group.items()), fontsize="medium")
    return handles, names
