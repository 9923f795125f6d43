"""Factors with their step numbers taken out, so that those which repeat from step to step fold into one Π or Σ."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from operator import sub
from typing import Final, NamedTuple, Protocol

import sympy

from ...model.expressions import Expression
from ...model.terms import Term
from .. import nodes
from .arithmetic import exact, to_sympy

_FEWEST_REPEATS: Final = 4


class Pattern(Protocol):
    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        """The formula, which takes its steps from `steps` and stands inside `depth` products over steps."""


class Piece(NamedTuple):
    pattern: Pattern
    steps: tuple[int, ...]

    def written(self) -> sympy.Expr:
        return self.pattern.write(map(sympy.Integer, self.steps), 0)


class Name(NamedTuple):
    """If it is indexed, it stands for a run of steps, and takes the last and then the first."""

    name: str
    primes: int
    is_indexed: bool
    has_past: bool

    def write(self, steps: Iterator[sympy.Expr]) -> sympy.Expr:
        if not self.is_indexed:
            return nodes.at(self.name, None, self.primes)
        last, first = next(steps), next(steps)
        return nodes.between(self.name, first, last, self.primes, self.has_past)


Names = tuple[Name, ...]


@dataclass(frozen=True)
class LawPattern:
    node: type[nodes.Conditional]
    outcomes: Names
    given: Names

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return self.node(*([name.write(steps) for name in side] for side in (self.outcomes, self.given)))


@dataclass(frozen=True)
class AnyRewardPattern:
    reads: Names

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return nodes.AnyReward(*nodes.variables([name.write(steps) for name in self.reads], expand=True))


@dataclass(frozen=True)
class RewardPattern:
    """It takes the value of `t`, and then the steps of each term that exists."""

    expression: Expression
    reads: tuple[tuple[Term, Name], ...]

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        time = next(steps)
        variables = {term: name.write(steps) for term, name in self.reads}
        return to_sympy(self.expression, lambda term: variables.get(term, sympy.S.Zero), time)


@dataclass(frozen=True)
class DiscountPattern:
    discount: int | float

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return exact(self.discount) ** (next(steps) - 1)


@dataclass(frozen=True)
class PowerPattern:
    base: Pattern
    power: int

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return self.base.write(steps, depth) ** self.power


@dataclass(frozen=True)
class MarginalPattern:
    body: Pattern
    over: Names

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return nodes.Marginal(self.body.write(steps, depth), [name.write(steps) for name in self.over])


@dataclass(frozen=True)
class _Joined:
    is_sum: bool
    parts: tuple[Pattern, ...]

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        return (sympy.Add if self.is_sum else sympy.Mul)(*(part.write(steps, depth) for part in self.parts))


@dataclass(frozen=True)
class _Repeated:
    """It takes the index's first and last value, and then the body's steps: offsets from the index where `moves`."""

    is_sum: bool
    body: Pattern
    moves: tuple[int, ...]

    def write(self, steps: Iterator[sympy.Expr], depth: int) -> sympy.Expr:
        index = nodes.k if self.is_sum else sympy.Symbol("t" + "'" * depth)
        limits = index, next(steps), next(steps)
        inner = [next(steps) + index * moves for moves in self.moves]
        body = self.body.write(iter(inner), depth if self.is_sum else depth + 1)
        return (sympy.Sum if self.is_sum else sympy.Product)(body, limits) if body != 0 else body


def product(pieces: Iterable[Piece]) -> Piece:
    return _folded(pieces, is_sum=False)


def total(pieces: Iterable[Piece]) -> Piece:
    return _folded(pieces, is_sum=True)


def _folded(pieces: Iterable[Piece], is_sum: bool) -> Piece:
    alike: dict[Pattern, list[tuple[int, ...]]] = defaultdict(list)
    for pattern, steps in pieces:
        alike[pattern].append(steps)
    parts: list[Piece] = []
    repeats: dict[tuple[int, int], list[tuple[Piece, tuple[int, ...]]]] = defaultdict(list)
    for pattern, instances in alike.items():
        for run, moves in _runs(sorted(instances)):
            if not moves:
                parts += (Piece(pattern, steps) for steps in run)
                continue
            first, last = (steps[moves.index(1)] for steps in (run[0], run[-1]))
            offsets = tuple(step - first * slope for step, slope in zip(run[0], moves, strict=True))
            repeats[first, last].append((Piece(pattern, offsets), moves))
    for limits, members in repeats.items():
        body = _joined([piece for piece, _ in members], is_sum)
        moves = tuple(slope for _, slopes in members for slope in slopes)
        parts.append(Piece(_Repeated(is_sum, body.pattern, moves), (*limits, *body.steps)))
    return _joined(parts, is_sum)


def _joined(pieces: Sequence[Piece], is_sum: bool) -> Piece:
    pattern = _Joined(is_sum, tuple(piece.pattern for piece in pieces))
    return Piece(pattern, tuple(step for piece in pieces for step in piece.steps))


def _runs(instances: list[tuple[int, ...]]) -> Iterator[tuple[list[tuple[int, ...]], tuple[int, ...]]]:
    """All the instances, in stretches. With each, which steps go up by one along it; nothing if it does not repeat."""
    done = position = 0
    for moves, gaps in groupby(tuple(map(sub, later, earlier)) for earlier, later in pairwise(instances)):
        start = max(done, position)
        position = position + len(list(gaps))
        if position + 1 - start >= _FEWEST_REPEATS and 1 in moves and set(moves) <= {0, 1}:
            yield instances[done:start], ()
            yield instances[start : position + 1], moves
            done = position + 1
    yield instances[done:], ()
