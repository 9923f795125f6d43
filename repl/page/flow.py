"""How the rows of a table became the episodes of a study."""

from collections.abc import Iterator
from typing import NamedTuple

from ...dsl.queries.logs import LEFT_OUT
from ...dsl.results import Result
from ...dsl.results.logs import Loaded
from ..text.base import counted


class Exclusion(NamedTuple):
    rows: str
    reason: str


def is_loaded(origin: Result) -> bool:
    return isinstance(origin, Loaded)


def exclusions(loaded: Loaded) -> Iterator[Exclusion]:
    for reason in dict.fromkeys([*loaded.left_out, *loaded.episodes_left_out]):
        rows, episodes = loaded.left_out.get(reason, 0), loaded.episodes_left_out.get(reason, 0)
        whole = f" ({counted(episodes, 'whole episode')})" if episodes else ""
        yield Exclusion(counted(rows, "row"), LEFT_OUT[reason] + whole)


def rows_read(loaded: Loaded) -> str:
    return counted(loaded.rows, "row")


def study_size(loaded: Loaded) -> tuple[str, str]:
    rows = counted(loaded.rows - sum(loaded.left_out.values()), "row")
    return counted(loaded.episodes, "episode"), f"from {rows}, each of up to {counted(loaded.steps, 'step')}"


def step_length(origin: Result) -> str | None:
    """In the logs' own time, if that says more than counting the steps."""
    if not (isinstance(origin, Loaded) and origin.step_length and origin.step_unit):
        return None
    if origin.step_unit in origin.roles.values():
        return f"{counted(origin.step_length, 'unit')} of `{origin.step_unit}`"
    return counted(origin.step_length, origin.step_unit)


def notes(origin: Result) -> list[str]:
    """Without the one that the diagram stands for."""
    return [note for note in origin.notes if not note.startswith("rows left out:")]
