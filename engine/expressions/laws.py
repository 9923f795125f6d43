"""The exact law of a formula's value on each row."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from ..arrays import Array, grouped
from ..model.expressions import Expression, Function, Operation, operations
from .compiling import CompiledExpression, Frame, fold_steps, is_fold, selection_parts, strict
from .draws import DRAWS, Law, NotFinite, listed

_MOST_REPEATED: Final = 20_000_000
"""Outcomes of a draw that is the same on every row. An estimate takes some hundreds of bytes for each."""


def law(formula: CompiledExpression, frame: Frame) -> Law:
    """Outcomes that cannot happen are left out, and cause no error. Raises `NotFinite` if they cannot be listed."""
    if _is_endless(formula.expression):
        raise NotFinite(f"{formula.label} has no largest value")
    with strict():
        if frame.size < 2 or any(np.ndim(column) for column in frame.columns):
            return _law(formula, formula.expression, frame)
        # Nothing tells the rows apart.
        _, values, chances = _law(formula, formula.expression, frame._replace(size=1))
    if frame.size * len(values) > _MOST_REPEATED:
        raise NotFinite(f"{len(values):,} outcomes in each of {frame.size:,} states are more than {_MOST_REPEATED:,}")
    return Law(np.arange(frame.size).repeat(len(values)), np.tile(values, frame.size), np.tile(chances, frame.size))


def joined(rows: Array, outcomes: Law, size: int) -> tuple[Array, Array]:
    """Pairs each of these rows with each of its outcomes, as two arrays of positions. The law covers `size` rows."""
    counts = np.bincount(outcomes.rows, minlength=size)
    owners, ranks = listed(counts[rows])
    return owners, (np.cumsum(counts) - counts)[rows][owners] + ranks


def _law(formula: CompiledExpression, expression: Expression, frame: Frame) -> Law:
    if isinstance(expression, Function):
        return formula.called(expression, frame)
    if not any(part.operator in DRAWS or part.operator == "mix" for part in operations(expression)):
        return Law(np.arange(frame.size), frame.full(formula.compiled(expression)(frame)), np.ones(frame.size))
    assert isinstance(expression, Operation)
    if is_fold(expression):
        result = _law(formula, expression.operands[0], frame)
        for function, operand in fold_steps(expression):
            rows, operands, chances = _joint([result, _law(formula, operand, frame)], frame.size)
            result = _merged(rows, formula.apply(expression, function, frame.take(rows), *operands), chances)
        return result
    selects = expression.operator in ("if", "mix")
    arguments, branches = selection_parts(expression) if selects else (expression.operands, ())
    rows, operands, chances = _joint([_law(formula, argument, frame) for argument in arguments], frame.size)
    cases = frame.take(rows)
    if selects:
        pieces = []
        for branch, share in zip(branches, formula.shares(expression, cases, operands), strict=True):
            reach = np.bincount(rows, chances * share, frame.size)
            if len(taking := np.flatnonzero(reach)):
                piece = _law(formula, branch, frame.take(taking))
                pieces.append((taking[piece.rows], piece.values, piece.chances * reach[taking][piece.rows]))
        return _merged(*map(np.concatenate, zip(*pieces, strict=True)))
    if expression.operator not in DRAWS:
        return _merged(rows, formula.apply(expression, formula.function(expression), cases, *operands), chances)
    formula.require_valid(expression, cases, operands)
    if not (exact := DRAWS[expression.operator].law):
        raise NotFinite(f"{formula.label} draws from `{expression.operator}`")
    piece = exact(*operands)
    return _merged(rows[piece.rows], piece.values.astype(float), piece.chances * chances[piece.rows])


def _joint(laws: Sequence[Law], size: int) -> tuple[Array, list[Array], Array]:
    rows = laws[0].rows
    values = [laws[0].values]
    chances = laws[0].chances
    for other in laws[1:]:
        left, right = joined(rows, other, size)
        rows, chances = rows[left], chances[left] * other.chances[right]
        values = [*(column[left] for column in values), other.values[right]]
    return rows, values, chances


def _merged(rows: Array, values: Array, chances: Array) -> Law:
    ids, examples = grouped([rows, values], len(rows))
    chances = np.bincount(ids, chances)
    examples = examples[chances > 0]
    return Law(rows[examples], values[examples], chances[chances > 0])


def _is_endless(expression: Expression) -> bool:
    """Whether a Poisson draw reaches the result with nothing to cap it."""
    if not isinstance(expression, Operation):
        return False
    match expression.operator:
        case "poisson":
            return True
        case "min":
            return all(map(_is_endless, expression.operands))
        case "max":
            rising = (part for part in expression.operands if not _is_falling(part))
            return all(map(_is_endless, expression.operands)) or any(map(_is_endless, rising))
        case "if" | "clip" | ":":
            return any(map(_is_endless, expression.operands[1:]))
        case "<" | "<=" | ">" | ">=" | "==" | "!=" | "and" | "or" | "not" | "bernoulli":
            return False
    return any(map(_is_endless, expression.operands))


def _is_falling(expression: Expression) -> bool:
    """Whether its endless draws are only ever subtracted, as in `stock - poisson(3)`."""
    match expression:
        case Operation("-", (Operation("poisson"),)):
            return True
        case Operation("+", operands):
            return all(map(_is_falling, operands))
    return not _is_endless(expression)
