"""Sets of decisions that no valid state agrees with, so that the search proves each one once."""

from collections import defaultdict

from ..walks.search import Budget
from .boundary import Commitment, Partial


class Clashes:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._with: dict[Commitment, list[list[Commitment]]] = defaultdict(list)

    def add(self, clash: list[Commitment]) -> None:
        for decision in clash:
            self._with[decision].append(clash)

    def blame(self, partial: Partial, decision: Commitment) -> int | None:
        """The slots of the smallest clash that this decision would complete, as a bit mask."""
        known = self._with.get(decision, ())
        self.budget.spend(2 * len(known))
        complete = [clash for clash in known if all(each == decision or partial.has_taken(each) for each in clash)]
        return sum({1 << each.need.slot for each in min(complete, key=len)}) if complete else None
