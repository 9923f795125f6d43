"""Finds the best cell in each state. Ties go to the first, which is the first action in sorted order."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any, Final

import numpy as np
from scipy.sparse import block_array, csr_array, identity
from scipy.sparse.linalg import spsolve

from ..arrays import Array
from .decisions import Seen
from .layout import Kind, Layout
from .tabular import Cells, ratio
from .tallies import Kinds

_TIE: Final = 1e-11
"""Values closer than this fraction are equal."""
_STANDARD_ERRORS: Final = 2
_RARE: Final = 100
"""The caution about a cell fades once it is seen more often than this."""
_SWEEPS: Final = 16
_KRYLOV_STEPS: Final = 40
_PATIENCE: Final = 60
"""Rounds of sweeps before policies are evaluated by solving their equations."""


def best_cells(state: Array, starts: Array, worth: Array) -> tuple[Array, Array]:
    """For each state, its best cell and that cell's worth. The cells of state s begin at `starts[s]`."""
    best = np.maximum.reduceat(worth, starts)
    near = np.flatnonzero(worth >= (best - _TIE * np.abs(best).max())[state])
    return near[np.searchsorted(near, starts)], best


def policy_iteration(state: Array, rewards: Array, moves: Any, discount: float) -> tuple[Array, Array]:
    """The best cell and the value of each state, with no end to the decisions. Each row of `moves` sums to 1.

    A policy is evaluated by a few sweeps, and more closely once it recurs.
    It stops when MacQueen's bounds on the values meet.
    """
    starts, ahead = _starts(state), discount / (1 - discount)
    values = np.zeros(len(starts))
    worth, previous, rounds = rewards, None, 0
    while True:
        chosen, best = best_cells(state, starts, worth)
        change = best - values
        values = best + ahead * (change.max() + change.min()) / 2
        is_same = previous is not None and np.array_equal(previous, chosen)
        if ahead * np.ptp(change) <= _TIE / 10 * np.abs(values).max() or (is_same and rounds > _PATIENCE):
            return chosen, values
        if not is_same:
            previous, following, earned = chosen, moves[chosen], rewards[chosen]
            following.data *= discount
        rounds += 1
        if rounds > _PATIENCE:
            values = spsolve((identity(len(starts)) - following).tocsc(), earned)
        elif is_same:
            values = _solved(following, earned, values)
        else:
            for _ in range(_SWEEPS if rounds > 1 else 2):
                values, before = earned + following @ values, values
                if ahead * np.ptp(values - before) <= _TIE / 100 * np.abs(values).max():
                    break
        worth = rewards + moves @ (discount * values)


def _solved(following: Any, earned: Array, guess: Array) -> Array:
    """Nearer to the values of one policy, by BiCGSTAB: where states mix slowly, it is far quicker than sweeps.

    SciPy's takes its products from BLAS, whose threads make it many times slower on a busy machine.
    """
    dot = partial(np.einsum, "i,i")
    values, enough = guess, _TIE / 1000 * np.abs(guess).max()
    first = residual = direction = earned + following @ guess - guess
    with np.errstate(all="ignore"):
        for _ in range(_KRYLOV_STEPS):
            if not np.abs(residual).max() > enough:
                break
            along = direction - following @ direction
            step = dot(first, residual) / (reach := dot(first, along))
            half = residual - step * along
            turned = half - following @ half
            damping = dot(turned, half) / dot(turned, turned)
            values, residual = values + step * direction + damping * half, half - damping * turned
            direction = residual + dot(first, residual) / (reach * damping) * (direction - damping * along)
        is_better = np.abs(earned + following @ values - values).max() < np.abs(first).max()
    return np.asarray(values if is_better else guess + first)


def plan(
    layout: Layout, tables: Mapping[Kind, Cells], discount: float, squares: Mapping[Kinds, float] | None = None
) -> Iterator[tuple[range, Array]]:
    """The chosen cells for runs of decisions, from the last to the first.

    Tables of counts come with `squares`, the sum of the squared rewards. The choice then allows for their noise.
    """
    values, last = np.zeros(0), layout.horizon

    def caution(kind: Kind, following: Kind | None, values: Array) -> Array | float:
        return _caution(tables[kind], following, discount * values, squares[kind, following]) if squares else 0.0

    if is_endless(layout, tables, discount):
        kind = layout.kind(last)
        cells = tables[kind]
        rewards, moves = _rewards(cells), _completed(cells, kind)
        chosen, values = _until_the_end(cells.state, rewards, moves, discount)
        if np.any(margins := caution(kind, kind, values)):
            chosen, values = _until_the_end(cells.state, rewards - margins, moves, discount)
            chosen = _first_equal(cells.state, rewards + discount * (moves @ values), chosen)
        last = min(span.steps.start for span in layout.spans() if span.kind == kind) - 1
        yield range(last + 1, layout.horizon + 1), chosen
    for span in reversed(list(layout.spans())):
        cells = tables[span.kind]
        steps = range(span.steps.start, min(span.steps.stop, last + 1))
        if not cells.size:
            values = np.zeros(0)
        if not (cells.size and steps):
            continue
        starts, rewards = _starts(cells.state), _rewards(cells)
        moves = _completed(cells, span.following) if span.following else None
        for k in reversed(steps):
            worth = rewards if moves is None else rewards + discount * (moves @ values)
            chosen, values = best_cells(cells.state, starts, worth - caution(span.kind, span.following, values))
            yield range(k, k + 1), _first_equal(cells.state, worth, chosen) if squares else chosen


def _caution(cells: Cells, following: Kind | None, ahead: Array, squares: float) -> Array:
    """How much less each cell is trusted than the commonest of its state: the best of many rare cells is mostly luck.

    It is a multiple of the standard error, from the spread of reward and value within cells.
    """
    links = cells.links[following]
    (_, weights, earnings), paid = links.tally, links.seen >= Seen.REWARD
    future = np.append(ahead, ahead.mean() if len(ahead) else 0)[links.target] * (paid & (links.seen != Seen.END))
    sums = np.bincount(links.cell + 1, earnings + weights * future, len(cells.state) + 1)[1:]
    total = squares + float((future * (2 * earnings + weights * future)).sum())
    within, freedom = total - (sums * ratio(sums, links.paid)).sum(), np.maximum(links.paid - 1, 0).sum()
    spread = (within / freedom) ** 0.5 if freedom and within > 1e-12 * total else 0.0
    errors = spread / np.sqrt(np.maximum(cells.paid, 0.5) * (1 + cells.paid / _RARE))
    return np.asarray(_STANDARD_ERRORS * (errors - np.minimum.reduceat(errors, _starts(cells.state))[cells.state]))


def _first_equal(state: Array, worth: Array, chosen: Array) -> Array:
    equal = np.flatnonzero(np.abs(worth - worth[chosen][state]) <= _TIE * np.abs(worth).max())
    return equal[np.searchsorted(equal, _starts(state))]


def is_endless(layout: Layout, tables: Mapping[Kind, Cells], discount: float) -> bool:
    """Whether policy iteration applies: rewards are discounted, and one kind of decision recurs until the end."""
    kind = layout.kind(layout.horizon)
    never_left = tables[kind].moves.keys() == {kind}
    return discount < 1 and never_left and tables[kind].size > 0


def _starts(state: Array) -> Array:
    return np.flatnonzero(np.diff(state, prepend=-1))


def _until_the_end(state: Array, rewards: Array, moves: Any, discount: float) -> tuple[Array, Array]:
    """Policy iteration, where what a row lacks of 1 leads to a state that pays nothing and is never left."""
    ends = 1 - moves @ np.ones(moves.shape[1])
    if ends.max() < _TIE:
        return policy_iteration(state, rewards, moves, discount)
    moves = block_array([[moves, csr_array(ends[:, None])], [None, csr_array([[1.0]])]], format="csr")
    chosen, values = policy_iteration(np.append(state, state[-1] + 1), np.append(rewards, 0), moves, discount)
    return chosen[:-1], values[:-1]


def _rewards(cells: Cells) -> Array:
    """A cell whose reward was always censored is worse than any other."""
    return np.where(cells.paid > 0, cells.rewards, cells.rewards.min() - 1e-3 * np.abs(cells.rewards).max() - 1e-9)


def _completed(cells: Cells, following: Kind) -> Any:
    """Moves among known states. A cell never seen to go on does so as the commonest of its state, or else of all."""
    moves = cells.moves[following]
    known = 1 - moves @ np.append(np.zeros(moves.shape[1] - 1), 1)
    moves, goes_on = moves[:, :-1], known > _TIE
    if (known == 1).all() or not goes_on.any():
        return moves
    moves.data = moves.data / np.repeat(np.where(goes_on, known, 1), np.diff(moves.indptr))
    weights = cells.weights * goes_on
    donors = best_cells(cells.state, _starts(cells.state), weights)[0][cells.state]
    donors = np.where(goes_on[donors], donors, weights.argmax())
    return moves[np.where(goes_on, np.arange(len(goes_on)), donors)]
