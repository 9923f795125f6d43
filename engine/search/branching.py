"""Depth-first search for valid states, which branches on the few repairs of a witness and never on subsets.

A witness against a state stays one against every larger state that holds none of its non-colliders, nor its forgotten
end. Each dead end blames some slots, so the search jumps back past the decisions that had no part in it. Until a
state is found, the slots blamed last are decided first, as in a SAT solver, so that a proof stays with one obstacle.
"""

from collections.abc import Callable, Container, Iterator, Sequence
from typing import Final, NamedTuple

from ..criteria import conditions
from ..criteria.checks import CENSORING, Finding
from ..criteria.conditions import ABOUT_MEMORY, CRITERIA
from ..criteria.judge import Judge, with_censoring
from ..horizons.claim import Failure
from ..model.terms import Vertex
from ..walks.search import Budget, Exhausted
from .boundary import EVERY_SLOT, Boundary, Cause, Commitment, DeadEnd, Partial
from .clashes import Clashes
from .slots import Depths, Need, Slots

GOALS: Final = {
    "valid": conditions.THEOREM,
    "sharp": conditions.SHARP,
    "sufficient": ("nested", "sufficient", "unconfounded"),
    "transient": conditions.TRANSIENT,
    "natural": conditions.NATURAL,
}


class Lesson(NamedTuple):
    """A witness, as a rule: a state that meets all of `premises` must meet one of `repairs`."""

    premises: list[Need]
    repairs: list[Need]
    dead_end: DeadEnd


def repairs(slots: Slots, finding: Finding) -> list[Need]:
    """For each slot, the least depth that blocks a witness or remembers its forgotten end."""
    least: dict[int, Need] = {}
    for failure in finding.witnesses:
        path = failure.path
        ends: dict[object, Sequence[Vertex]] = {
            conditions.reward_in_view: path.vertices,
            conditions.parents_in_state: path.vertices[1:],
        }
        forgotten = path.vertices[:1] if finding.broken in ABOUT_MEMORY else ends.get(finding.broken, ())
        colliders = set(path.colliders())
        blockers = (vertex for vertex in path.vertices[1:-1] if vertex not in colliders)
        held = [(vertex, failure.step) for vertex in (*forgotten, *blockers, *failure.unfixing)]
        if finding.broken is conditions.carried_over:  # It was known a step earlier, where a pin can hold it.
            held.append((path.vertices[0], failure.step - 1))
        for vertex, step in held:
            for need in slots.needs_for(vertex, step, failure.horizon):
                least[need.slot] = min(need, least.get(need.slot, need))
    return list(least.values())


def _slots_in(blame: int) -> list[int]:
    return [slot for slot in range(blame.bit_length()) if blame >> slot & 1]


class Branching:
    """What it learns of the model holds within any bounds, so one of these can serve many searches."""

    def __init__(self, slots: Slots, goal: str, span: int) -> None:
        self.slots = slots
        self.criteria = GOALS[goal]
        # Confounding before memory: its lessons are the more general. Censoring is the slowest to judge.
        self._order = (*reversed(self.criteria), *with_censoring(slots.selection, self.criteria)[len(self.criteria) :])
        self.budget = Budget()
        memories = [each for each in CRITERIA[self.criteria[1]] if each in ABOUT_MEMORY]
        self.boundary = Boundary(slots, memories, self.budget, span)
        self.dead_ends: dict[Cause, DeadEnd] = {}
        """The simplest of each cause that was met."""
        self._lessons: list[Lesson] = []
        self._valid: set[Depths] = set()
        self._blamed: list[int] = []
        """Slots, the last blamed first."""
        self._has_found = False

    def begin(self, work: int) -> None:
        """Turn to a new question, with this many steps for it."""
        self.budget.left = work
        self.dead_ends = {}
        self._blamed = []
        self._has_found = False

    def states(
        self,
        low: Sequence[int],
        high: Sequence[int],
        is_hopeless: Callable[[list[int]], bool] = lambda _: False,
        frugal: Container[int] = (),
    ) -> Iterator[Depths]:
        """Valid states within these bounds, among them every minimal one that is not hopeless.

        Meeting each need first finds a state soon. Those of the slots in `frugal` are refused first, and if that is all
        of them, the first state is a minimal one.
        """
        # For each open decision: where it was taken, and the blame for its first branch once that has failed.
        stack: list[tuple[Partial, Commitment, int | None]] = []
        clashes = Clashes(self.budget)

        def remember(blame: int) -> None:
            if blame != EVERY_SLOT:
                clashes.add([decision for _, decision, _ in stack if blame >> decision.need.slot & 1])

        while True:
            try:
                blame = clashes.blame(*stack[-1][:2]) if stack else None
                if blame is None:
                    blame = EVERY_SLOT
                    partial = self.boundary.decide(*stack[-1][:2]) if stack else self.boundary.start(low, high)
                    if not is_hopeless(partial.low):
                        if choice := self._choice(partial):
                            stack.append((partial, Commitment(choice, meet=choice.slot not in frugal), None))
                            continue
                        self._has_found = True
                        self._blamed.clear()
                        yield tuple(partial.low)
            except DeadEnd as dead_end:
                blame = dead_end.blame
                self._note(dead_end)
                remember(blame)
            if blame != EVERY_SLOT and not self._has_found:
                self._blamed = list(dict.fromkeys([*_slots_in(blame), *self._blamed]))
            while stack:
                parent, (need, meet), first_blame = stack.pop()
                if blame >> need.slot & 1:
                    if first_blame is None:
                        stack.append((parent, Commitment(need, not meet), blame))
                        break
                    blame |= first_blame
                    remember(blame)
            else:
                return

    def _choice(self, partial: Partial) -> Need | None:
        """What to decide next. None if the state is valid as it stands."""
        if need := self._repair(partial, self._lessons) or self._suspect(partial) or self.boundary.open_choice(partial):
            return need
        depths = tuple(partial.low)
        if depths not in self._valid:
            self.budget.spend((10 + sum(depths)) * max(20, self.slots.problem.extent.margin))
            judge = Judge(self.slots.selection, self.slots.state(depths), self.budget)
            for finding in map(judge.criterion, self._order):
                if not finding.holds:
                    self._lessons.append(self._lesson(finding, depths))
                    return self._repair(partial, self._lessons[-1:])
                if not finding.complete:
                    raise Exhausted
            self._valid.add(depths)
        return None

    def _suspect(self, partial: Partial) -> Need | None:
        """The slot blamed last among those at which a walk waits."""
        return next((Need(slot, 1) for slot in self._blamed if slot in partial.waiting), None)

    def _repair(self, partial: Partial, lessons: list[Lesson]) -> Need | None:
        """A repair for the tightest lesson that this state still breaks."""
        low, tightest = partial.low, None
        self.budget.spend(len(lessons))
        for premises, wanted, dead_end in lessons:
            if all(low[slot] >= depth for slot, depth in premises) and all(low[slot] < depth for slot, depth in wanted):
                allowed = [need for need in wanted if need.depth <= partial.high[need.slot]]
                if not allowed:
                    if any(self.boundary.is_bottom(partial.high[need.slot]) for need in wanted):
                        self._note(DeadEnd("too deep", dead_end.blame))
                    raise dead_end.with_traceback(None)
                tightest = allowed if tightest is None else min(tightest, allowed, key=len)
        return tightest[0] if tightest else None

    def _lesson(self, finding: Finding, depths: Depths) -> Lesson:
        failure = finding.failure
        wanted = repairs(self.slots, finding)
        assert failure
        is_confounding = finding.broken in (conditions.backdoor, conditions.unconfounded)
        is_confounding |= failure.path.vertices[0].is_natural
        is_loss = finding.broken == CENSORING
        # A loss may hide what is no news, and then a collider that is forgotten breaks nothing.
        is_general = not any(each.path.colliders() for each in finding.witnesses) if is_loss else is_confounding
        opened = [self._opened_by(each, depths) for each in finding.witnesses] if is_general else [None]
        if None not in opened:
            premises = [need for needs in opened for need in needs or ()]
            blame = sum({1 << slot for slot, _ in (*premises, *wanted)})
            blame = EVERY_SLOT if premises and self.boundary.screens_everything else blame
        else:
            premises = [Need(*need) for need in enumerate(depths) if need[1]]
            blame = EVERY_SLOT
        cause: Cause = "censoring" if is_loss else "confounding" if is_confounding else "not allowed"
        return Lesson(premises, wanted, DeadEnd(cause, blame, failure.path, failure.step, failure.horizon))

    def _opened_by(self, failure: Failure, depths: Depths) -> list[Need] | None:
        """All that a confounding path needs of a state: to keep its colliders, and to make its far end news.

        A state that keeps a collider, but for too short a time, leaves the rest of the path open to what it forgot.
        None if that cannot be said of this path.
        """
        path, template = failure.path, self.slots.template
        process = self.slots.problem.at(failure.horizon)
        colliders = path.colliders()
        others = [template.number(v) for v in path.vertices[1:-1] if v not in colliders]
        if (
            any(v.set_by_policy for v in path.vertices)
            or any(v not in failure.given or template.number(v) < 0 for v in colliders)
            or (colliders and any(map(process.timeline.is_action, others)))
        ):
            return None
        held = [(collider, failure.step) for collider in colliders]
        known = process.timeline.known(end := template.number(path.vertices[-1]))
        if not process.payments.is_read(end, known - 1, known - 1):
            held.append((path.vertices[-1], known))
        ways = (self.slots.needs_for(vertex, t, failure.horizon) for vertex, t in held)
        met = ([Need(slot, 1) for slot, depth in needs if depths[slot] >= depth] for needs in ways)
        return [needs[0] for needs in met if needs]

    def _note(self, dead_end: DeadEnd) -> None:
        def complexity(end: DeadEnd) -> tuple[int, int]:
            return end.blame.bit_count(), len(end.path.arrows) if end.path else 0

        self.dead_ends[dead_end.cause] = min(self.dead_ends.get(dead_end.cause, dead_end), dead_end, key=complexity)
