"""The test of `engine/independence`, as the search asks for it."""

from collections.abc import Sequence

from ..independence.claims import Given, Terms
from ..independence.dependence import Evidence, Tester
from ..independence.sample import Sample
from ..independence.screening import Screen
from ..model.terms import Term
from .blocks import Blocks
from .search import lag


class LoggedTest:
    def __init__(self, sample: Sample, blocks: Blocks, is_running: bool) -> None:
        self._test = Tester(sample, is_wary=False)
        self._screen = Screen(self._test)
        self._stop = sample.longest + 1
        self._is_running = is_running
        self._from_step_2 = frozenset(blocks.early if blocks.once else ())
        """At step 1 these precede the decision that they follow at every other."""

    def __call__(self, left: Term, right: Term, given: Terms, notable: float) -> Evidence:
        return self._test(left, right, self._by_step(right, given), notable)

    def screen(self, lefts: Terms, right: Term, given: Terms) -> Sequence[float]:
        return list(self._screen(lefts, right, self._by_step(right, given)).log_p.tolist())

    def pair(self, lefts: Terms, right: Term, given: Terms) -> tuple[Terms, float]:
        return self._screen.pair(lefts, right, self._by_step(right, given))

    def _by_step(self, right: Term, given: Terms) -> Given:
        """After a fresh start the first steps lack their older conditions. A running process did not log them."""
        if not right.index:
            return {given: [range(1, 2)]}
        first = 2 if right in self._from_step_2 else 1
        if self._is_running:
            return {given: [range(first, self._stop)]}
        starts = sorted({first, *(max(first, lag(term) + 1) for term in given)})
        runs = map(range, starts, [*starts[1:], self._stop])
        return {tuple(term for term in given if lag(term) < run.start): [run] for run in runs}
