"""A run of steps that share one regression: its terms, its stability, and the doubts of its fit."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Final

import numpy as np

from ...arrays import Array
from ..columns import Columns
from ..data.nodes import OVER
from ..ledger import Ledger
from ..nuisance.regression.fits import Linear
from ..nuisance.regression.links import RegressionLink
from ..nuisance.regression.misfit import misfit_share
from ..nuisance.regression.nuisance import Regression
from ..sweep import Course, Values
from ..targets.visits import Visit
from .sums import RunValues

_MOST_SEARCHES: Final = 3
_SEARCHED_STEPS: Final = 5
"""The terms are chosen for the outcomes of so many steps together."""
_STIFFNESSES: Final = 10.0 ** np.arange(-1, 7)
_MOST_GROWTH: Final = 1.5
_NEGLIGIBLE: Final = 1e-7


def pooled_run(visits: Sequence[Visit], steps: range, executor: Executor | None) -> "PooledRun | None":
    """None unless each step is linear in the next one's values."""
    regressions = [visit.nuisance for visit in visits if isinstance(visit.nuisance, Regression)]
    if len(regressions) < len(visits) or not all(regression.is_linear for regression in regressions):
        return None
    return PooledRun(visits, regressions, steps, executor)


@dataclass
class PooledRun:
    """The visits of each of some steps, in order."""

    visits: Sequence[Visit]
    regressions: Sequence[Regression]
    steps: range
    executor: Executor | None

    def across(self, course: Course, following: Values) -> tuple["_RegressionValues", Columns]:
        """The values that some terms give show which others are wanted, so it is solved a few times."""
        models = [each.linear(visit.supported) for each, visit in zip(self.regressions, self.visits, strict=True)]
        values = self._solved(models, course, following)
        for _ in range(_MOST_SEARCHES):
            earlier, models = models, [each.grown(values.outcomes(n)) for n, each in enumerate(self.regressions)]
            if all(new.model is old.model for new, old in zip(models, earlier, strict=True)):
                break
            values = self._solved(models, course, following)
        return values, values.columns

    def _solved(self, models: Sequence[Linear], course: Course, following: Values) -> "_RegressionValues":
        links = [RegressionLink(*pair, self.executor) for pair in zip(models, [*models[1:], models[0]], strict=True)]
        return _RegressionValues(self.visits, self._stable(links, course.discount), self.steps, course, following)

    def _stable(self, links: list[RegressionLink], discount: float) -> list[RegressionLink]:
        """Terms that reach out past the rows can feed on themselves from step to step. Larger penalties stop that."""
        for stiffness in _STIFFNESSES:
            if self._growth(links, discount) <= _MOST_GROWTH:
                break
            links = [link.stiffened(stiffness) for link in links]
        return links

    def _growth(self, links: Sequence[RegressionLink], discount: float) -> float:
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
                        error = link.solve(link.transitions @ error)
                    error *= discount
                sizes.append(np.abs(solver.design.times(error)).max())
            return float(np.nan_to_num(sizes[1] / sizes[0], nan=np.inf)) if sizes[0] else 0.0


class _RegressionValues(RunValues[RegressionLink]):
    def outcomes(self, position: int, steps: slice = slice(None)) -> Array:
        """R + V' at the rows of one node's model: for the last estimate, at a few steps. The first step comes last."""
        own = self._links[position].own
        count = len(self._steps)
        searched = np.unique(np.geomspace(2, count, min(_SEARCHED_STEPS, count - 1)).round().astype(int))
        later = self._values(self._next(position), self._coefficients[position].later[-searched[steps], :, -1].T)
        point = own.node.following[own.rows]
        outcomes = later[point]
        outcomes[point == OVER] = 0
        outcomes += own.node.rewards[own.rows, None]
        return np.asarray(outcomes)

    def _weighted_residuals(self, position: int, weights: Array, counts: Array, lengths: Array) -> Array:
        """The θ of all steps span few directions, so the sum over steps is taken along those."""
        link, axes = self._links[position], _directions(weights)
        own, later = (self._summed(each, axes, lengths) for each in self._coefficients[position])
        sums = link.weighted_residuals(weights @ axes.T, axes @ counts, own, later)
        if gap := self._gaps[self._next(position)]:
            sums += gap.ahead * link.at_rows(weights @ axes.T @ np.tensordot(gap.filling[0], later, 1))
        return sums

    def _book_doubts(self, position: int, weights: Array, ledger: Ledger) -> None:
        linear = self._links[position].own
        model = linear.model
        # The outcomes of the first step stand for those of all.
        residuals = model.residuals(self.outcomes(position, slice(-1, None)))
        # What the penalties leave out of balance is the same error at each step, and so adds up before it is squared.
        shares = self._counts(self._all).mean(axis=0)
        unshown = linear.unshown_variance(weights.sum(axis=1), residuals) * shares**2
        ledger.book_correction(0.0, unshown + _doubt_of_fit(linear, weights, residuals[:, 0]) * shares)
        drift = model.drift(weights, self._coefficients[position].own[:, :, -1].T)
        ledger.book_drift(drift @ self._counts(self._all))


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
