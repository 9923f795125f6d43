"""A sweep as a table: a row for each combination, with the main figures of its last query."""

from collections.abc import Iterator
from typing import Any, Final

from ...dsl.results.sweeps import Sweep
from .base import Paint, columns, lines
from .simulation import figure

_MAIN_KEYS: Final = ("holds", "identified", "value", "interval", "unsupported", "p", "rejected", "forgotten")


@lines.register
def _sweep(result: Sweep, paint: Paint) -> Iterator[str]:
    figures = [_main_figures(point.results[-1]) for point in result.points]
    keys = [key for key in figures[0] if any(row.get(key) is not None for row in figures)]
    rows = [
        [*map(str, point.params.values()), *(_cell(row.get(key)) for key in keys)]
        for point, row in zip(result.points, figures, strict=True)
    ]
    yield from columns([*result.points[0].params, *keys], rows, paint)
    if result.has_failed_assertion:
        yield paint("an assertion failed", "bad")
    if not keys or result.points[0].results[1:]:
        yield paint("`--json` has the whole result of every query", "quiet")


def _main_figures(result: dict[str, Any]) -> dict[str, Any]:
    if "policies" in result:
        return {row["policy"]: row["value"] for row in result["policies"]}
    return {key: result[key] for key in _MAIN_KEYS if key in result}


def _cell(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case int() | float():
            return figure(value)
        case list():
            return " to ".join(map(_cell, value))
    return "-" if value is None else str(value)
