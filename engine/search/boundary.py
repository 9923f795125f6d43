"""What memorylessness forces, once it is decided which variables a state keeps.

Every past copy of a kept variable, and every past action, is either in the state or forgotten. So the state must hold
each one that an open walk reaches from the next news, given all the others: their Markov boundary. That search grows
one decision at a time here. A walk that meets a variable which is still undecided waits there, and so does one that
meets an undecided pin.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Final, Literal, NamedTuple

from ..criteria import conditions
from ..criteria.conditions import Condition
from ..model.pairing import FAR
from ..model.terms import Vertex
from ..model.timeline import PAST
from ..walks.defined import with_definitions
from ..walks.graph import Arrow, reachable
from ..walks.kinds import HEAD, START, STATES, TAIL
from ..walks.search import Budget
from ..walks.walk import Walk
from .anchors import Anchors
from .slots import SHORT_HORIZON, Need, Slots

EVERY_SLOT: Final = -1
_EVERY_VERTEX: Final = range(-FAR, FAR)

Cause = Literal["confounding", "censoring", "endless memory", "not allowed", "too deep"]


class DeadEnd(Exception):
    """No state agrees with the decisions on the slots in `blame`, a bit mask."""

    def __init__(
        self, cause: Cause, blame: int, path: Walk[Vertex] | None = None, step: int = 0, horizon: int = 0
    ) -> None:
        self.cause = cause
        self.blame = blame
        self.path = path
        self.step = step
        self.horizon = horizon


class Scene:
    """The memory question at one step, with each node's moves worked out once."""

    def __init__(self, slots: Slots, memory: Condition, horizon: int, t: int) -> None:
        self.slots = slots
        self.t = t
        self.process = process = slots.problem.at(horizon)
        self.question = with_definitions(memory(process, t), slots.template.defined)
        self.starts_at_news = memory is not conditions.natural_behaviour
        self._actions = () if memory in conditions.IN_SPLIT_GRAPH else process.actions(t)
        # What lies before step 1 may never have been in the state, so walks through it force nothing.
        self._if_free = replace(self.question, avoid=PAST)
        self._if_held = replace(self._if_free, given=_EVERY_VERTEX)
        self._places: dict[int, Position] = {}

    def place(self, node: int) -> "Position":
        if not (place := self._places.get(node)):
            vertex, timeline = node // STATES, self.process.timeline
            is_natural = vertex != timeline.template.whole(vertex)
            is_past = timeline.known(vertex) <= self.t and self.slots.may_hold(vertex) and not is_natural
            is_avoided = vertex in self.question.avoid and node % STATES != START
            place = self._places[node] = Position(
                self.slots.need(vertex, self.t) if is_past else None,
                self.slots.pins.get(vertex) if is_past else None,
                is_past,
                self.question.is_target(vertex) if is_natural else vertex in self._actions,
                [] if is_avoided else list(self._if_free.successors(node)),
                list(self._if_held.successors(node)) if is_past else [],
                node % STATES == TAIL and vertex in (self.slots.template.defined or ()),
            )
        return place


class Position(NamedTuple):
    need: Need | None
    pin: int | None
    is_past: bool
    is_decision: bool
    """Whether an arrowhead into it is confounding that the criterion forbids."""
    moves_if_free: list[tuple[int, Arrow]]
    moves_if_held: list[tuple[int, Arrow]]
    may_be_fixed: bool
    """Whether it is defined, and the walk has yet to show that the state does not fix it."""


class WalkEnd(NamedTuple):
    """The end of a walk from the news."""

    scene: Scene
    node: int
    arrow: Arrow
    previous: "WalkEnd | None"

    def trail(self) -> list["WalkEnd"]:
        links = [self]
        while links[-1].previous:
            links.append(links[-1].previous)
        return links[::-1]

    def passes_a_decision(self) -> bool:
        return any(self.scene.place(earlier.node).is_decision for earlier in self.trail()[:-1])


class Commitment(NamedTuple):
    """To meet a need, or never to."""

    need: Need
    meet: bool


@dataclass
class Partial:
    """Each slot's depth lies in `low..high`. It is kept if `low` is above 0, and left out if `high` is 0."""

    low: list[int]
    high: list[int]
    seen: set[tuple[Scene, int]]
    waiting: dict[int, tuple[WalkEnd, ...]]
    kept: list[int]
    """In the order in which that was settled."""
    required: frozenset[int] = frozenset()
    """The slots that the question or the reward asks for."""

    def has_taken(self, decision: Commitment) -> bool:
        (slot, depth), meet = decision
        return self.low[slot] >= depth if meet else self.high[slot] < depth

    def copy(self) -> "Partial":
        low, high, kept = self.low.copy(), self.high.copy(), self.kept.copy()
        return Partial(low, high, self.seen.copy(), self.waiting.copy(), kept, self.required)


class Boundary:
    def __init__(self, slots: Slots, memories: Sequence[Condition], budget: Budget, span: int) -> None:
        """`span` is how many steps back walks are followed, beyond the model's margin."""
        self.slots = slots
        self.budget = budget
        self.screens_everything = conditions.sufficient in memories
        template, extent = slots.template, slots.problem.extent
        self.is_short = slots.is_regime or (template.horizon or SHORT_HORIZON + 1) <= SHORT_HORIZON
        self.far = span + extent.margin + SHORT_HORIZON * self.is_short
        if template.is_running and self.is_short and not slots.is_regime:
            # No state can hold all of the past, and each depth there takes a check of its own.
            self.far = template.past.depth + extent.reach
        horizon = template.horizon if self.is_short and template.horizon else 2 * self.far + extent.margin
        horizon = min(horizon, template.horizon or horizon)
        if self.is_short and extent.head:
            steps = range(1, horizon + 1)
        else:
            # Without numbered steps, what fails at one step fails at each later one with the same future.
            steps = range(max(1, horizon - (extent.reach + extent.tail if extent.tail else 1)), horizon + 1)
        asked = [t for t in steps if t < horizon or extent.tail or self.is_short]
        self.scenes = [Scene(slots, memory, horizon, t) for t in asked for memory in memories]
        self._anchors = Anchors(slots, horizon)

    def start(self, low: Sequence[int], high: Sequence[int]) -> Partial:
        partial = Partial([0] * len(low), list(high), set(), {}, [])
        links = [WalkEnd(scene, node, "->", None) for scene in self.scenes for node in scene.question.starts()]
        needs = [Need(*need) for need in enumerate(low) if need[1]]
        for scene in self.scenes:
            for vertex in scene.process.payments.reads(scene.t):
                need, pin, *_ = scene.place(vertex * STATES)
                # Over a short horizon, either would do. Over a long one, no lag reaches a pin's step.
                if pin is not None and not self.is_short:
                    needs.append(Need(pin, 1))
                elif need and pin is None:
                    needs.append(need)
        partial.required = frozenset(need.slot for need in needs)
        for need in needs:
            if need.depth > partial.high[need.slot]:
                raise DeadEnd("not allowed", 0)
            links += self._deepen(partial, need)
        self._spread(partial, links)
        return partial

    def decide(self, partial: Partial, decision: Commitment) -> Partial:
        child = partial.copy()
        (need, meet) = decision
        if meet:
            self._spread(child, self._deepen(child, need))
        else:
            child.high[need.slot] = need.depth - 1
            self._spread(child, list(child.waiting.pop(need.slot, ())) if need.depth == 1 else [])
        return child

    def open_choice(self, partial: Partial) -> Need | None:
        """An undecided slot on a walk that would break memorylessness if all undecided slots were left out."""
        low, is_action = partial.low, self.slots.is_action
        waiting = (
            (slot, link.scene, link.scene.place(link.node).moves_if_free)
            for slot, links in reversed(partial.waiting.items())
            for link in links
        )
        further: list[tuple[int, Scene, list[tuple[int, Arrow]]]] = []
        seen = set()
        for slot, scene, moves in chain(waiting, further):
            for node, _ in moves:
                if (key := (scene, node)) in seen or key in partial.seen:
                    continue
                seen.add(key)
                need, pin, is_past, _, onward, moves_if_held, may_be_fixed = scene.place(node)
                is_screened = self.screens_everything and not may_be_fixed
                if pin is not None and low[pin]:
                    onward = moves_if_held
                elif is_past and (is_screened or (need and (low[need.slot] or is_action[need.slot]))):
                    if not need or need.depth > low[need.slot]:
                        self.budget.spend(len(seen) + len(partial.waiting))
                        return Need(slot, 1)
                    onward = moves_if_held
                further.append((slot, scene, onward))
        self.budget.spend(len(seen) + len(partial.waiting))
        return None

    def is_bottom(self, depth: int) -> bool:
        """Whether a bound on a depth is only where the search stops looking, and not the user's."""
        return depth in (self.far, self.far + 1)

    def _deepen(self, partial: Partial, need: Need) -> list[WalkEnd]:
        """Raise a depth, and give the walks that can now go on."""
        slot = need.slot
        links: list[WalkEnd] = []
        if not partial.low[slot]:
            partial.kept.append(slot)
            links += partial.waiting.pop(slot, ())
            for scene in (scene for scene in self.scenes if scene.starts_at_news):
                process = scene.process
                news = self.slots.arrival(slot, scene.t + 1)
                if scene.t < process.horizon and news in process.timeline and process.is_new(news, scene.t + 1):
                    links.append(WalkEnd(scene, news * STATES + START, "->", None))
        partial.low[slot] = max(partial.low[slot], need.depth)
        return links

    def _spread(self, partial: Partial, links: list[WalkEnd]) -> None:
        low = partial.low
        high = partial.high
        seen = partial.seen
        is_action = self.slots.is_action
        for link in links:
            scene = link.scene
            need, pin, is_past, is_decision, moves, moves_if_held, may_be_fixed = scene.place(link.node)
            is_screened = self.screens_everything and not may_be_fixed
            if is_decision and link.node % STATES == HEAD:
                self._refuse_back_door(partial, link)
            if pin is not None and low[pin]:
                moves = moves_if_held
            elif pin is not None and high[pin]:
                partial.waiting[pin] = (*partial.waiting.get(pin, ()), link)
                continue
            elif is_past and (is_screened or (need and (low[need.slot] or is_action[need.slot]))):
                if not need or need.depth > low[need.slot]:
                    # What is fixed may be forgotten. Only a whole state shows whether it is, so the judge decides.
                    # Far from the start its later copies are fixed too, and a minimal state holds none unless it must.
                    may_stay = self.is_short or not need or need.slot in partial.required
                    if may_be_fixed and may_stay and self._can_be_fixed(scene, link.node // STATES):
                        continue
                    links += self._deepen(partial, self._affordable(partial, link, need))
                moves = moves_if_held
            elif need and high[need.slot]:
                partial.waiting[need.slot] = (*partial.waiting.get(need.slot, ()), link)
                continue
            for successor, arrow in moves:
                if (scene, successor) not in seen:
                    seen.add((scene, successor))
                    links.append(WalkEnd(scene, successor, arrow, link))
        self.budget.spend(20 + len(links) + len(seen) // 50)

    def _can_be_fixed(self, scene: Scene, vertex: int) -> bool:
        """Whether some state fixes this defined vertex, though it forgets it and so its earlier copies."""
        template, timeline = self.slots.template, scene.process.timeline
        variable = template.variable_of(vertex)

        def may_be_held(cause: int) -> bool:
            return cause in self.slots.pins or (template.variable_of(cause) != variable and self.slots.may_hold(cause))

        def unheld_causes(own: int) -> list[int]:
            return [cause for cause in timeline.neighbours(own, "<-") if not may_be_held(cause)]

        for cause in reachable([vertex], unheld_causes):
            # A recursion is fixed only by all of a fresh past, which is too much unless the horizon is short.
            is_recursion = cause != vertex and template.variable_of(cause) == variable
            if cause not in (template.defined or ()) or (is_recursion and (template.is_running or not self.is_short)):
                return False
        return True

    def _affordable(self, partial: Partial, link: WalkEnd, need: Need | None) -> Need:
        if need and not self.is_short and need.depth > 1 and self._can_be_drawn_out(link.trail()):
            raise self._dead_end("endless memory", partial, link)
        if not need or need.depth > partial.high[need.slot]:
            is_bottom = need and self.is_bottom(partial.high[need.slot])
            raise self._dead_end("too deep" if is_bottom else "not allowed", partial, link)
        return need

    def _refuse_back_door(self, partial: Partial, link: WalkEnd) -> None:
        if not link.passes_a_decision():
            raise self._dead_end("confounding", partial, link)

    def _can_be_drawn_out(self, trail: list[WalkEnd]) -> bool:
        """Whether the same walk, at later steps, ends as far back as one likes.

        It can if its last stretch lies wholly in the past and begins with a loop that goes back, or with an edge that
        has no bound on its lag.
        """
        scene, extent = trail[0].scene, self.slots.problem.extent
        timeline, width = scene.process.timeline, scene.process.timeline.width
        steps = [timeline.step(link.node // STATES) for link in trail]
        is_plain_past = [
            timeline.known(link.node // STATES) <= scene.t and step <= timeline.horizon - extent.tail
            for link, step in zip(trail, steps, strict=True)
        ]
        stretch = max((n + 1 for n, is_plain in enumerate(is_plain_past) if not is_plain), default=0)
        latest: dict[int, int] = {}
        for n, (link, step) in enumerate(zip(trail, steps, strict=True)):
            if n >= max(1, stretch) and step and (not steps[n - 1] or steps[n - 1] - step > extent.lag):
                return True
            if 0 < step <= extent.head:
                return False
            if n >= stretch and latest.setdefault(link.node % (width * STATES), step) > step:
                return True
        return False

    def _dead_end(self, cause: Cause, partial: Partial, link: WalkEnd) -> DeadEnd:
        trail = link.trail()
        scene = link.scene
        blame = EVERY_SLOT if self.screens_everything else sum({1 << s for s in self._blamed(cause, partial, trail)})
        walk = Walk(tuple(link.node // STATES for link in trail), tuple(link.arrow for link in trail[1:]))
        path = self.slots.selection.trimmed(walk.reversed().path().map(self.slots.template.vertex))
        return DeadEnd(cause, blame, path, scene.t, scene.process.horizon)

    def _blamed(self, cause: Cause, partial: Partial, trail: list[WalkEnd]) -> Iterator[int]:
        """The slots on a walk, with its anchor for each one that the walk could do without."""
        first, last = trail[0], trail[-1]
        for link in trail:
            vertex = link.node // STATES
            if need := self.slots.need(vertex, link.scene.t + (link is first)):
                # A later start would find the decision in the state, and a later end might be within reach.
                is_fixed = last.passes_a_decision() if link is first else link is last and cause != "endless memory"
                is_kept = partial.low[need.slot] > 0
                yield self._anchors.of(need.slot, partial.kept) if is_kept and not is_fixed else need.slot
            if (pin := self.slots.pins.get(vertex)) is not None:
                yield pin
