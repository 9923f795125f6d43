"""Calls a policy that is a Python function, on whole columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..extras import needs_extra
from ..model.expressions import Function, terms_in
from .common_numbers import Random
from .draws import Law
from .vocabulary import Vocabulary


def function_law(function: Function, columns: Sequence[Array], vocabulary: Vocabulary, label: str) -> Law:
    """The law of its action in each row. The last column is the step, and it is called once for each step."""
    *reads, steps = columns
    parts = []
    for step in np.unique(steps).tolist():
        rows = np.flatnonzero(steps == step)
        answer = _answer(function, [column[rows] for column in reads], len(rows), int(step), vocabulary, label)
        parts.append(answer._replace(rows=rows[answer.rows]))
    rows, values, chances = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(rows, kind="stable")
    return Law(rows[order], values[order], chances[order])


def drawn_from(law: Law, size: int, random: Random | None) -> Array:
    """One value for each row."""
    if len(law.rows) == size:
        return law.values
    assert random
    lasts = np.cumsum(np.bincount(law.rows, minlength=size)) - 1
    picks = np.searchsorted(np.cumsum(law.chances), np.arange(size) + random.random(size), "right")
    return np.asarray(law.values[np.clip(picks, np.append(0, lasts[:-1] + 1), lasts)])


def _answer(function: Function, reads: Sequence[Array], size: int, t: int, vocabulary: Vocabulary, label: str) -> Law:
    with needs_extra("logs"):
        import pandas as pd

    names = (term.name for term in terms_in(function))
    cells = (vocabulary.decoded(name, codes) for name, codes in zip(names, reads, strict=True))
    frame = pd.DataFrame(dict(zip(function.titles, cells, strict=True)), index=range(size))
    try:
        with np.errstate(all="ignore"):
            answer = function.call(frame, t)
    except Exception as error:
        raise Error(f"{label} failed at decision {t}: {type(error).__name__}: {error}") from error
    if np.shape(answer)[:1] not in ((), (size,)):
        raise Error(f"{label} gave {len(answer):,} rows for {size:,}", help="return one for each row of the frame")
    if isinstance(answer, pd.Series | pd.DataFrame) and answer.index.sort_values().equals(pd.RangeIndex(size)):
        answer = answer.sort_index()  # As pandas itself would align it with the frame.
    if not hasattr(answer, "columns"):
        if np.shape(answer)[1:] not in ((), (1,)):
            fix = "to give chances, return a dataframe with a column named for each action"
            raise Error(f"{label} gave an array of shape {np.shape(answer)}", help=fix)
        actions = np.broadcast_to(np.ravel(answer), size)
        return Law(np.arange(size), _coded(function, actions, vocabulary, label), np.ones(size))
    chances = np.asarray(answer.to_numpy())
    is_law = chances.dtype.kind in "biuf" and (chances >= 0).all() and np.allclose(chances.sum(axis=1), 1, atol=1e-4)
    if not is_law:
        raise Error(f"{label} gave chances at decision {t} that are negative or do not add up to 1 in each row")
    rows, options = np.nonzero(chances)
    actions = _coded(function, np.array(list(answer.columns), object), vocabulary, label)
    return Law(rows, actions[options], chances[rows, options] / chances.sum(axis=1, dtype=float)[rows])


def _coded(function: Function, actions: Any, vocabulary: Vocabulary, label: str) -> Array:
    if words := vocabulary.categories.get(function.action):
        distinct, positions = np.unique(actions.astype(str), return_inverse=True)
        for word in set(distinct.tolist()).difference(words):
            raise Error(f"{label} gave {word!r}", help=f"the action is {' or '.join(map(repr, words[:20]))}")
        return np.asarray(np.array([vocabulary.code(word) for word in distinct.tolist()])[positions])
    try:
        return np.asarray_chkfinite(actions, float)
    except (TypeError, ValueError) as error:
        raise Error(f"{label} gave an action that is not a finite number: {error}") from None
