"""Which logged variables make a loss from view ignorable.

With C the marks of loss, W what a stage logs before its own, and N all else that the next decision needs:

    W ⊥ earlier C | S, A        N ⊥ C | S, A, W

Then P(N | S, A) = Σ_W P(W | S, A, in view) P(N | S, A, W, still in view). This is the sequential missing-at-random
condition of Robins, Rotnitzky and Zhao (1995). Under `censored at end` nothing marks a loss, so it may depend on all
that was logged before it.

Where a policy leaves an action to `null`, or reads its natural value, those in view also lend their next action:

    A⁻ ⊥ earlier C | S
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ..horizons.claim import Claim, Failure
from ..horizons.decide import decide
from ..model.marks import marks
from ..model.order import Loss, Order
from ..model.template import Template
from ..walks.defined import never_revisited
from ..walks.graph import Arrow, Graph
from ..walks.kinds import CONNECTING, TRIVIAL
from ..walks.search import Budget, Question
from .process import Problem
from .selection import Selection
from .swig import Under

_Ask = Callable[[Under | None, int, int], Question]


class Interims(NamedTuple):
    """The variables to adjust each kind of loss for, wherever they were logged before it."""

    opening: frozenset[str] = frozenset()
    before_reward: frozenset[str] = frozenset()
    after_reward: frozenset[str] = frozenset()


class Censoring:
    """The loan of those who stay in view, for those who are lost. `problem` holds what `selection` conditions on.

    With `needs_null`, the policy needs the natural actions. With `keeps_law`, the reward of an episode that is lost
    is of no use, since its joint law with N is wanted. Where products of propensities turn the logs into a policy's
    own, the loan must hold `under` each such policy. The losses after a decision are `always` adjusted for some
    variables, if their own law is wanted.
    """

    def __init__(
        self,
        selection: Selection,
        problem: Problem,
        hidden: Collection[str] = (),
        needs_null: bool = False,
        keeps_law: bool = False,
        under: Sequence[Under] = (),
        within: Budget | None = None,
        always: frozenset[str] = frozenset(),
    ) -> None:
        self._always = always
        self.selection = selection
        self.problem = problem
        self.template = problem.template
        self.hidden = hidden
        self.needs_null = needs_null
        self.keeps_law = keeps_law
        self.failures: list[Failure] = []
        """Once the loan has failed: an open path for each set of interim variables that was tried."""
        self.checked_to: int | None = None
        """If every horizon was asked about and no proof was found, the last one checked."""
        self.proof: list[Claim] = []
        """Once the loan has held: claims that are enough for it, in any graph with the same points of loss."""
        self._within = within
        self._marks = marks(self.template, selection.endings)
        self._worlds: Sequence[Under | None] = under or [None]
        self._order = selection.order_at

    def interims(self) -> Interims | Failure:
        """As few variables as will do, or an open path from a loss to what it hides."""
        if not any(ending.kind == "censored" for ending in self.selection.endings):
            return Interims()
        if self.needs_null and (failure := self._first_failure(self._natural_question)):
            self.failures = [failure]
            return failure
        horizon = self.template.horizon or 2 * self.problem.extent.margin
        order = self._order(horizon)
        steps = sorted(self.problem.extent.special_steps(horizon))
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
            return frozenset(self.template.vertex(vertex).name for vertex in vertices if self._is_logged(vertex))

        def failure(interim: Collection[str]) -> Failure | None:
            sides = {n for k, loss in losses for n, each in enumerate(order.losses(k)) if each == loss}
            asks = [partial(self._hidden_question, interim, each) for each in sorted(sides)]
            asks += [partial(self._interim_question, interim)] if order.censored else []
            proved = len(self.proof)
            if found := next(filter(None, (self._failure(ask, is_opening) for ask in asks)), None):
                del self.proof[proved:]
            return found

        # An episode that is known to be over cannot be lost, whether or not the graph says so.
        endings = (
            v
            for k, loss in losses
            if order.terminal and not loss.follows_ending
            for v in order.terminal.news(k) & loss.logged
        )
        forced = names(endings) | (frozenset() if is_opening else self._always)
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
        self.failures = failures
        return failures[-1]

    def _failure(self, ask: _Ask, is_opening: bool) -> Failure | None:
        """At stage 0, or else at the later ones. Stage k is asked about as step k + 1."""

        def question(world: Under | None, horizon: int, t: int) -> Question:
            return ask(world, horizon, t - 1) if is_opening or t > 1 else self._nothing(horizon, t - 1)

        failure = self._first_failure(question, stepwise=not is_opening, overhang=1)
        return failure and replace(failure, step=failure.step - 1)

    def _first_failure(self, ask: _Ask, stepwise: bool = True, overhang: int = 0) -> Failure | None:
        for world in self._worlds:
            extent = self.problem.extent | world.extent if world else self.problem.extent
            self.proof.append(Claim(self.template, extent, partial(ask, world), stepwise, overhang))
            verdict = decide(self.proof[-1], self._within)
            if failure := verdict.failure:
                return replace(failure, path=failure.path.reversed())
            if verdict.scope and not verdict.complete:
                self.checked_to = min(verdict.scope, self.checked_to or verdict.scope)
        return None

    def _natural_question(self, world: Under | None, horizon: int, t: int) -> Question:
        order = self._order(horizon)
        process = self.problem.at(horizon)
        timeline, state = process.timeline, process.state(t)
        is_forgotten = process.forgotten(t)

        def may_cause_a_loss(vertex: int) -> bool:
            is_on_a_last_row = timeline.step(vertex) < timeline.known(vertex) <= t and self._is_logged(vertex)
            return vertex not in state and vertex >= 0 and (is_forgotten(vertex) or is_on_a_last_row)

        left = self._left_to_null(world, horizon, t)
        tests = [self._is_mark(order, t - 1)] if order.censored else []
        tests += [may_cause_a_loss] if order.at_end == "censored" else []

        def is_target(vertex: int) -> bool:
            return vertex not in state and any(test(vertex) for test in tests)

        return Question(self._graph(world, horizon), CONNECTING, left, is_target, state, (), process.ceiling(t))

    def _interim_question(self, interim: Collection[str], world: Under | None, horizon: int, k: int) -> Question:
        order = self._order(horizon)
        process = self.problem.at(horizon)
        before, after = order.losses(k)
        loss = before or after
        shown = self._shown(loss, interim, horizon, k) if loss else self._needed(world, horizon, k)
        shown |= set() if before else process.payments.reads(k) & process.news(k + 1)
        return self._question(world, horizon, k, shown, set(), self._is_mark(order, k - 1))

    def _hidden_question(
        self, interim: Collection[str], side: int, world: Under | None, horizon: int, k: int
    ) -> Question:
        order = self._order(horizon)
        process = self.problem.at(horizon)
        losses = order.losses(k)
        if not (loss := losses[side]):
            return self._nothing(horizon, k)
        needed = self._needed(world, horizon, k)
        if side:
            if not self.keeps_law:
                needed -= process.payments.reads(k) - process.state(k + 1)
            needed = needed if k < horizon else set()
        elif order.censored and losses.after_reward:
            needed |= self._shown(losses.after_reward, interim, horizon, k)
        shown = self._shown(loss, interim, horizon, k)

        later = losses.after_reward.marks - loss.marks if losses.after_reward else frozenset()
        is_mark = self._is_mark(order, k) if order.censored else lambda _: False

        def tells_of_the_loss(vertex: int) -> bool:
            is_unadjusted = vertex in loss.causes and vertex not in shown and self._is_logged(vertex)
            return is_unadjusted or (is_mark(vertex) and vertex not in later)

        return self._question(world, horizon, k, needed, shown, tells_of_the_loss)

    def _nothing(self, horizon: int, k: int) -> Question:
        return self._question(None, horizon, k, set(), set(), lambda _: False)

    def _needed(self, world: Under | None, horizon: int, k: int) -> set[int]:
        """What a loss at stage k hides. A regression takes the next natural action along with the next state."""
        natural = self._left_to_null(world, horizon, k + 1) if self.needs_null else ()
        return self.problem.at(horizon).news(k + 1).union(natural)

    def _left_to_null(self, world: Under | None, horizon: int, t: int) -> set[int]:
        timeline = self.problem.at(horizon).timeline
        return {action for action in timeline.actions(t) if not (world and world.swig(timeline).is_split(action))}

    def _is_logged(self, vertex: int) -> bool:
        name = self.template.vertex(vertex).name
        is_latent = self.template.numbers[name] in self.template.latents
        return not (is_latent or name in self.hidden or self.selection.is_added(name))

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
        self,
        world: Under | None,
        horizon: int,
        k: int,
        sources: set[int],
        shown: set[int],
        is_mark: Callable[[int], bool],
    ) -> Question:
        process = self.problem.at(horizon)
        given = shown.union(process.state(k), process.actions(k))
        graph = self._graph(world, horizon)
        sources = sources - given
        if not self.problem.reward and (censored := self._order(horizon).censored):
            # Every observed variable then counts as a reward, but for what marks a loss.
            state = process.state(k + 1)
            sources = {v for v in sources if v in state or self.template.vertex(v).name not in censored.names}
        kind = TRIVIAL if any(map(is_mark, sources)) else CONNECTING
        avoid = never_revisited(sources, self.template.defined)
        return Question(graph, kind, sources, lambda v: v not in given and is_mark(v), given, avoid, process.ceiling(k))

    def _graph(self, world: Under | None, horizon: int) -> Graph:
        timeline = self.problem.at(horizon).timeline
        graph = world.swig(timeline) if world else timeline
        return _Uncensored(graph, self.template, self._marks) if self._marks else graph


class _Uncensored:
    """The graph in which nobody is censored, so that the marks of loss have no effects."""

    def __init__(self, graph: Graph, template: Template, marks: Collection[str]) -> None:
        self._graph = graph
        self._variable_of = template.variable_of
        self._marks = {template.numbers[name] for name in marks}

    def __contains__(self, vertex: int) -> bool:
        return vertex in self._graph

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        own = self._graph.neighbours(vertex, arrow)
        if arrow == "<-":
            return [parent for parent in own if self._variable_of(parent) not in self._marks]
        return () if arrow == "->" and self._variable_of(vertex) in self._marks else own
