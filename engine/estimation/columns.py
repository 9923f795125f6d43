"""The few steps of a curve that a sweep works out, and how all the others are made of them.

At a stage, the values of all the curve's steps span few directions: no more than there are states or terms, and fewer
if the process forgets its past. So most are affine combinations of a few. A backup is affine in what follows it, so
they stay the same combinations at every earlier stage. This is an interpolative decomposition (Cheng and others 2005).
"""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, ratio


@dataclass(frozen=True, eq=False)
class Columns:
    """Of the estimates from position `first` on. The earlier ones have earned nothing yet, on the way backwards."""

    first: int
    kept: Array
    """The positions of those that are worked out, in order. The last estimate is always one."""
    mixing: Array
    """By kept estimate and estimate. From `first` on, each column adds up to 1."""

    @classmethod
    def alike(cls, first: int, count: int) -> "Columns":
        """The last of `count` estimates stands for all from `first` on."""
        return cls(first, np.array([count - 1]), (np.arange(count) >= first)[None] * 1.0)

    def __len__(self) -> int:
        return len(self.kept)

    def opened(self, first: int) -> "Columns":
        """With a column for each of these earlier estimates too."""
        own = np.eye(self.first - first, self.mixing.shape[1], first)
        return Columns(first, np.append(np.arange(first, self.first), self.kept), np.vstack([own, self.mixing]))

    def thinned(self, amounts: Array, errors: Array) -> tuple["Columns", Array]:
        """The fewest that give each column of `amounts` to within its error, and their places among these."""
        from scipy.linalg import qr, solve_triangular

        if len(self) == 1:
            return self, np.zeros(1, int)
        errors = np.maximum(errors, 1e-14 * np.linalg.norm(amounts, axis=0).max() or 1)[:-1]
        triangle, order = qr((amounts[:, :-1] - amounts[:, -1:]) / errors, mode="r", pivoting=True, check_finite=False)
        rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > 1))
        shares = np.zeros((rank, len(errors)))
        if rank:
            shares[:, order] = solve_triangular(triangle[:rank, :rank], triangle[:rank], check_finite=False)
        chosen = np.sort(order[:rank])
        shares = shares[np.argsort(order[:rank])] * ratio(errors, errors[chosen, None])
        shares = np.column_stack([shares, np.zeros(rank)])
        places = np.append(chosen, len(errors))
        mixing = np.vstack([shares, 1 - shares.sum(axis=0)]) @ self.mixing
        return Columns(self.first, self.kept[places], mixing), places

    def expanded(self, amounts: Array | float) -> Array:
        """From an amount for each kept estimate, to one for each estimate."""
        return np.asarray(amounts @ self.mixing if np.ndim(amounts) else amounts * self.mixing.sum(axis=0))

    def variances(self, own: Array | float) -> Array:
        """From the covariances of the kept estimates. Given only their variances, it reads between neighbours."""
        if np.ndim(own) == 2:
            return np.asarray(np.einsum("ij,ij->j", own @ self.mixing, self.mixing).clip(0))
        if len(self) == 1 or not np.ndim(own):
            return self.expanded(own)
        return np.asarray(np.interp(np.arange(self.mixing.shape[1]), self.kept, np.sqrt(own)) ** 2)
