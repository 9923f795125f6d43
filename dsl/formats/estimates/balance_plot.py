"""Balance as a Love plot: a line for each member, with a mark for each step before and after weighting."""

from pathlib import Path
from textwrap import fill, shorten
from typing import Final

from ....engine.errors import Error
from ...results.studies import BALANCED, Balance
from ..charts import GREY, chart_style, colour, new_figure, saved
from .balance import panels
from .figures import LETTER, LINE, LONGEST_NAME, MAX_LINES, MAX_PANELS, mark_as_biased, require_at_most

_ACROSS: Final = 3


def plot_balance(result: Balance, path: Path | None = None) -> str:
    """Writes the figure, if there is a path, and returns it as SVG."""
    if not (found := panels(result)):
        raise Error("the state is empty at every decision, so there is no balance to draw", help="leave out `to`")
    sizes: dict[str, float] = {}
    for row in result.rows:
        sizes[row.member] = max(sizes.get(row.member, 0), abs(row.before or 0))
    members = sorted(sizes, key=lambda member: -sizes[member])
    across = min(len(found), _ACROSS)
    down = -(-len(found) // across)
    require_at_most(MAX_PANELS, len(found), "panels")
    require_at_most(MAX_LINES, down * len(members), "lines")
    labels = [member if len(member) <= 2 * LONGEST_NAME else shorten(member, 2 * LONGEST_NAME) for member in members]
    has_steps = len({row.step for row in result.rows}) > 1
    with chart_style():
        width = max(4.6, 0.6 + 2.9 * across + LETTER * max(map(len, labels)))
        chart = new_figure(width, 1.1 + down * (0.6 + LINE * len(members)))
        grid = chart.subplots(
            down, across, sharex=True, sharey=True, squeeze=False, gridspec_kw={"wspace": 0.08}
        ).ravel()
        for axes, panel in zip(grid, found, strict=False):
            axes.axvspan(-BALANCED, BALANCED, color="0.92", linewidth=0)
            axes.axvline(0, color=GREY, linewidth=0.8)
            rows = [(members.index(member), row) for member, own in panel.members.items() for row in own]
            before = [(row.before, height) for height, row in rows if row.before is not None]
            after = [(row.after, height) for height, row in rows if row.after is not None]
            for points, label, edge, face in ((before, "Before", 1, "none"), (after, "After", 0, colour(0))):
                places = [point[0] for point in points], [point[1] for point in points]
                axes.plot(*places, "o", color=colour(edge), markerfacecolor=face, markersize=5, label=label)
            axes.set_title(fill(panel.title, 32))
            axes.set_yticks(range(len(members)), labels)
            axes.tick_params(axis="y", length=0)
            axes.tick_params(axis="x", labelbottom=True)
            axes.spines["left"].set_visible(False)
            axes.set_ylim(len(members) - 0.5, -0.5)
        reach = 1.15 * max(2 * BALANCED, result.largest_before or 0, result.largest_after or 0)
        grid[0].set_xlim(-reach, reach)
        for axes in grid[len(found) :]:
            axes.remove()
        for axes in grid[len(found) - across : len(found)]:
            axes.set_xlabel("Standardised difference")
        title = f"{'A mark for each step. ' * has_steps}The grey strip is \N{PLUS-MINUS SIGN}{BALANCED}"
        handles, names = grid[0].get_legend_handles_labels()
        names = [f"{name} weighting" for name in names]
        chart.legend(handles, names, loc="outside lower center", ncols=2, title=title, title_fontsize="small")
        if result.biased:
            mark_as_biased(chart)
        return saved(chart, path)
