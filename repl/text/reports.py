"""What `report` wrote."""

from collections.abc import Iterator

from ...dsl.results.reports import Reported
from .base import Paint, counted, lines


@lines.register
def _reported(result: Reported, paint: Paint) -> Iterator[str]:
    yield f"wrote {result.path}, with {counted(result.results, 'result')}"
