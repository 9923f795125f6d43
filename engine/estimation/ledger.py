"""What a sweep adds up on its way forwards. Estimators and diagnostics are made from it.

With w a row's weight, the efficient influence function is the sum over nodes of w (R + V' - Q).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Array
from .data.nodes import Node
from .data.sample import Score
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
    """Its arrays have a column for each estimate. Amounts are booked undiscounted, at the stage that is open."""

    def __init__(self, steps: Sequence[int], discount: float, plug_in: Array, limits: Limits) -> None:
        self.steps = np.array(steps)
        self.discount = discount
        self.plug_in = plug_in
        self.limits = limits
        self.correction = np.zeros(len(steps))
        """The sum of the weighted residuals."""
        self.scores: dict[int, Score] = {}
        """By the number of the tally."""
        self.unshown_variance = np.zeros(len(steps))
        self.unsupported = np.zeros(len(steps))
        self.doubt = np.zeros((2, len(steps)))
        self.stays: dict[Visit, Stay] = {}
        """In the order of their first decisions."""
        self.open_stage(0)

    def open_stage(self, k: int) -> None:
        self._k = k
        self._worth = self.discount ** max(k - 1, 0)

    def book_visit(self, visit: Visit, arriving: Array, stages: int = 1) -> None:
        """`arriving` is summed over so many stages, from the one that is open."""
        stay = self.stays.get(visit) or self.stays.setdefault(visit, Stay())
        stay.steps += range(self._k, self._k + stages)
        stay.occupancy = stay.occupancy + arriving

    def book_correction(self, amounts: Array | float, unshown_variance: Array | float = 0.0) -> None:
        self.correction += self._worth * amounts
        self.unshown_variance += self._worth**2 * unshown_variance

    def book_influence(self, node: Node, level: Array, slope: Array | None = None, rows: Array | None = None) -> None:
        """For each row of the node, or for these `rows` of it. See `Score`."""
        if node.number not in self.scores:
            self.scores[node.number] = Score(*np.zeros((2, len(node.tally), len(self.steps))))
        for totals, amounts in zip(self.scores[node.number], (level, slope), strict=True):
            if amounts is None:
                continue
            discounted = amounts if self._worth == 1 else self._worth * amounts
            if rows is None:
                node.add_by_row(totals, discounted)
            else:
                totals[node.rows[rows]] += discounted

    def book_doubt(self, below: Array | float, above: Array | float, unsupported: float = 0.0) -> None:
        self.doubt[0] += self._worth * below
        self.doubt[1] += self._worth * above
        self.unsupported += unsupported * (self._k <= self.steps)

    def blank(self) -> "Ledger":
        """For the amounts of one stage, to be booked at several."""
        return Ledger(self.steps.tolist(), self.discount, self.plug_in, self.limits)

    def book_all(self, entries: "Ledger") -> None:
        """All that was booked in a `blank` one, by visits with support."""
        for visit, stay in entries.stays.items():
            self.book_visit(visit, stay.occupancy)
        self.book_correction(entries.correction, entries.unshown_variance)
        self.book_doubt(*entries.doubt)
        for number, score in entries.scores.items():
            if number not in self.scores:
                self.scores[number] = Score(*map(np.zeros_like, score))
            for totals, amounts in zip(self.scores[number], score, strict=True):
                totals += self._worth * amounts

    def exact_curve(self) -> list[Estimate]:
        """For endless logs, in which a chance as small as a rounding error is none."""
        pairs = zip(self.plug_in.tolist(), self.unsupported.tolist(), strict=True)
        return [Estimate(value, unsupported=min(1.0, lost) if lost > 1e-12 else 0.0) for value, lost in pairs]

    def weight_scores(self) -> dict[int, Score]:
        """Scores that add up to the weight of an episode's rewards in the last estimate."""
        slopes = {number: np.abs(own.slope[:, -1:]) for number, own in self.scores.items() if number}
        return {number: Score(weights, np.zeros_like(weights)) for number, weights in slopes.items()}
