"""`load`, `terminal`, `censored` and `test`."""

from collections.abc import Iterator

from ...dsl.results.logs import Loaded
from .base import Paint, lines


@lines.register
def _loaded(result: Loaded, paint: Paint) -> Iterator[str]:
    episodes, steps = _counted(result.episodes, "episode"), _counted(result.steps, "step")
    yield f"{episodes} of up to {steps}, from {_counted(result.rows, 'row')}"
    read = [f"{role} {column}" for role, column in result.roles.items()]
    read += [name if name == column else f"{name} = {column}" for name, column in result.columns.items()]
    yield paint(f"columns: {', '.join(read)}", "quiet")


def _counted(count: float, noun: str) -> str:
    return f"{count:,.12g} {noun}{'s' * (count != 1)}"
