"""`sweep`."""

from dataclasses import replace
from itertools import pairwise
from math import prod
from typing import Final

from ...engine.errors import Error
from ...engine.model.terms import Term
from ..frozen import Frozen
from ..text.reading import current
from .base import Statement, here, rule
from .declarations import Include
from .mechanisms import bare
from .terms import Signed

MAX_POINTS: Final = 10_000


class Axis(Frozen):
    param: Term
    values: tuple[int | float, ...]


class Sweep(Statement):
    """sweep b = 0.1, 0.5 [and c = 1..3]: STATEMENT [then STATEMENT]

    Runs the statements once for each combination of the params' values, each time on a copy of the model.
    The combinations run side by side, on the local cores or on a cluster.

    Example:
        param b = 0.5
        A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(b * A[t])
        reward Y[t]; horizon 10
        policy always: A[t] ~ 1
        sweep b = 0.1, 0.5, 0.9: compare null, always
    """

    axes: tuple[Axis, ...]
    body: tuple[Statement, ...]


@rule
def sweep(*parts: Axis | Statement) -> Sweep:
    axes, body = [part for part in parts if isinstance(part, Axis)], [p for p in parts if isinstance(p, Statement)]
    for position, later in enumerate(axes):
        if any(earlier.param == later.param for earlier in axes[:position]):
            raise Error(f"`{later.param}` is swept twice", later.param.place, "list all its values once")
    if prod(len(each.values) for each in axes) > MAX_POINTS:
        raise _too_many()
    if any(isinstance(statement, Sweep | Include) for statement in body):
        raise Error("a sweep cannot hold `sweep` or `include`", here(), "for two params, write `b = 1, 2 and c = 3, 4`")
    # Each inner statement was built as if it began with the sweep. A nested sweep is about to be refused.
    pairs = list(pairwise(current.get().tokens))
    starts = [next(token for before, token in pairs if before.type == "_COLON")]
    starts += (token for before, token in pairs if before.type == "_THEN")
    inner = (replace(s, span=s.span._replace(start=t.start_pos or 0)) for s, t in zip(body, starts, strict=False))
    return Sweep(here(), tuple(axes), tuple(inner))


@rule
def axis(param: Term, *settings: list[int | float]) -> Axis:
    return Axis(bare(param, "a param"), tuple(value for values in settings for value in values))


@rule
def setting(first: Signed, last: Signed | None = None) -> list[int | float]:
    if last is None:
        return [first.value]
    if not (isinstance(first.value, int) and isinstance(last.value, int) and first.value <= last.value):
        raise Error("a range runs upwards, through whole numbers", first.span, "list the values, as in `0.1, 0.2`")
    if last.value - first.value >= MAX_POINTS:
        raise _too_many()
    return list(range(first.value, last.value + 1))


def _too_many() -> Error:
    return Error(f"a sweep may have at most {MAX_POINTS:,} combinations", here(), "use a coarser grid")
