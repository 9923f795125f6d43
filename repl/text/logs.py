"""`load`, `terminal` and `censored`."""

from collections.abc import Iterator
from itertools import groupby
from typing import Final

from ...dsl.results.logs import Loaded
from .base import Paint, counted, lines

_SHOWN: Final = 10


@lines.register
def _loaded(result: Loaded, paint: Paint) -> Iterator[str]:
    episodes, steps = counted(result.episodes, "episode"), counted(result.steps, "step")
    yield f"{episodes} of up to {steps}, from {counted(result.rows, 'row')}"
    read = [f"{role} {column}" for role, column in result.roles.items()]
    for _, steps_of_one in groupby(result.columns.items(), lambda pair: pair[0].rpartition("[")[0] or pair):
        matches = [name if name == column else f"{name} = {column}" for name, column in steps_of_one]
        read += [f"{matches[0]} to {matches[-1]}"] if matches[3:] else matches
    shown = max(_SHOWN + len(result.roles), len(read) - len(result.added))
    more = f" and {len(read) - shown:,} more" if read[shown:] else ""
    yield paint(f"columns: {', '.join(read[:shown])}{more}", "quiet")
