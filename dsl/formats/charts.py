"""What all charts of values share: the style, a curve with its band, and saving."""

import warnings
from collections.abc import Sequence
from functools import partial
from io import StringIO
from pathlib import Path
from typing import Any, Final

from ...engine.extras import needs_extra
from .pictures.to_matplotlib import own_style, write_figure

with needs_extra("pictures"):
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D
    from matplotlib.ticker import MaxNLocator

GREY: Final = "0.3"
# Okabe and Ito's colours. With the dashes they stay apart in black and white.
_COLOURS: Final = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES: Final = ("-", "--", "-.", ":", "-")
# With no date in it, a file changes only when its chart does.
_METADATA: Final[dict[str, Any]] = {".pdf": {"CreationDate": None}, ".svg": {"Date": None}}

chart_style: Final = partial(
    own_style,
    {
        "text.parse_math": False,
        "svg.hashsalt": "statewise",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlelocation": "left",
        "axes.titlesize": "medium",
        "legend.frameon": False,
    },
)


def new_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), dpi=200, layout="constrained")


def colour(number: int) -> str:
    return _COLOURS[number % len(_COLOURS)]


def band(axes: Axes, number: int, steps: Any, values: Any, lows: Any, highs: Any) -> Line2D:
    """A curve from step 0, in the colour and dashes of its number. NaN leaves a gap."""
    axes.fill_between(steps, lows, highs, color=colour(number), alpha=0.2, linewidth=0)
    (curve,) = axes.plot(steps, values, color=colour(number), linestyle=_DASHES[number % len(_DASHES)], linewidth=1.5)
    axes.set_xlim(0, steps[-1])
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    return curve


def legend(owner: Axes | Figure, handles: Sequence[Any], names: Sequence[str], **placing: Any) -> None:
    """The names go in afterwards, since matplotlib may hide one that begins with `_`."""
    texts = owner.legend(handles, ["-"] * len(names), **placing).get_texts()
    for text, name in zip(texts, names, strict=True):
        text.set_text(name)


def saved(figure: Figure, path: Path | None) -> str:
    """Writes the file, if there is one, and returns the chart as SVG."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if path:
            write_figure(figure, path, metadata=_METADATA.get(path.suffix.lower()))
        figure.savefig(svg := StringIO(), format="svg", metadata=_METADATA[".svg"])
    return svg.getvalue()
