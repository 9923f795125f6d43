"""A model with a chosen state, in the paper's notation: S_t, A_t, N_t and H_t."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import chain

from ..errors import Error
from ..model.extent import Extent
from ..model.model import State
from ..model.pairing import Pairing, as_written
from ..model.reward import Payments, Reward
from ..model.template import Template, extent_of
from ..model.terms import Index, Step, Term, quoted
from ..model.timeline import MAX_VERTICES, Timeline
from ..model.unrolling import unroll

_NOW = Index(Step("t", 0), Step("t", 0))


class Problem:
    """A template, its reward and a state, checked against each other. `at(T)` unrolls them."""

    def __init__(
        self,
        template: Template,
        state: State,
        depth: int = 0,
        unroll: Callable[[Template, int, int], Timeline] = unroll,
    ) -> None:
        """`depth` is how many more steps of a running process's past to unroll than a verdict needs."""
        if not template.model.is_described:
            require_action(template)
        self._depth = depth
        self._unroll = unroll
        self.may_wait = state.waits and any(term.is_fixed for term in state.members)
        """Whether some member may join only once it is known."""
        self.template = template
        self.state = state
        self.survival: int | None = None
        """The variable that says whether an episode has ended, if `Selection` added one."""
        self.reward = Reward(template, template.model.reward) if template.model.reward else None
        members = [*state.members, *(term for terms in state.overrides.values() for term in terms)]
        for term in members:
            template.variable(term)
            template.require_observed(term, "in a state")
        indices = {term.index for term in members if term.index}
        lag = max((abs(step.offset) for index in indices for step in index if step.anchor == "t"), default=0)
        self.extent = template.extent | Extent(lag) | extent_of(indices | {Index(s, s) for s in state.overrides})
        if self.reward:
            self.extent |= self.reward.extent
        self.at: Callable[[int], Process] = lru_cache(8)(self._unrolled)
        self._refuse_members_not_yet_known()

    def _unrolled(self, horizon: int) -> "Process":
        return Process(self, self._unroll(self.template, horizon, self.extent.lag + self.extent.tail + self._depth))

    def _refuse_members_not_yet_known(self) -> None:
        extent = self.extent
        typical = 2 * extent.margin
        process = self.at(min(self.template.horizon or typical, typical) if extent.head or extent.tail else typical)
        timeline = process.timeline
        for t in range(1, timeline.horizon + 1) if extent.head or extent.tail else [extent.margin]:
            # By the last decision, no member is still waiting.
            is_last = t == timeline.horizon and not process.is_overridden(t)
            for term in self.state.members if is_last else process.members(t):
                for vertex in timeline.select(term, t)[-1:]:
                    if timeline.known(vertex) > t:
                        raise _not_yet_known(timeline, term, vertex, t)


class Process:
    """The decision process at one horizon. Sets that grow with the horizon are predicates."""

    def __init__(self, problem: Problem, timeline: Timeline) -> None:
        self.problem = problem
        self.timeline = timeline
        self.horizon = timeline.horizon
        self.payments = Payments(timeline, problem.reward)
        self.actions = timeline.actions
        self._overrides = {step.at(0, self.horizon): terms for step, terms in problem.state.overrides.items()}
        self.state: Callable[[int], frozenset[int]] = lru_cache(8)(self._state)
        """S_t."""

    def is_overridden(self, t: int) -> bool:
        return t in self._overrides

    def members(self, t: int) -> tuple[Term, ...]:
        if not 1 <= t <= self.horizon:
            return ()
        if self.is_overridden(t):
            return self._overrides[t]
        members = self.problem.state.members
        return tuple(self._known_parts(members, t)) if self.problem.may_wait else members

    def _known_parts(self, terms: Iterable[Term], t: int) -> Iterator[Term]:
        """A fixed member is held from the step at which it is known."""
        timeline = self.timeline
        for term in terms:
            vertices = timeline.select(term) if term.is_fixed else ()
            known = bisect_right(vertices, t, key=timeline.known)
            if known == len(vertices):
                yield term
            elif known and term.index:
                yield replace(term, index=Index(term.index.first, Step("", timeline.step(vertices[known - 1]))))

    def news(self, t: int) -> set[int]:
        """N_t: what is new at step t among the state and the reward."""
        return {vertex for vertex in self.state(t) | self.payments.reads(t - 1) if self.is_new(vertex, t)}

    def ceiling(self, t: int) -> int:
        """The first vertex after step t + 1. No ancestor of N_{t+1} is that late."""
        return self.timeline.after(t + 1)

    def is_new(self, vertex: int, t: int) -> bool:
        """Whether a vertex lies in X_t."""
        return self.timeline.known(vertex) == t and not self.timeline.is_action(vertex)

    def news_between(self, first: int, last: int) -> Callable[[int], bool]:
        """N_first ∪ ... ∪ N_last."""

        def contains(vertex: int) -> bool:
            t = self.timeline.known(vertex)
            if not first <= t <= last or self.timeline.is_action(vertex):
                return False
            return self.payments.is_read(vertex, t - 1, t - 1) or any(self.holders(vertex, t, t))

        return contains

    def forgotten(self, t: int) -> Callable[[int], bool]:
        """H_t: the earlier state members and actions that S_t leaves out."""
        timeline = self.timeline
        state = self.state(t)

        def contains(vertex: int) -> bool:
            if vertex in state or timeline.known(vertex) > t:
                return False
            return timeline.is_action(vertex) or any(self.holders(vertex, 1, t - 1))

        return contains

    def holders(self, vertex: int, first: int, last: int) -> Iterator[int]:
        """The steps among `first..last` whose state holds this vertex."""
        template = self.timeline.template
        step = template.step_of(vertex)
        if self.problem.may_wait:
            first = max(first, self.timeline.known(vertex))
        last = min(last, self.horizon)
        for pairs in self._pairings.get(template.variable_of(vertex), ()):
            steps = pairs.targets(1 if step is None else step, self.horizon)
            yield from (
                t for t in range(max(first, steps.start), min(last + 1, steps.stop)) if t not in self._overrides
            )
        yield from (t for t in self._overridden.get(vertex, ()) if first <= t <= last)

    def _state(self, t: int) -> frozenset[int]:
        members = [self.timeline.select(term, t) for term in self.members(t)]
        if sum(map(len, members)) > MAX_VERTICES:
            raise Error(
                f"this state can hold more than {MAX_VERTICES:,} vertices, the limit", help="shorten its ranges"
            )
        return frozenset(chain.from_iterable(members))

    @cached_property
    def _pairings(self) -> dict[int, list[Pairing]]:
        pairings = defaultdict(list)
        for term in self.problem.state.members:
            pairings[self.timeline.template.numbers[term.name]].append(_pairing_with_now(term.index))
        return pairings

    @cached_property
    def _overridden(self) -> dict[int, list[int]]:
        steps = defaultdict(list)
        for t in self._overrides:
            for vertex in self.state(t):
                steps[vertex].append(t)
        return steps


@lru_cache(4096)
def _pairing_with_now(index: Index | None) -> Pairing:
    """The members of a wide state share a few indices."""
    return as_written(index, _NOW)


def require_action(template: Template) -> None:
    if not template.actions:
        example = next((name for v, name in enumerate(template.names) if v not in template.latents), None)
        if example is None:
            raise Error("the model has no edges yet", help="start with a few, such as `L[t] -> A[t] -> L[t+1]`")
        raise Error("the model has no action", help=f"say which variable is the decision: `action {quoted(example)}`")


def _not_yet_known(timeline: Timeline, term: Term, vertex: int, t: int) -> Error:
    step = timeline.step(vertex)
    why = "it comes later" if step > t else "it is the decision" if timeline.is_action(vertex) else "it follows from it"
    if term.index and term.index.last.anchor == "t":
        newest = term.index.last.shifted(t - timeline.known(vertex))
        fixed = Term(term.name, Index(newest if term.index.first == term.index.last else term.index.first, newest))
        when, fix = "t", f"the latest that is known is `{fixed}`"
    elif (stages := timeline.between_actions(t)) and stages[1] == vertex:
        when = str(t)
        fix = "the actions are chosen jointly; for two stages, write one action as `A[1]` and `A[2]`"
    else:
        when = str(t)
        fix = "hold it only in later states, each written as `state S[2] = <...>`"
    return Error(f"`{term}` is not yet known before decision {when}: {why}", term.place, fix)
