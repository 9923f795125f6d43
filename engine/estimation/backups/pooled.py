"""Follows a policy through a whole run of steps that share one regression, at no cost per row for each step.

With G = Φ'WΦ + Λ, and b and M the sums of a `Link`, coefficients go backwards and weights go forwards:

    β_k = G⁻¹ (b + discount M β_{k+1})        θ_k = G⁻¹ m_k        m_{k+1} = M' θ_k

Then one pass over the rows gives the influence values, Σ_k Φθ_k (r + discount Φ⁺β_{k+1} - Φβ_k). For the estimates
that end within the run, β depends only on how many steps remain, so one recursion serves them all.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array, ratio
from ..columns import Columns
from ..data.nodes import OVER
from ..ledger import Ledger
from ..nuisance.regression.fits import Linear
from ..nuisance.regression.links import Link
from ..nuisance.regression.misfit import misfit_share
from ..nuisance.regression.nuisance import Regression
from ..sweep import Course, Values
from ..targets.visits import Visit
from .gaps import Gap

_MOST_SEARCHES: Final = 3
_SEARCHED_STEPS: Final = 5
"""The terms are chosen for the outcomes of so many steps together."""
_STIFFNESSES: Final = 10.0 ** np.arange(-1, 7)
_MOST_GROWTH: Final = 1.5
_NEGLIGIBLE: Final = 1e-7
_SKETCH: Final = 32


def pooled_run(visits: Sequence[Visit], steps: range, executor: Executor | None) -> "PooledRun | None":
    """None unless each step is linear in the next one's values, and has some support."""
    regressions = [visit.nuisance for visit in visits if isinstance(visit.nuisance, Regression)]
    if len(regressions) < len(visits) or not all(regression.is_linear for regression in regressions):
        return None
    if any(visit.missing is not None and visit.node.mass @ (1 - visit.missing) <= 1e-9 for visit in visits):
        return None
    return PooledRun(visits, regressions, steps, executor)


@dataclass
class PooledRun:
    """The visits of each of some steps, in order."""

    visits: Sequence[Visit]
    regressions: Sequence[Regression]
    steps: range
    executor: Executor | None

    def across(self, course: Course, following: Values) -> tuple["RunValues", Columns]:
        """The values that some terms give show which others are wanted, so it is solved a few times."""
        models = [each.linear(visit.supported) for each, visit in zip(self.regressions, self.visits, strict=True)]
        values = self._solved(models, course, following)
        for _ in range(_MOST_SEARCHES):
            earlier, models = models, [each.grown(values.outcomes(n)) for n, each in enumerate(self.regressions)]
            if all(new.model is old.model for new, old in zip(models, earlier, strict=True)):
                break
            values = self._solved(models, course, following)
        return values, values.columns

    def _solved(self, models: Sequence[Linear], course: Course, following: Values) -> "RunValues":
        links = [Link(*pair, self.executor) for pair in zip(models, [*models[1:], models[0]], strict=True)]
        return RunValues(self, self._stable(links, course.discount), course, following)

    def _stable(self, links: list[Link], discount: float) -> list[Link]:
        """Terms that reach out past the rows can feed on themselves from step to step. Larger penalties stop that."""
        for stiffness in _STIFFNESSES:
            if self._growth(links, discount) <= _MOST_GROWTH:
                break
            links = [link.stiffened(stiffness) for link in links]
        return links

    def _growth(self, links: Sequence[Link], discount: float) -> float:
        """How many times larger an error in the values is after the whole run.

        Most of a random error fades at once, and would hide the part that grows. So its second run is the one measured.
        """
        solver = links[0].own.model.solver
        error = solver.fit(np.random.default_rng(0).normal(size=(len(solver.weights), 1)))
        sizes = []
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in range(2):
                for _ in self.steps:
                    for link in reversed(links):
                        error = link.own.model.solver.solve(link.transitions @ error)
                    error *= discount
                sizes.append(np.abs(solver.design.times(error)).max())
            return float(np.nan_to_num(sizes[1] / sizes[0], nan=np.inf)) if sizes[0] else 0.0


class _Coefficients(NamedTuple):
    """Those of one node, by step, term and column.

    The last columns are the kept estimates that outlast the run. If others end in it, the first ends where it does.
    """

    own: Array
    later: Array
    """Those of the discounted values that follow."""


class RunValues:
    def __init__(self, run: PooledRun, links: Sequence[Link], course: Course, following: Values) -> None:
        self._run = run
        self._links = links
        self._course = course
        self._gaps = [
            None if visit.missing is None else Gap(visit, links[n].own, links[n - 1].own)
            for n, visit in enumerate(run.visits)
        ]
        self._following_points = len(following.values)
        last = links[-1].own
        nothing = np.zeros(len(following.columns))
        self._after = course.discount * np.vstack([following.values, nothing])[last.node.following[last.rows]]
        """For each row of the last node, the value of what follows the run."""
        self._all = following.columns.opened(int(np.searchsorted(course.ends, run.steps.start)))
        self._lengths = course.ends[self._all.first : following.columns.first] + 1 - run.steps.start
        """How many of its steps each estimate counts that ends in the run."""
        self._coefficients = self._backwards()

        own = self._coefficients[0].own
        first = np.hstack([own[-self._lengths, :, 0].T, own[0, :, -len(nothing) :]])
        self._limits = [following.limits]
        """From each step on, the first first, and from after the run."""
        for k in reversed(run.steps):
            self._limits.append(course.limits(k, self._limits[-1]))
        self._limits.reverse()
        amounts = np.vstack([first, *(each[self._all.kept] for each in self._limits[0])])
        self.columns, places = self._all.thinned(amounts, course.precision * np.linalg.norm(first[1:], axis=0))
        self._first = first[:, places]

    @property
    def values(self) -> Array:
        return self._values(0, self._first)

    def outcomes(self, position: int, steps: slice = slice(None)) -> Array:
        """R + V' at the rows of one node's model: for the last estimate, at a few steps. The first step comes last."""
        own = self._links[position].own
        count = len(self._run.steps)
        searched = np.unique(np.geomspace(2, count, min(_SEARCHED_STEPS, count - 1)).round().astype(int))
        later = self._values(self._next(position), self._coefficients[position].later[-searched[steps], :, -1].T)
        point = own.node.following[own.rows]
        outcomes = later[point]
        outcomes[point == OVER] = 0
        outcomes += own.node.rewards[own.rows, None]
        return np.asarray(outcomes)

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        run, links = self._run, self._links
        moments = links[0].own.moments(arriving)
        weights = [np.empty((len(link.rewards), len(run.steps))) for link in links]
        for step in range(len(run.steps)):
            for link, own in zip(links, weights, strict=True):
                own[:, [step]] = link.own.model.solver.solve(moments)
                moments = link.transitions.T @ own[:, [step]]

        totals = [self._onward(position, own.sum(axis=1)) for position, own in enumerate(weights)]
        leaving = self._onward(len(links) - 1, weights[-1][:, -1])
        for visit, occupancy in zip(run.visits, [arriving + totals[-1] - leaving, *totals], strict=False):
            ledger.book_visit(visit, occupancy, len(run.steps))
        for position, gap in enumerate(self._gaps):
            if gap:
                lost = gap.moments[:, 0] @ weights[position - 1]
                self._book_gap(
                    position, gap, lost if position else np.append(arriving @ gap.missing, lost[:-1]), ledger
                )
        for position, own in enumerate(weights):
            self._book(position, own * self._course.discount ** np.arange(len(run.steps)), ledger)
        return leaving[: self._following_points]

    def _backwards(self) -> list[_Coefficients]:
        links, count = self._links, len(self._run.steps)
        solver = links[-1].own.model.solver
        moments = solver.design.moments(solver.weights[:, None] * self._after)
        moments = np.pad(moments, ((0, 0), (min(1, len(self._lengths)), 0)))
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
                own = link.own.model.solver.solve(moments)
                found[position].own[step], found[position].later[step] = own, later
                later, after = own, 0.0
        return found

    def _next(self, position: int) -> int:
        return (position + 1) % len(self._links)

    def _values(self, position: int, coefficients: Array) -> Array:
        values, gap = self._links[position].own.values(coefficients), self._gaps[position]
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
        ledger.open_stage(self._run.steps.start, self._all)
        ledger.book_doubt(filled - low, high - filled, self._all.expanded(lost @ self._counts(self._all)))

    def _onward(self, position: int, weights: Array) -> Array:
        own = self._links[position].own
        size = self._links[self._next(position)].own.node.points.size
        return np.bincount(own.node.following[own.rows] + 1, own.flow(weights), size + 1)[1:]

    def _book(self, position: int, weights: Array, ledger: Ledger) -> None:
        """The θ of all steps span few directions, so the sum over steps is taken along those."""
        link, start, outlasting = self._links[position], self._run.steps.start, self._after.shape[1]
        node, rows, model, solver = link.own.node, link.own.rows, link.own.model, link.own.model.solver
        axes = _directions(weights)
        columns, lengths = self._enough_columns(position, axes, np.linalg.norm(weights @ axes.T, axis=0))
        counts = self._counts(columns)
        own, later = (self._summed(each, axes, lengths) for each in self._coefficients[position])
        level = link.weighted_residuals(weights @ axes.T, axes @ counts, own, later)
        if gap := self._gaps[self._next(position)]:
            level += gap.ahead * solver.design.times(weights @ axes.T @ np.tensordot(gap.filling[0], later, 1))
        if link is self._links[-1]:
            level[:, -outlasting:] += solver.design.times(weights[:, -1:]) * self._after

        # The outcomes of the first step stand for those of all.
        residuals = model.residuals(self.outcomes(position, slice(-1, None)))
        # What the penalties leave out of balance is the same error at each step, and so adds up before it is squared.
        shares = self._counts(self._all).mean(axis=0)
        unshown = link.own.unshown_variance(weights.sum(axis=1), residuals) * shares**2
        ledger.open_stage(start, self._all)
        ledger.book_correction(0.0, unshown + _doubt_of_fit(link.own, weights, residuals[:, 0]) * shares)
        drift = model.drift(weights, self._coefficients[position].own[:, :, -1].T)
        ledger.book_drift(drift @ self._counts(self._all))
        ledger.open_stage(start, columns)
        ledger.book_correction(solver.weights @ level)
        scale = (ratio(solver.weights, node.tally.weights[node.rows[rows]]) * model.inflation)[:, None]
        slope = solver.design.times(weights @ counts[:, -1:])
        slope *= scale * node.pays[rows, None]
        level *= scale
        ledger.book_influence(node, level, slope, rows=rows)

    def _counts(self, columns: Columns) -> Array:
        """By step and kept estimate, 1 if its reward counts."""
        return (np.array(self._run.steps)[:, None] <= self._course.ends[columns.kept]) * 1.0

    def _enough_columns(self, position: int, axes: Array, sizes: Array) -> tuple[Columns, Array]:
        """Those whose influence values give all the others', and the lengths of those that end in the run."""
        if not len(self._lengths):
            return self._all, self._lengths
        whole = np.concatenate(self._coefficients[position], axis=1)
        size = np.abs(whole[-1]).max() or 1
        # The coefficients span few directions too, and so some random ones show them all.
        sketch = np.random.default_rng(0).normal(size=(_SKETCH, whole.shape[1])) / _SKETCH**0.5
        axes = axes * sizes[:, None] / sizes.max(initial=1e-300)
        sums = self._summed(sketch @ whole, axes, self._lengths).reshape(-1, len(self._all))
        errors = self._course.precision * size * np.linalg.norm(axes @ self._counts(self._all), axis=0)
        # What follows the run is booked apart, so the estimates that outlast it are all kept.
        mark = max(np.linalg.norm(sums), 2 * errors.max()) or size
        outlasting = mark * np.eye(self._after.shape[1], len(self._all), len(self._lengths))
        amounts = np.vstack([sums, size * axes @ self._counts(self._all), outlasting])
        columns, places = self._all.thinned(amounts, errors)
        return columns, self._lengths[places[places < len(self._lengths)]]

    def _summed(self, coefficients: Array, axes: Array, lengths: Array) -> Array:
        """Σ_k β_k axes_k, by term, direction and estimate: for those of these lengths, and those that outlast."""
        ending = [coefficients[-length:, :, 0].T @ axes[:, :length].T for length in lengths]
        outlasting = [each.T @ axes.T for each in coefficients.transpose(2, 0, 1)[-self._after.shape[1] :]]
        return np.stack([*ending, *outlasting], axis=2)


def _doubt_of_fit(linear: Linear, weights: Array, residuals: Array) -> float:
    """A variance for the misfit that the policy meets on its way. More rows do not average it out; only noise does.

    Without noise an episode keeps to one thin path, which smooth weights cannot follow, and meets the whole misfit at
    each step. Noise scatters it: if a share s of the residuals is misfit, over about 1 / s places that misfit apart.
    """
    solver = linear.model.solver
    chances = solver.design.moments(solver.weights[:, None])[:, 0] @ weights
    share = misfit_share(linear, residuals)
    misfit = share * np.average(residuals**2, weights=np.abs(linear.flow(weights.sum(axis=1))) + 1e-300)
    return float(misfit * (chances @ chances) * share)


def _directions(weights: Array) -> Array:
    """By direction and step."""
    _, sizes, axes = np.linalg.svd(weights, full_matrices=False)
    return np.asarray(axes[: max(1, np.count_nonzero(sizes > _NEGLIGIBLE * sizes[0]))])
