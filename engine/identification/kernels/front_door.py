"""The kernel P(N | S, do(A)) of one decision, where the action is confounded.

Let V be the logged ancestors of N among what follows the decision, and D those that hidden causes link to A, given S.
A comes first, so the ID algorithm ends after one round (Tian and Pearl 2002, theorem 3). If D holds a child of A there
is a hedge, and otherwise

    P(V | S, do(a)) = Σ_a' P(a' | S) Π_{X ∉ D} P(X | earlier V, S, a) Π_{X ∈ D} P(X | earlier V, S, a')

With one mediator this is Pearl's front door. D responds as it would to the natural action a', and the rest to a.
"""

from collections.abc import Callable, Collection, Set
from dataclasses import dataclass, replace
from functools import cached_property, partial

from ...criteria.process import Problem, Process
from ...horizons.claim import Claim
from ...horizons.decide import decide
from ...walks.graph import depth_first, reachable
from ...walks.kinds import CONFOUNDING, TRIVIAL
from ...walks.search import Question


@dataclass(frozen=True)
class FrontDoor:
    """It holds at every step, so variables go by name."""

    confounded: frozenset[str] = frozenset()
    """D."""
    mediating: frozenset[str] = frozenset()
    """Those that hidden causes link to a child of the action. The law of any other does not depend on the action."""
    inert: frozenset[str] = frozenset()
    """The marks of loss, which have no effects."""

    @classmethod
    def of(cls, problem: Problem, inert: Collection[str] = ()) -> "FrontDoor | None":
        """None if some step has a hedge, or no proof covers every step."""
        door: FrontDoor | None = cls(inert=frozenset(inert))
        for field, ask in (("confounded", Step.confounded_with_action), ("mediating", Step.confounded_with_mediators)):
            door = door and door._closed(problem, field, ask)
        return door

    def at(self, process: Process, t: int, outcomes: Set[int] | None = None) -> "Step":
        """For these outcomes, or else for all of N."""
        return Step(self, process, t, process.news(t + 1) if outcomes is None else outcomes)

    def _closed(self, problem: Problem, field: str, ask: Callable[["Step"], Question]) -> "FrontDoor | None":
        """Adds to a field each variable that a walk reaches, until none does."""
        verdict = decide(Claim(problem.template, problem.extent, partial(self._question, problem, ask)))
        if not verdict.failure:
            return self if verdict.complete else None
        failure, names = verdict.failure, getattr(self, field)
        reached = failure.path.vertices[-1]
        step = self.at(problem.at(failure.horizon), failure.step)
        if reached.name in names or (field == "confounded" and problem.template.number(reached) in step.children):
            return None
        return replace(self, **{field: names | {reached.name}})._closed(problem, field, ask)

    def _question(self, problem: Problem, ask: Callable[["Step"], Question], horizon: int, t: int) -> Question:
        return ask(self.at(problem.at(horizon), t))


class Step:
    """V at one decision, in the latent projection."""

    def __init__(self, door: FrontDoor, process: Process, t: int, outcomes: Set[int]) -> None:
        self._door = door
        self._process = process
        self._t = t
        self.actions = frozenset(process.actions(t))
        self._parents: dict[int, list[int]] = {}
        self.variables = depth_first(sorted(outcomes), self._earlier_variables)[0]
        """V, each before its causes."""
        self.children = {v for v in self.variables if not self.actions.isdisjoint(self._parents[v])}
        self.confounded = self._named(door.confounded) - self.children
        self.mediating = (self._named(door.mediating) | self.children) - self.confounded

    def blocks(self, ends_with_set_action: bool = False) -> list[list[int]]:
        """V in causal order, in the fewest runs that respond in turn to the set action and to the natural one."""
        # A function of the action is never seen beside another action, so no law should be given both.
        defined = self._process.timeline.template.defined or ()
        if ends_with_set_action or any(vertex in defined for vertex in self.children):
            return self._blocks(True)
        return min(self._blocks(True), self._blocks(False), key=len)

    def confounded_with_action(self) -> Question:
        question = self._confounded_with(self.actions | self.confounded)
        if self._between_actions:
            # Joint actions are taken as one vertex, which would lie on a cycle.
            return replace(question, kind=TRIVIAL, sources=self._between_actions, is_target=lambda _: True)
        return question

    def confounded_with_mediators(self) -> Question:
        return self._confounded_with(self.mediating)

    def _blocks(self, ends_with_set_action: bool) -> list[list[int]]:
        """Each variable comes as late as it can."""
        depths = dict.fromkeys(self.variables, 0)
        for vertex in self.variables:
            is_set = (depths[vertex] % 2 == 0) == ends_with_set_action
            depths[vertex] += vertex in (self.confounded if is_set else self.mediating)
            for parent in depths.keys() & self._parents[vertex]:
                depths[parent] = max(depths[parent], depths[vertex])
        count = max(depths.values(), default=0) + 1
        count += count % 2 != ends_with_set_action
        return [sorted(vertex for vertex in depths if depths[vertex] == depth) for depth in reversed(range(count))]

    def _confounded_with(self, sources: Set[int]) -> Question:
        process, others = self._process, set(self.variables) - sources
        given = process.state(self._t).union(self.actions, self.variables)
        return Question(
            process.timeline, CONFOUNDING, sources, others.__contains__, given, (), process.ceiling(self._t)
        )

    @cached_property
    def _between_actions(self) -> set[int]:
        causes = {cause for action in self.actions for cause in self._causes(action)} if len(self.actions) > 1 else ()
        return set(causes) - self.actions

    def _earlier_variables(self, vertex: int) -> list[int]:
        self._parents[vertex] = self._causes(vertex)
        return [parent for parent in self._parents[vertex] if parent not in self.actions]

    def _causes(self, vertex: int) -> list[int]:
        """Its parents among the actions and the observed variables that follow them."""
        timeline = self._process.timeline

        def parents(child: int) -> list[int]:
            own = timeline.neighbours(child, "<-") if child == vertex or not timeline.is_observed(child) else ()
            return [p for p in own if timeline.known(p) == self._t + 1 and self._name(p) not in self._door.inert]

        return [cause for cause in reachable([vertex], parents) if cause != vertex and timeline.is_observed(cause)]

    def _named(self, names: Collection[str]) -> set[int]:
        return {vertex for vertex in self.variables if self._name(vertex) in names}

    def _name(self, vertex: int) -> str:
        template = self._process.timeline.template
        return template.names[template.variable_of(vertex)]
