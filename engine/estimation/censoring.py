"""Which logged variables make a loss from view ignorable.

With C the marks of loss, W what a stage logs before its own, and N all else that the next decision needs:

    W ⊥ earlier C | S, A        N ⊥ C | S, A, W

Then P(N | S, A) = Σ_W P(W | S, A, in view) P(N | S, A, W, still in view). This is the sequential missing-at-random
condition of Robins, Rotnitzky and Zhao (1995). Under `censored at end` nothing marks a loss, so it may depend on all
that was logged before it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, partial

from ..criteria.process import Problem
from ..horizons.claim import Claim, Failure
from ..horizons.decide import decide
from ..logs.stages import Interims
from ..model.expressions import Category, Number, Operation
from ..model.order import Loss, Order
from ..model.terms import Term
from ..model.timeline import Timeline
from ..model.unrolling import unroll
from ..walks.graph import Arrow, Graph
from ..walks.kinds import CONNECTING, TRIVIAL
from ..walks.search import Question
from .selection import Selection


class Censoring:
    """With `needs_null`, the next decision also needs what `null` would do.

    With `keeps_law`, the reward of an episode that is lost is of no use, since its joint law with N is wanted.
    """

    def __init__(
        self, selection: Selection, problem: Problem, hidden: Collection[str], needs_null: bool, keeps_law: bool
    ) -> None:
        self.selection = selection
        self.problem = problem
        self.template = problem.template
        self.hidden = hidden
        self.needs_null = needs_null
        self.keeps_law = keeps_law
        self._order = lru_cache(8)(lambda horizon: Order(unroll(selection.unpaid, horizon), selection.endings))

    def interims(self) -> Interims | Failure:
        """As few variables as will do, or an open path from a loss to what it hides."""
        if not any(ending.kind == "censored" for ending in self.selection.endings):
            return Interims()
        assert self.template.horizon
        order = self._order(self.template.horizon)
        steps = sorted(self.problem.extent.special_steps(self.template.horizon))
        found = []
        for stages, side in [([0], None), (steps, None)] if order.censored else [([0], None), (steps, 0), (steps, 1)]:
            if isinstance(names := self._enough(order, stages, side), Failure):
                return names
            found.append(names)
        return Interims(found[0], found[1], found[-1])

    def _enough(self, order: Order, stages: Sequence[int], side: int | None) -> frozenset[str] | Failure:
        """`side` picks the loss before the reward, or the one after it."""
        losses = [(k, loss) for k in stages for n, loss in enumerate(order.losses(k)) if loss and side in (None, n)]
        is_opening = stages == [0]
        if is_opening and not losses:
            return frozenset()

        def names(vertices: Iterator[int]) -> frozenset[str]:
            own = (self.template.vertex(vertex).name for vertex in vertices)
            return frozenset(name for name in own if name not in self.hidden and not self.selection.is_added(name))

        def failure(interim: Collection[str]) -> Failure | None:
            asks = [partial(self._hidden_question, interim, side)]
            asks += [partial(self._interim_question, interim)] if order.censored else []
            return next(filter(None, (self._failure(ask, is_opening) for ask in asks)), None)

        # An episode that is known to be over cannot be lost, whether or not the graph says so.
        endings = (
            v
            for k, loss in losses
            if order.terminal and not loss.follows_ending
            for v in order.terminal.news(k) & loss.logged
        )
        forced = names(endings)
        logged = forced | names(vertex for _, loss in losses for vertex in loss.logged)
        unordered = logged | names(vertex for _, loss in losses for vertex in loss.unordered)
        failures = []
        for interim in dict.fromkeys((forced, logged, unordered)):
            if found := failure(interim):
                failures.append(found)
                continue
            for name in sorted(interim - forced) if len(interim - forced) > 1 else ():
                if not failure(interim - {name}):
                    interim -= {name}
            return interim
        return failures[-1]

    def _failure(self, ask: Callable[[int, int], Question], is_opening: bool) -> Failure | None:
        """At stage 0, or else at the later ones. Stage k is asked about as step k + 1."""

        def question(horizon: int, t: int) -> Question:
            return ask(horizon, t - 1) if is_opening or t > 1 else self._nothing(horizon, t - 1)

        claim = Claim(self.template, self.problem.extent, question, stepwise=not is_opening, overhang=1)
        failure = decide(claim).failure
        return failure and Failure(failure.horizon, failure.step, failure.path.reversed(), failure.given)

    def _interim_question(self, interim: Collection[str], horizon: int, k: int) -> Question:
        order = self._order(horizon)
        process = self.problem.at(horizon)
        before, after = order.losses(k)
        loss = before or after
        shown = self._shown(loss, interim, horizon, k) if loss else self._needed(horizon, k)
        shown |= set() if before else process.payments.reads(k) & process.news(k + 1)
        return self._question(horizon, k, shown, set(), self._is_mark(order, k - 1))

    def _hidden_question(self, interim: Collection[str], side: int | None, horizon: int, k: int) -> Question:
        order = self._order(horizon)
        process = self.problem.at(horizon)
        losses = order.losses(k)
        loss = next(filter(None, losses), None) if side is None else losses[side]
        if not loss:
            return self._nothing(horizon, k)
        needed = self._needed(horizon, k)
        if loss is losses.after_reward:
            if not self.keeps_law:
                needed -= process.payments.reads(k) - process.state(k + 1)
            needed = needed if k < horizon else set()
        shown = self._shown(loss, interim, horizon, k)

        def is_unadjusted(vertex: int) -> bool:
            name = self.template.vertex(vertex).name
            return vertex in loss.logged - shown and name not in self.hidden and not self.selection.is_added(name)

        return self._question(horizon, k, needed, shown, self._is_mark(order, k) if order.censored else is_unadjusted)

    def _nothing(self, horizon: int, k: int) -> Question:
        return self._question(horizon, k, set(), set(), lambda _: False)

    def _needed(self, horizon: int, k: int) -> set[int]:
        process = self.problem.at(horizon)
        return process.news(k + 1).union(process.actions(k + 1) if self.needs_null else ())

    def _shown(self, loss: Loss, interim: Collection[str], horizon: int, k: int) -> set[int]:
        shown = {vertex for vertex in loss.logged | loss.unordered if self.template.vertex(vertex).name in interim}
        if loss.follows_ending and self.selection.latest:
            shown.update(self.problem.at(horizon).timeline.select(self.selection.latest, k + 1))
        return shown

    def _is_mark(self, order: Order, k: int) -> Callable[[int], bool]:
        """Whether a vertex marks a loss at a stage up to k."""
        assert order.censored
        timeline, template = order.timeline, self.template
        variables = {template.numbers[name] for name in order.censored.names}
        row = max(map(timeline.step, order.censored.reads(k)), default=0)
        return lambda v: (
            v >= 0 and template.variable_of(v) in variables and timeline.known(v) <= k + 1 and timeline.step(v) <= row
        )

    def _question(
        self, horizon: int, k: int, sources: set[int], shown: set[int], is_mark: Callable[[int], bool]
    ) -> Question:
        process = self.problem.at(horizon)
        censored = self._order(horizon).censored
        given = shown.union(process.state(k), process.actions(k))
        graph: Graph = process.timeline
        match censored and censored.condition:
            case Term(name) | Operation("==" | "!=", (Term(name), Number() | Category())):
                graph = _Uncensored(process.timeline, self.template.numbers[name])
        sources = sources - given
        kind = TRIVIAL if any(map(is_mark, sources)) else CONNECTING
        return Question(graph, kind, sources, lambda v: v not in given and is_mark(v), given, (), process.ceiling(k))


class _Uncensored:
    """The graph in which nobody is censored, so that the mark of censoring has no effects."""

    def __init__(self, timeline: Timeline, mark: int) -> None:
        self._timeline = timeline
        self._mark = mark

    def __contains__(self, vertex: int) -> bool:
        return vertex in self._timeline

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        own = self._timeline.neighbours(vertex, arrow)
        variable_of = self._timeline.template.variable_of
        if arrow == "<-":
            return [parent for parent in own if variable_of(parent) != self._mark]
        return () if arrow == "->" and variable_of(vertex) == self._mark else own
