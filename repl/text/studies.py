"""Balance as text."""

from collections.abc import Iterator

from ...dsl.formats.estimates.balance import panels, worst
from ...dsl.results import studies as results
from .base import Paint, columns, counted, lines


@lines.register
def _balance(result: results.Balance, paint: Paint) -> Iterator[str]:
    yield from (
        _table(result, paint) if result.rows else ["the state is empty at every decision: nothing is adjusted for"]
    )
    source = f"from {counted(round(result.episodes), 'episode')} by {result.method}"
    yield paint(f"{source}, using {'; '.join(result.state)}", "quiet")
    if result.biased:
        yield f"{paint('biased', 'bad')}: the graph does not allow this state, however well its members are balanced"
    if result.path:
        yield paint(f"wrote {result.path}", "quiet")


def _table(result: results.Balance, paint: Paint) -> Iterator[str]:
    is_balanced = all(row.after is not None and abs(row.after) <= results.BALANCED for row in result.rows)
    after = paint(_number(result.largest_after), "good" if is_balanced else "bad")
    yield f"largest standardised difference {_number(result.largest_before)} before weighting, and {after} after"
    found, is_cut = panels(result), len(result.rows) > result.limit
    table = [
        [panel.title, member, str(row.step), _number(row.before), _number(row.after)]
        for panel in found
        for member, rows in panel.members.items()
        for row in ([worst(rows)] if is_cut else rows)
    ]
    first = 0 if found[1:] else 1
    header = ["policy", "member", "step", "before", "after"]
    yield from columns(header[first:], [row[first:] for row in table], paint, left=2 - first)
    if len(table) < len(result.rows):
        yield paint(f"each member is shown at its worst step: `limit {len(result.rows)}` shows all", "quiet")
    if any(row.after is None for row in result.rows):
        yield f"{paint('unsupported', 'bad')}: at some steps no logged row stands for the policy"


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:z.3f}"
