"""Proves that a separation found on a few steps of a graph holds at every step."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Final

import numpy as np

from ..arrays import Array
from ..criteria.separation import Sides, separation
from ..errors import Error
from ..horizons.folding import Folded, folded_questions
from ..model.terms import Index, Step, Term
from ..model.timeline import Timeline
from ..walks.kinds import CONNECTING
from ..walks.search import Question
from .claims import Terms
from .connections import Connections
from .selectors import Selectors

_WIDE: Final = 16
"""From this many variables on, folded graphs are worth compiling."""


class Prover:
    """A separation must also hold among the episodes that last long enough to show both ends."""

    def __init__(self, short: Timeline, selectors: Selectors) -> None:
        self.short = short
        self.selectors = selectors
        self._sweeps = _Sweeps()

    def holds(self, lefts: Array, variables: Array, right: Term, given: Sequence[Term]) -> Array:
        """For each of some terms of one group, whose `variables` these are."""
        conditions = [(*given, *selection) for selection in self._selections(lefts[0], right)]
        holds, is_unsettled = np.zeros(len(lefts), bool), np.ones(len(lefts), bool)
        with suppress(Error):
            questions = [Sides(self.short.template, [right], [lefts[0]], each) for each in conditions]
            is_unsettled = ~np.any([self._sweeps.refuted(sides)[variables] for sides in questions], axis=0)
            if is_unsettled.any() and self.short.width >= _WIDE:
                holds = is_unsettled & np.all([self._sweeps.proved(sides)[variables] for sides in questions], axis=0)
        if (is_unsettled := is_unsettled & ~holds).any():
            holds[is_unsettled] = self._by_halves(list(lefts[is_unsettled]), right, conditions)
        return holds

    def _by_halves(self, lefts: list[Term], right: Term, conditions: list[Terms]) -> list[bool]:
        """One proof serves them all, and where it fails they are halved."""
        # It is an error if one of the vertices does not exist at the full horizon.
        with suppress(Error):
            # The separator lies close to `right`, so a search from there soon ends.
            verdicts = (separation(Sides(self.short.template, [right], lefts, given)) for given in conditions)
            if all(verdict.holds and verdict.complete for verdict in verdicts):
                return [True] * len(lefts)
        if len(lefts) == 1:
            return [False]
        halves = lefts[: len(lefts) // 2], lefts[len(lefts) // 2 :]
        return [holds for half in halves for holds in self._by_halves(half, right, conditions)]

    def _selections(self, left: Term, right: Term) -> list[Terms]:
        """What is known of a row that shows both ends: without the selectors on their own rows, and with them."""
        template = self.short.template
        earlier, same_row = list[Term](), list[Term]()
        for end in (left, right):
            waits = Step("T", 1) if self.short.step(template.numbers[end.name]) else None
            if (step := end.index.last if end.index else waits) is None:
                continue
            for name in self.selectors.names:
                is_indexed = template.is_indexed(template.numbers[name])
                before = step._replace(offset=step.offset - 1)
                if is_indexed and before != Step("", 0):
                    earlier.append(Term(name, Index(Step("", 1), before)))
                if name in self.selectors.on_the_row_of(end.name) and name not in (left.name, right.name):
                    same_row.append(Term(name, Index(Step("", 1), step) if is_indexed else None))
        return list(dict.fromkeys((tuple(earlier), (*earlier, *same_row))))


class _Sweeps:
    """Asks of all the variables of one step at once whether they are separated from a vertex.

    In the `Sides`, the left end is that vertex and the right end is any of those variables. Answers are by variable.
    """

    def __init__(self) -> None:
        self._compiled: dict[object, Connections] = {}

    def refuted(self, sides: Sides) -> Array:
        """Those with an open walk at one late step."""
        claim = sides.claim(CONNECTING)
        horizon = sides.template.horizon or 1
        shorter = min(horizon, 2 * sides.template.extent.margin)
        if shorter < horizon and not claim.lasts:
            return np.zeros(sides.template.width, bool)
        return self._reached(_question(sides, shorter, shorter))

    def proved(self, sides: Sides) -> Array:
        """Those that folding shows to have no open walk at any step."""
        claim = replace(sides.claim(CONNECTING), ask=partial(_question, sides))
        if not claim.slides and not claim.lasts:  # That takes too many folded graphs to compile.
            return np.zeros(sides.template.width, bool)
        return np.asarray(~np.any([self._reached(question) for question in folded_questions(claim)], axis=0))

    def _reached(self, question: Question) -> Array:
        graph = question.graph
        timeline, zones = (graph.graph, graph.zones) if isinstance(graph, Folded) else (graph, {})
        assert isinstance(timeline, Timeline)
        key = timeline.horizon, timeline.first, *zones.values()
        if key not in self._compiled:
            self._compiled[key] = Connections(graph, [v for v in timeline.vertices(timeline.first) if v in graph])
        connections, width = self._compiled[key], timeline.width
        # Where an end is also the source or a condition, it gives way.
        reached = connections.reached(question.sources, question.given) & ~connections.mask(
            [*question.sources, *question.given]
        )
        rows, variables = np.divmod(connections.vertices[reached], width)
        wanted = [row for row in np.unique(rows).tolist() if question.is_target(row * width)]
        return np.bincount(variables[np.isin(rows, wanted)], minlength=width) > 0


def _question(sides: Sides, horizon: int, t: int) -> Question:
    """Its targets are all the vertices at the step of the right end."""
    timeline = sides.timeline(horizon)
    sources, targets, given = (
        {v for term in side for v in timeline.select(term, t + sides.shift)} for side in sides.written
    )
    rows = {vertex // timeline.width for vertex in targets}
    return Question(timeline, CONNECTING, sources - given, lambda vertex: vertex // timeline.width in rows, given)
