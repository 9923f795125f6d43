"""The cumulative gain of some policies over the first, as in Figure 3 of Andersen and Zhao."""

import warnings
from collections.abc import Mapping
from io import StringIO
from itertools import cycle
from pathlib import Path
from typing import Final

import numpy as np

from ...engine.extras import needs_extra
from ...engine.simulation.values import Course
from .pictures.to_matplotlib import own_style

with needs_extra("pictures"):
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

_COLOURS: Final = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES: Final = ("-", "--", "-.", ":", "-")
_POINTS: Final = 1_000


@own_style({})
def plot_gains(courses: Mapping[str, Course], episodes: int, z: float, path: Path) -> str:
    """Writes the plot, and returns it as SVG.

    Each band is `z` standard errors either side. The courses must be sampled independently.
    """
    (base_name, base), *others = courses.items()
    figure = Figure(figsize=(6.4, 4), dpi=200, layout="constrained")
    axes = figure.subplots()
    steps = np.unique(np.linspace(0, len(base.means) - 1, _POINTS).round().astype(int))
    curves = [axes.axhline(0, color="0.3", linewidth=0.8)]
    for (_, own), colour, dash in zip(others, cycle(_COLOURS), cycle(_DASHES)):
        gain, margin = (own.means - base.means)[steps], z * np.hypot(own.errors, base.errors)[steps]
        axes.fill_between(steps, gain - margin, gain + margin, color=colour, alpha=0.2, linewidth=0)
        curves += axes.plot(steps, gain, color=colour, linestyle=dash, linewidth=1.5)
    for label in axes.legend(curves, list(courses), frameon=False).get_texts():
        label.set(parse_math=False)
    axes.set_ylabel(f"Cumulative reward over {base_name}", parse_math=False, wrap=False)
    axes.set_title(f"Means of {episodes:,} episodes, with 95% bands", loc="left", fontsize="medium", color="0.3")
    axes.set(xlabel="Decisions", xlim=(0, steps[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.spines[["top", "right"]].set_visible(False)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(path)
        figure.savefig(svg := StringIO(), format="svg")
    return svg.getvalue()
