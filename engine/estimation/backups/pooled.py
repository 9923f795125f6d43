"""Follows a policy through a whole run of steps that share one regression, at no cost per row for each step.

With G = Φ'WΦ + Λ, and b and M the sums of a `Link`, coefficients go backwards and weights go forwards:

    β_k = G⁻¹ (b + discount M β_{k+1})        θ_k = G⁻¹ m_k        m_{k+1} = M' θ_k

Then one pass over the rows gives the influence values, Σ_k Φθ_k (r + discount Φ⁺β_{k+1} - Φβ_k).
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Final

import numpy as np

from ...arrays import Array, ratio
from ..data.nodes import OVER
from ..ledger import Ledger
from ..nuisance.regression.fits import Linear
from ..nuisance.regression.links import Link
from ..nuisance.regression.misfit import misfit_share
from ..nuisance.regression.nuisance import Regression
from ..plan.plan import Plan
from ..sweep import Continuation
from ..targets.visits import Visit

_MOST_SEARCHES: Final = 3
_SEARCHED_STEPS: Final = 5
"""The terms are chosen for the outcomes of so many steps together."""
_STIFFNESSES: Final = 10.0 ** np.arange(-1, 7)
_MOST_GROWTH: Final = 1.5
_NEGLIGIBLE: Final = 1e-7


def pooled_backup(visits: Sequence[Visit], steps: range, ends: Sequence[int], plan: Plan) -> "Run | None":
    """None unless each step is linear in the next one's values, which it is not where support is lacking."""
    regressions = [visit.nuisance for visit in visits if isinstance(visit.nuisance, Regression)]
    if len(regressions) < len(visits) or not all(regression.is_linear for regression in regressions):
        return None
    if any(visit.missing is not None for visit in visits):
        return None
    return Run(visits, regressions, steps, ends, plan.discount, plan.study.executor)


@dataclass
class Run:
    """The visits of each of some steps, in order."""

    visits: Sequence[Visit]
    regressions: Sequence[Regression]
    steps: range
    ends: Sequence[int]
    """There is an estimate of what is earned up to each of these decisions."""
    discount: float
    executor: Executor | None

    def __call__(self, continuation: Continuation) -> "RunValues":
        """The values that some terms give show which others are wanted, so it is solved a few times."""
        models = [each.linear(visit.supported) for each, visit in zip(self.regressions, self.visits, strict=True)]
        values = self._solved(models, continuation)
        for _ in range(_MOST_SEARCHES):
            earlier, models = models, [each.grown(values.outcomes(n)) for n, each in enumerate(self.regressions)]
            if all(new.model is old.model for new, old in zip(models, earlier, strict=True)):
                break
            values = self._solved(models, continuation)
        return values

    def _solved(self, models: Sequence[Linear], continuation: Continuation) -> "RunValues":
        links = [Link(*pair, self.executor) for pair in zip(models, [*models[1:], models[0]], strict=True)]
        return RunValues(self, self._stable(links), continuation)

    def _stable(self, links: list[Link]) -> list[Link]:
        """Terms that reach out past the rows can feed on themselves from step to step. Larger penalties stop that."""
        for stiffness in _STIFFNESSES:
            if self._growth(links) <= _MOST_GROWTH:
                break
            links = [link.stiffened(stiffness) for link in links]
        return links

    def _growth(self, links: Sequence[Link]) -> float:
        """How many times larger an error in the values is after the whole run."""
        solver = links[0].own.model.solver
        error = solver.fit(np.random.default_rng(0).normal(size=(len(solver.weights), 1)))
        sizes = [np.abs(solver.design.times(error)).max()]
        with np.errstate(over="ignore", invalid="ignore"):
            for _ in self.steps:
                for link in reversed(links):
                    error = link.own.model.solver.solve(link.transitions @ error)
                error *= self.discount
            sizes.append(np.abs(solver.design.times(error)).max())
        return float(np.nan_to_num(sizes[1] / sizes[0], nan=np.inf))

    def counts(self, k: int) -> Array:
        return (k <= np.asarray(self.ends)) * 1.0


class RunValues:
    def __init__(self, run: Run, links: Sequence[Link], continuation: Continuation) -> None:
        self._run = run
        self._links = links
        self._continuation = continuation
        last = links[-1].own
        self._outlasting = slice(int(np.searchsorted(run.ends, run.steps.stop)), None)
        """The estimates that count anything after the run."""
        later = continuation.later[:, self._outlasting]
        self._after = continuation._replace(counts=np.zeros(later.shape[1]), later=later).outcomes(last.node)[last.rows]
        """For each row of the last node, the value of what follows the run in those estimates."""
        count = min(_SEARCHED_STEPS, len(run.steps) - 1)
        searched = {run.steps.stop - round(n) for n in np.geomspace(2, len(run.steps), count)}
        self._searched: list[list[tuple[Array, Array]]] = []
        for k, coefficients in self._backwards():
            if k in searched:
                self._searched.append(coefficients)
        self.values = links[0].own.values(self._searched[-1][0][0])

    def outcomes(self, position: int, steps: slice = slice(None)) -> Array:
        """R + V' at the rows of one node's model: for the last estimate, at a few steps. The first step comes last."""
        own, following = self._links[position].own, self._links[(position + 1) % len(self._links)].own
        later = following.values(np.column_stack([step[position][1][:, -1] for step in self._searched[steps]]))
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
        self._book([own * run.discount ** np.arange(len(run.steps)) for own in weights], ledger)
        return leaving[: len(self._continuation.later)]

    def _backwards(self) -> Iterator[tuple[int, list[tuple[Array, Array]]]]:
        """For each step and node: the coefficients, and those of the discounted values that follow."""
        run, links = self._run, self._links
        later = np.zeros((len(links[0].rewards), len(run.ends)))
        solver = links[-1].own.model.solver
        moments = np.zeros((len(links[-1].rewards), len(run.ends)))
        moments[:, self._outlasting] = solver.design.moments(solver.weights[:, None] * self._after)
        after: Array | float = moments
        for k in reversed(run.steps):
            found, later = [], run.discount * later
            for link in reversed(links):
                own = link.own.model.solver.solve(link.rewards * run.counts(k) + link.transitions @ later + after)
                found.append((own, later))
                later, after = own, 0.0
            yield k, found[::-1]

    def _onward(self, position: int, weights: Array) -> Array:
        own = self._links[position].own
        size = self._links[(position + 1) % len(self._links)].own.node.points.size
        return np.bincount(own.node.following[own.rows] + 1, own.flow(weights), size + 1)[1:]

    def _book(self, weights: Sequence[Array], ledger: Ledger) -> None:
        """The θ of all steps span few directions, so the sum over steps is taken along those."""
        run, columns = self._run, len(self._run.ends)
        axes = [_directions(own) for own in weights]
        sums = [
            [np.zeros((size, len(own), columns)) for size in link.transitions.shape]
            for link, own in zip(self._links, axes, strict=True)
        ]
        for k, coefficients in self._backwards():
            for totals, pair, own in zip(sums, coefficients, axes, strict=True):
                for total, each in zip(totals, pair, strict=True):
                    total += each[:, None] * own[:, k - run.steps.start, None]
        counts = np.array([run.counts(k) for k in run.steps])
        for position, (link, own, along) in enumerate(zip(self._links, weights, axes, strict=True)):
            level = link.weighted_residuals(own @ along.T, along @ counts, *sums[position])
            if link is self._links[-1]:
                level[:, self._outlasting] += link.own.model.solver.design.times(own[:, -1:]) * self._after
            _book_node(link.own, own, counts, level, self.outcomes(position, slice(-1, None)), ledger)


def _book_node(linear: Linear, weights: Array, counts: Array, level: Array, outcomes: Array, ledger: Ledger) -> None:
    """`level` is each row's sum of weighted residuals. The `outcomes` of the first step stand for those of all."""
    node, rows, model, solver = linear.node, linear.rows, linear.model, linear.model.solver
    residuals = model.residuals(outcomes)
    unshown = linear.unshown_variance(weights.sum(axis=1), residuals) + _doubt_of_fit(linear, weights, residuals[:, 0])
    ledger.book_correction(solver.weights @ level, unshown * counts.mean(axis=0))
    scale = (ratio(solver.weights, node.tally.weights[node.rows[rows]]) * model.inflation)[:, None]
    slope = solver.design.times(weights @ counts)
    slope *= scale * node.pays[rows, None]
    level *= scale
    ledger.book_influence(node, level, slope, rows=rows)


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
