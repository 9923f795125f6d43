"""What a sweep adds up on its way forwards. Estimators and diagnostics are made from it.

With w a row's weight, the efficient influence function is the sum over nodes of w (R + V' - Q).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from .columns import Columns
from .data.laws import Hinges, HingeSum, Laws
from .data.nodes import Node
from .data.sample import require_room
from .data.scores import Score, added
from .inference.estimate import Estimate
from .nuisance.protocol import Limits
from .targets.visits import Visit


@dataclass
class Stay:
    """The decisions at which a policy makes a visit."""

    steps: list[int] = field(default_factory=list)
    occupancy: Array = field(default_factory=lambda: np.zeros(1))
    """The chance of each point, summed over them."""


class Ledger:
    """Its arrays have a column for each estimate. Amounts are booked undiscounted, at the stage that is open and for
    the estimates that are kept there.
    """

    def __init__(self, steps: Sequence[int], discount: float, plug_in: Array, limits: Limits) -> None:
        self.steps = np.array(steps)
        self.discount = discount
        self.plug_in = plug_in
        self.limits = limits
        self.correction = np.zeros(len(steps))
        """The sum of the weighted residuals."""
        self.weights: dict[int, Array] = {}
        """By the number of the tally, the weight of each row's reward in the last estimate."""
        self.unshown_variance = np.zeros(len(steps))
        self.unsupported = np.zeros(len(steps))
        self.doubt = np.zeros((2, len(steps)))
        self.drift = np.zeros(len(steps))
        """See `Fit.drift`."""
        self.stays: dict[Visit, Stay] = {}
        """In the order of their first decisions."""
        self._scores: dict[int, list[Score]] = {}
        self._hinges: dict[int, HingeSum] = {}
        self.open_stage(0, Columns.alike(0, len(steps)))

    def open_stage(self, k: int, columns: Columns) -> None:
        self._k = k
        self._columns = columns
        self._worth = self.discount ** max(k - 1, 0)

    def book_visit(self, visit: Visit, arriving: Array, stages: int = 1) -> None:
        """`arriving` is summed over so many stages, from the one that is open."""
        stay = self.stays.get(visit) or self.stays.setdefault(visit, Stay())
        stay.steps += range(self._k, self._k + stages)
        stay.occupancy = stay.occupancy + arriving

    def book_correction(self, amounts: Array | float, unshown_variance: Array | float = 0.0) -> None:
        """The variances may come with their covariances."""
        self.correction += self._worth * self._columns.expanded(amounts)
        self.unshown_variance += self._worth**2 * self._columns.variances(unshown_variance) * (self._k <= self.steps)

    def book_influence(self, node: Node, level: Array, slope: Array | None = None, rows: Array | None = None) -> None:
        """For each row of the node, or for these `rows` of it. See `Score`."""
        score = self._open_score(node.number, len(node.tally), node.tally.has_mixed_rewards)
        weights = self.weights[node.number][:, None], None if slope is None else slope[:, -1:]
        for totals, amounts in ((score.level, level), (score.slope, slope), weights):
            if totals is None or amounts is None:
                continue
            discounted = amounts if self._worth == 1 else self._worth * amounts
            if rows is None:
                node.add_by_row(totals, discounted)
            else:
                totals[node.rows[rows]] += discounted

    def book_hinges(self, node: Node, laws: Laws, hinges: Hinges, weights: Array) -> None:
        """How the influence of each merged row varies with its reward. `book_influence` has its mean."""
        if node.number not in self._hinges:
            self._hinges[node.number] = HingeSum(laws)
        self._hinges[node.number].add(hinges, self._worth * weights)

    def unmerge(self) -> None:
        """Once all is booked, takes the amounts of merged rows to the rows that they stand for."""
        for number, hinges in self._hinges.items():
            self._scores[number] = [hinges.unmerged(added(self._scores[number]))]
            self.weights[number] = self.weights[number][hinges.laws.merger.ids]
        self._hinges = {}

    def book_doubt(self, below: Array | float, above: Array | float, unsupported: Array | float = 0.0) -> None:
        """`unsupported` may have a chance for each estimate."""
        self.doubt[0] += self._worth * self._columns.expanded(below)
        self.doubt[1] += self._worth * self._columns.expanded(above)
        self.unsupported += unsupported * (self._k <= self.steps)

    def book_drift(self, amounts: Array | float) -> None:
        self.drift += self._worth * self._columns.expanded(amounts)

    def blank(self) -> "Ledger":
        """For the amounts of one stage, which are to stand for those of several. It has one estimate."""
        return Ledger(self.steps.tolist(), self.discount, self.plug_in, self.limits)

    def book_residuals(self, entries: "Ledger", times: float) -> None:
        """The correction, the doubt and the influence that were booked in a `blank` one."""
        self.book_correction(times * entries.correction)
        self.book_doubt(*(times * entries.doubt))
        self.book_drift(times * entries.drift)
        for number, own in entries.scores.items():
            score = self._open_score(number, len(own.level), own.slope is not None)
            pairs = (score.level, own.level), (score.slope, own.slope), (self.weights[number], entries.weights[number])
            for totals, amounts in pairs:
                if totals is not None and amounts is not None:
                    totals += self._worth * times * amounts

    def forget_influence(self) -> None:
        self._scores, self.weights = {}, {}

    @property
    def scores(self) -> dict[int, Score]:
        """By the number of the tally."""
        return {number: added(own) for number, own in self._scores.items()}

    def _open_score(self, number: int, rows: int, has_slope: bool) -> Score:
        """The one that the open columns add to."""
        if number not in self._scores:
            self._scores[number], self.weights[number] = [], np.zeros(rows)
        scores, count = self._scores[number], len(self.steps)
        mixing = self._columns.mixing if count > 1 else None
        if not scores or scores[-1].mixing is not mixing:
            width = sum(each.level.shape[1] for each in scores)
            if width > 2 * count:
                scores[:] = [added(scores)]
            if width:
                require_room(rows * min(width, count) // 2)
            shape = rows, len(self._columns)
            scores.append(Score(np.zeros(shape), np.zeros(shape) if has_slope else None, mixing))
        return scores[-1]

    def exact_curve(self) -> list[Estimate]:
        """For endless logs, in which a chance as small as a rounding error is none."""
        pairs = zip(self.plug_in.tolist(), self.unsupported.tolist(), strict=True)
        return [Estimate(value, unsupported=min(1.0, lost) if lost > 1e-12 else 0.0) for value, lost in pairs]

    def weight_scores(self) -> dict[int, Score]:
        """Scores that add up to the weight of an episode's rewards in the last estimate."""
        return {number: Score(np.abs(own)[:, None]) for number, own in self.weights.items() if number}
