"""The cumulative gain of some policies over the first, as in Figure 3 of Andersen and Zhao."""

from collections.abc import Mapping
from pathlib import Path

from ...engine.simulation.paired import GainCurve
from .charts import GREY, band, chart_style, legend, new_figure, saved


def plot_gains(gains: Mapping[str, GainCurve], episodes: int, z: float, path: Path) -> str:
    """Writes the plot, and returns it as SVG. Each band is `z` standard errors either side."""
    base_name = next(iter(gains))
    with chart_style():
        figure = new_figure(6.4, 4)
        axes = figure.subplots()
        curves = [axes.axhline(0, color=GREY, linewidth=0.8)]
        for number, (steps, means, errors) in enumerate(list(gains.values())[1:]):
            curves.append(band(axes, number, steps, means, means - z * errors, means + z * errors))
        legend(axes, curves, list(gains))
        axes.set(xlabel="Decisions", ylabel=f"Cumulative reward over {base_name}")
        axes.set_title(f"Means of {episodes:,} episodes, with 95% bands", color=GREY)
        return saved(figure, path)
