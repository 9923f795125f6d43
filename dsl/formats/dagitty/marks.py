"""What dagitty says about a vertex, in both of its formats."""

import math
from typing import Final

from ....engine.errors import Error, closest
from ...text.source import Span
from ..sketch import Mark, Sketch

_ROLES: Final[dict[str, Mark | None]] = {
    **dict.fromkeys(("exposure", "source", "e"), "action"),
    **dict.fromkeys(("outcome", "target", "o"), "reward"),
    **dict.fromkeys(("latent", "unobserved", "l", "u"), "latent"),
    **dict.fromkeys(("adjusted", "a"), "adjusted"),
    # These only repeat what the edges say.
    **dict.fromkeys(("exogenous", "endogenous", "observed")),
}
_SELECTED: Final = ("selected", "s")


def is_mark(word: str) -> bool:
    return word.lower() in _ROLES or word.lower() in _SELECTED


def mark(sketch: Sketch, label: str, word: str, place: Span) -> None:
    if word.lower() in _SELECTED:
        raise Error(
            f"`{label}` is marked as selected, and a model cannot say that all its data are conditioned on a variable",
            place,
            "remove the mark, and put the variable after `|` in each query",
        )
    if word.lower() not in _ROLES:
        guess = closest(word, ("exposure", "outcome", "latent", "unobserved", "adjusted"), 0.75)
        fix = f"did you mean `{guess}`?" if guess else "write `latent`, `exposure` or `outcome`, or remove it"
        if word.isdigit() or word in ("t", "T"):
            fix = f'if it is a step, put the whole name in quotes: `"{label}[{word}]"`'
        raise Error(f"`{label}` has the unknown mark `{word}`, which might be a role", place, fix)
    if role := _ROLES[word.lower()]:
        sketch.marks[role][label] = place


def position(text: str, place: Span) -> tuple[float, float]:
    try:
        x, y = map(float, text.removesuffix("!").split(","))
    except ValueError:
        x = y = math.nan
    if not math.isfinite(x + y):
        raise Error(f"`{text}` is not a position", place, "write two numbers, such as `0.5,-1.2`")
    return x, y
