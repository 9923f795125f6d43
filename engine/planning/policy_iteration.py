"""Solves a discounted decision problem with no end. Ties go to the first cell, the first action in sorted order."""

from typing import Any, Final

import numpy as np
from scipy.sparse import identity
from scipy.sparse.linalg import bicgstab, spsolve

from ..arrays import Array

TIE: Final = 1e-11
"""Values closer than this fraction are equal."""
_SWEEPS: Final = 16
_KRYLOV_STEPS: Final = 40
_PATIENCE: Final = 60
"""Rounds of sweeps before policies are evaluated by solving their equations."""


def first_cells(state: Array) -> Array:
    """Where the cells of each state begin."""
    return np.flatnonzero(np.diff(state, prepend=-1))


def best_cells(state: Array, starts: Array, worth: Array) -> tuple[Array, Array]:
    """For each state, its best cell and that cell's worth. The cells of state s begin at `starts[s]`."""
    best = np.maximum.reduceat(worth, starts)
    near = np.flatnonzero(worth >= (best - TIE * np.abs(best).max())[state])
    return near[np.searchsorted(near, starts)], best


def policy_iteration(state: Array, rewards: Array, moves: Any, discount: float) -> tuple[Array, Array]:
    """The best cell and the value of each state, with no end to the decisions. Each row of `moves` sums to 1.

    A policy is evaluated by a few sweeps of V = r + discount P V, and more closely once it recurs. It stops when
    MacQueen's bounds on the values meet. See Puterman (1994), sections 6.5 and 6.6.
    """
    starts = first_cells(state)
    ahead = discount / (1 - discount)
    values = np.zeros(len(starts))
    worth = rewards
    previous = None
    rounds = 0
    while True:
        chosen, best = best_cells(state, starts, worth)
        change = best - values
        values = best + ahead * (change.max() + change.min()) / 2
        is_same = previous is not None and np.array_equal(previous, chosen)
        if ahead * np.ptp(change) <= TIE / 10 * np.abs(values).max() or (is_same and rounds > _PATIENCE):
            return chosen, values
        if not is_same:
            previous = chosen
            following = moves[chosen]
            earned = rewards[chosen]
            following.data *= discount
        rounds += 1
        if rounds > _PATIENCE:
            values = spsolve((identity(len(starts)) - following).tocsc(), earned)
        elif is_same:
            values = _solved(following, earned, values)
        else:
            for _ in range(_SWEEPS if rounds > 1 else 2):
                values, before = earned + following @ values, values
                if ahead * np.ptp(values - before) <= TIE / 100 * np.abs(values).max():
                    break
        worth = rewards + moves @ (discount * values)


def _solved(following: Any, earned: Array, guess: Array) -> Array:
    """Nearer to the values of one policy. Where states mix slowly, BiCGSTAB is far quicker than sweeps."""
    equations = identity(len(earned), format="csr") - following
    swept = earned + following @ guess
    with np.errstate(all="ignore"):
        values = bicgstab(equations, earned, guess, rtol=TIE / 1000, maxiter=_KRYLOV_STEPS)[0]
        is_better = np.abs(earned + following @ values - values).max() < np.abs(swept - guess).max()
    return np.asarray(values if is_better else swept)
