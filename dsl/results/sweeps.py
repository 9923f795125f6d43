"""`sweep`."""

from typing import Any

from .base import Record, Result


class Point(Record):
    params: dict[str, int | float]
    results: tuple[dict[str, Any], ...]
    """The `to_dict()` of each query's result."""


class Sweep(Result):
    points: tuple[Point, ...]
    has_failed_assertion: bool

    @property
    def is_failed_assertion(self) -> bool:
        return self.has_failed_assertion
