"""What all renderers share."""

from collections.abc import Callable, Iterable, Iterator
from functools import singledispatch
from typing import Literal

from ...dsl.results.base import Result, Scope

Tone = Literal["query", "good", "bad", "quiet"]
Paint = Callable[[str, Tone], str]


def plain(text: str, _: Tone) -> str:
    return text


def render(result: Result, paint: Paint = plain) -> str:
    """A result as `cg` prints it. `paint` may add colour."""
    body = [*lines(result, paint), *(paint(f"note: {note}", "quiet") for note in result.notes)]
    return "\n".join([paint(result.query, "query"), *indented(body)])


@singledispatch
def lines(result: Result, paint: Paint) -> Iterator[str]:
    """The body of a result. Each kind of result registers its own."""
    raise NotImplementedError(type(result))


def covered(scope: Scope, complete: bool) -> str:
    if not complete:
        return f"for horizons up to {scope}; longer ones could not be checked"
    return "for every horizon" if scope == "all" else f"at horizon {scope}"


def moment(horizon: int | None, t: int | None) -> str:
    return (f" at horizon {horizon}" if horizon else "") + (f", with t = {t}" if t is not None else "")


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]
