"""Follows a policy through a whole run of steps that share one linear model, at no cost per row for each step.

With G = Φ'WΦ + Λ, and b and M the sums of a `Link`, coefficients go backwards and weights go forwards:

    β_k = G⁻¹ (b + discount M β_{k+1})        θ_k = G⁻¹ m_k        m_{k+1} = M' θ_k

Then one pass over the rows gives the influence values, Σ_k Φθ_k (r + discount Φ⁺β_{k+1} - Φβ_k). For the estimates
that end within the run, β depends only on how many steps remain, so one recursion serves them all.
A table is the model whose terms mark its cells.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise
from typing import Final, Generic, NamedTuple, TypeVar

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from ...arrays import Array, ratio
from ..columns import Columns
from ..ledger import Ledger
from ..nuisance.protocol import Link
from ..sweep import Course, Values
from ..targets.visits import Visit
from .gaps import Gap

_FIRST_PAIRS: Final = 64
_SPARE_PAIRS: Final = 10

Kind = TypeVar("Kind", bound=Link)


class _Coefficients(NamedTuple):
    """Those of one node, by step, term and column.

    The last columns are the kept estimates that outlast the run. If others end in it, the first ends where it does.
    """

    own: Array
    later: Array
    """Those of the discounted values that follow."""


class RunValues(ABC, Generic[Kind]):
    """`visits` and `links` are those of each step, in order."""

    def __init__(
        self, visits: Sequence[Visit], links: Sequence[Kind], steps: range, course: Course, following: Values
    ) -> None:
        self._visits = visits
        self._steps = steps
        self._links = links
        self._course = course
        self._gaps = [
            None if visit.missing is None else Gap(visit, links[n], links[n - 1]) for n, visit in enumerate(visits)
        ]
        self._following_points = len(following.values)
        last = links[-1]
        nothing = np.zeros(len(following.columns))
        self._after = course.discount * np.vstack([following.values, nothing])[last.node.following[last.rows]]
        """For each row of the last node, the value of what follows the run."""
        self._all = following.columns.opened(int(np.searchsorted(course.ends, self._steps.start)))
        self._lengths = course.ends[self._all.first : following.columns.first] + 1 - self._steps.start
        """How many of its steps each estimate counts that ends in the run."""
        self._coefficients = self._backwards()

        own = self._coefficients[0].own
        first = np.hstack([own[-self._lengths, :, 0].T, own[0, :, -len(nothing) :]])
        self._limits = [following.limits]
        """From each step on, the first first, and from after the run."""
        for k in reversed(self._steps):
            self._limits.append(course.limits(k, self._limits[-1]))
        self._limits.reverse()
        amounts = np.vstack([first, *(each[self._all.kept] for each in self._limits[0])])
        self.columns, places = self._all.thinned(amounts, course.precision * np.linalg.norm(first[1:], axis=0))
        self._first = first[:, places]

    @property
    def values(self) -> Array:
        return self._values(0, self._first)

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        links = self._links
        moments = links[0].moments(arriving)
        weights = [np.empty((len(link.rewards), len(self._steps))) for link in links]
        for step in range(len(self._steps)):
            for link, own in zip(links, weights, strict=True):
                own[:, [step]] = link.solve(moments)
                moments = link.transitions.T @ own[:, [step]]

        totals = [self._onward(position, own.sum(axis=1)) for position, own in enumerate(weights)]
        leaving = self._onward(len(links) - 1, weights[-1][:, -1])
        for visit, occupancy in zip(self._visits, [arriving + totals[-1] - leaving, *totals], strict=False):
            ledger.book_visit(visit, occupancy, len(self._steps))
        for position, gap in enumerate(self._gaps):
            if gap:
                lost = gap.moments[:, 0] @ weights[position - 1]
                self._book_gap(
                    position, gap, lost if position else np.append(arriving @ gap.missing, lost[:-1]), ledger
                )
        for position, own in enumerate(weights):
            discounted = own * self._course.discount ** np.arange(len(self._steps))
            self._book(position, discounted, ledger)
            ledger.open_stage(self._steps.start, self._all)
            self._book_doubts(position, discounted, ledger)
        return leaving[: self._following_points]

    @abstractmethod
    def _weighted_residuals(self, position: int, weights: Array, counts: Array, lengths: Array) -> Array:
        """Σ_k Φθ_k (c_k r + V_{k+1} - Φβ_k), by row and column: for these lengths, and the estimates that outlast."""

    @abstractmethod
    def _book_doubts(self, position: int, weights: Array, ledger: Ledger) -> None:
        """What the influence values do not show, for all the columns. `weights` are the θ, by term and step."""

    def _backwards(self) -> list[_Coefficients]:
        links, count = self._links, len(self._steps)
        moments = np.pad(links[-1].row_moments(self._after), ((0, 0), (min(1, len(self._lengths)), 0)))
        width = moments.shape[1]
        found = [_Coefficients(*(np.empty((count, size, width)) for size in link.transitions.shape)) for link in links]
        after: Array | float = moments
        later = np.zeros((len(links[0].rewards), width))
        for step in reversed(range(count)):
            later = self._course.discount * later
            for position, link in reversed(list(enumerate(links))):
                moments = link.rewards + link.transitions @ later + after
                if gap := self._gaps[self._next(position)]:
                    moments += gap.moments * (gap.filling @ later)
                own = link.solve(moments)
                found[position].own[step], found[position].later[step] = own, later
                later, after = own, 0.0
        return found

    def _next(self, position: int) -> int:
        return (position + 1) % len(self._links)

    def _values(self, position: int, coefficients: Array) -> Array:
        values, gap = self._links[position].values(coefficients), self._gaps[position]
        return np.asarray(values + gap.missing[:, None] * (gap.filling @ coefficients)) if gap else values

    def _book_gap(self, position: int, gap: Gap, lost: Array, ledger: Ledger) -> None:
        """`lost` is the chance of coming to it at each step."""
        discount, kept, lost = self._course.discount, self._all.kept, np.maximum(lost, 0)
        worths = lost * discount ** np.arange(len(lost))
        (filled,) = self._summed(gap.filling @ self._coefficients[position].own, worths[None], self._lengths)[0]
        limits = [
            gap.visit.limits(whole, (discount * low, discount * high)) for whole, (low, high) in pairwise(self._limits)
        ]
        low, high = np.tensordot(worths, limits, 1)[:, kept]
        filled = np.clip(filled, low, high)
        ledger.open_stage(self._steps.start, self._all)
        ledger.book_doubt(filled - low, high - filled, self._all.expanded(lost @ self._counts(self._all)))

    def _onward(self, position: int, weights: Array) -> Array:
        link, size = self._links[position], self._links[self._next(position)].node.points.size
        flow = link.weights * link.at_rows(weights[:, None])[:, 0]
        return np.bincount(link.node.following[link.rows] + 1, flow, size + 1)[1:]

    def _book(self, position: int, weights: Array, ledger: Ledger) -> None:
        link, start, outlasting = self._links[position], self._steps.start, self._after.shape[1]
        node, rows = link.node, link.rows
        columns, lengths = self._enough_columns(position, weights)
        counts = self._counts(columns)
        level = self._weighted_residuals(position, weights, counts, lengths)
        if link is self._links[-1]:
            level[:, -outlasting:] += link.at_rows(weights[:, -1:]) * self._after

        ledger.open_stage(start, columns)
        ledger.book_correction(link.weights @ level)
        scale = (ratio(link.weights, node.tally.weights[node.rows[rows]]) * link.inflation)[:, None]
        slope = link.at_rows(weights @ (counts if node.tally.has_mixed_rewards else counts[:, -1:]))
        slope *= scale * node.pays[rows, None]
        level *= scale
        ledger.book_influence(node, level, slope, rows=rows)

    def _counts(self, columns: Columns) -> Array:
        """By step and kept estimate, 1 if its reward counts."""
        return (np.array(self._steps)[:, None] <= self._course.ends[columns.kept]) * 1.0

    def _enough_columns(self, position: int, weights: Array) -> tuple[Columns, Array]:
        """Those whose influence values give all the others', and the lengths of those that end in the run.

        An influence value is a sum of θ's convolved with β's. So enough random pairs of those show any of them.
        """
        if not len(self._lengths):
            return self._all, self._lengths
        columns, places = self._sketched(position, weights, pairs := _FIRST_PAIRS)
        while len(columns) + _SPARE_PAIRS > pairs:
            columns, places = self._sketched(position, weights, pairs := min(4 * pairs, len(self._all) + _SPARE_PAIRS))
        return columns, self._lengths[places[places < len(self._lengths)]]

    def _sketched(self, position: int, weights: Array, pairs: int) -> tuple[Columns, Array]:
        whole = np.hstack([each[::-1, :, 0] for each in self._coefficients[position]]).T
        size, random = np.abs(whole).max() or 1, np.random.default_rng(0)
        left, right = (random.normal(size=(pairs, len(each))) @ each for each in (weights / pairs**0.5, whole))
        sums = convolved(spectra(left) * spectra(right), self._lengths, len(self._steps))
        sums = np.pad(sums, ((0, 0), (0, self._after.shape[1])))
        paid = size * left @ self._counts(self._all)
        errors = self._course.precision * np.linalg.norm(paid, axis=0)
        # What follows the run is booked apart, so the estimates that outlast it are all kept.
        mark = max(np.linalg.norm(sums), 2 * errors.max()) or size
        outlasting = mark * np.eye(self._after.shape[1], len(self._all), len(self._lengths))
        return self._all.thinned(np.vstack([sums, paid, outlasting]), errors)

    def _summed(self, coefficients: Array, axes: Array, lengths: Array) -> Array:
        """Σ_k β_k axes_k, by term, direction and estimate: for those of these lengths, and those that outlast."""
        ending = [coefficients[-length:, :, 0].T @ axes[:, :length].T for length in lengths]
        outlasting = [each.T @ axes.T for each in coefficients.transpose(2, 0, 1)[-self._after.shape[1] :]]
        return np.stack([*ending, *outlasting], axis=2)


def spectra(series: Array) -> Array:
    """Of a series of steps in each row. The product of two is that of their convolution."""
    return np.asarray(rfft(series, _padded(series.shape[1])))


def convolved(products: Array, lengths: Array, steps: int) -> Array:
    """From products of `spectra`, Σ_k a_k b_(length - 1 - k) by row and length."""
    return np.asarray(irfft(products, _padded(steps))[:, lengths - 1])


def _padded(steps: int) -> int:
    return int(next_fast_len(2 * steps, real=True))
