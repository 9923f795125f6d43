"""A nested state as a list of depths: for how many decisions each thing is remembered once it is known."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Final, NamedTuple

from ..criteria.process import Problem
from ..criteria.selection import Selection
from ..errors import Error
from ..model.extent import Extent
from ..model.model import State
from ..model.template import Template
from ..model.terms import Step, Term, Vertex

SHORT_HORIZON: Final = 50
"""Up to this horizon, a state that reaches back to step 1 is still worth listing."""

Depths = tuple[int, ...]


class Slot(NamedTuple):
    """A variable at all its steps, or with `vertex` just one vertex."""

    variable: int
    vertex: int | None
    start: int
    """For a variable, the lag of its newest copy that is known. For a vertex, the first decision that knows it."""


class Need(NamedTuple):
    slot: int
    depth: int


def met(depths: Sequence[int]) -> list[Need]:
    """One need for each member."""
    return [Need(slot, level) for slot, depth in enumerate(depths) for level in range(1, depth + 1)]


def _pinned(state: State) -> set[Term]:
    """The fixed members that no bounded lag reaches."""
    at_the_end = (term for step, terms in state.overrides.items() if step.anchor for term in terms)
    return {term for term in (*state.members, *at_the_end) if term.is_fixed}


class Slots:
    """In a regime, whose actions have numbered steps, each vertex is a slot. Otherwise the state is the same at every
    step. Each variable is then a slot, and so is each vertex up to the last numbered step: a pin, such as `L[1]`, which
    is held from when it is known to the end. `numbered` is the last step that the question numbers.

    With a `Selection`, states are judged among its episodes. What it adds is always held, and has no slot.
    """

    def __init__(self, graph: Template | Selection, numbered: int = 0) -> None:
        self.selection = selection = graph if isinstance(graph, Selection) else Selection(graph)
        self.template = template = selection.template
        self.problem = selection.problem(State(""))
        self.problem.extent |= Extent(head=numbered)
        self.is_regime = bool(template.horizon) and template.periodic.isdisjoint(template.actions)
        typical = 2 * self.problem.extent.margin
        horizon = template.horizon if self.is_regime and template.horizon else min(template.horizon or typical, typical)
        self.timeline = self.problem.at(horizon).timeline
        self.all = list(self._vertex_slots() if self.is_regime else self._variable_slots())
        self._of_variable = {slot.variable: n for n, slot in enumerate(self.all) if slot.vertex is None}
        self._of_vertex = {slot.vertex: n for n, slot in enumerate(self.all) if slot.vertex is not None}
        pins = list(self._pin_slots())
        self.pins = {vertex: n for n, (_, vertex, _) in enumerate(pins, len(self.all))}
        """For each vertex that has one, the number of its pin."""
        self.all += pins

    def for_state(self, state: State) -> "Slots":
        """These slots, with pins as far as this state needs them."""
        numbered = max((term.index.last.offset for term in _pinned(state) if term.index), default=0)
        return self if self.is_regime or numbered <= self.problem.extent.head else Slots(self.selection, numbered)

    def __len__(self) -> int:
        return len(self.all)

    @cached_property
    def is_action(self) -> list[bool]:
        return [slot.variable in self.template.actions for slot in self.all]

    def may_hold(self, vertex: int) -> bool:
        """Whether it is for the search to say if a state holds this vertex, or this variable."""
        return self.timeline.is_observed(vertex) and not self.selection.is_added(self.template.vertex(vertex).name)

    def is_pin(self, number: int) -> bool:
        return number >= len(self.all) - len(self.pins)

    def need(self, vertex: int, t: int) -> Need | None:
        """What puts this vertex in the state at step t, other than its pin. None if nothing can."""
        if (number := self._of_vertex.get(vertex)) is not None:
            depth = t - self.all[number].start + 1 if self.is_regime else 1
        elif (number := self._of_variable.get(self.template.variable_of(vertex))) is not None:
            depth = t - self.timeline.step(vertex) - self.all[number].start + 1
        else:
            return None
        return Need(number, depth) if depth > 0 else None

    def needs_for(self, vertex: Vertex, t: int, horizon: int) -> list[Need]:
        """Each way to put this vertex in the state at step t."""
        number = self.template.number(vertex)
        if vertex.half or self.problem.at(horizon).timeline.known(number) > t:
            return []
        needs = [need] if (need := self.need(number, t)) else []
        return [*needs, Need(self.pins[number], 1)] if number in self.pins else needs

    def arrival(self, number: int, t: int) -> int:
        """The vertex of this slot that joins the state at step t, if it is new then."""
        variable, vertex, start = self.all[number]
        if vertex is None:
            return self.template.at(variable, t - start)
        return vertex

    def deepest(self, number: int, largest_lag: int) -> int:
        """The greatest depth at which no member lags by more than this."""
        variable, vertex, start = self.all[number]
        if vertex is None:
            return max(0, largest_lag - start + 1)
        if not self.is_regime:
            return 1
        step = self.timeline.step(vertex) if self.template.is_indexed(variable) else self.timeline.horizon
        return max(0, min(self.timeline.horizon, step + largest_lag) - start + 1)

    def needs(self, state: State) -> set[Need]:
        """What a state of these slots must meet to hold all of this one."""
        problem = Problem(self.template, state)
        horizon, typical = self.template.horizon, 2 * problem.extent.margin
        is_whole = horizon and (self.is_regime or horizon <= max(typical, SHORT_HORIZON))
        process = problem.at(horizon if is_whole and horizon else typical)
        needs = set()
        pinned = _pinned(state)
        for t in range(1, process.horizon + 1) if is_whole or state.overrides else [process.horizon]:
            for term in process.members(t):
                for vertex in process.timeline.select(term, t):
                    need = self.need(vertex, t)
                    if vertex in self.pins and (not need or term in pinned):
                        need = Need(self.pins[vertex], 1)
                    if not need or (not is_whole and need.depth > problem.extent.margin):
                        message = f"a state that is the same at every step, with finite memory, cannot hold `{term}`"
                        raise Error(message, term.place, "name steps relative to `t`, or declare a short `horizon`")
                    needs.add(need)
        return needs

    def holding(self, terms: Sequence[Term]) -> State:
        """A state with these members. A bare name, or a regime's numbered vertex, is held once it is known."""
        for term in terms:
            self.template.variable(term) if term.index else self.template.declared(term)
            self.template.require_observed(term, "in a state")
        on_arrival = [term for term in terms if term.index is None or (self.is_regime and not term.moves)]
        needs = set()
        for term in on_arrival:
            if not (named := self.named(term)):
                raise Error(f"`{term}` is not known before any decision", term.place, "leave it out")
            needs.update([need for need in named if not self.is_pin(need.slot)] or named)
        return self.state(self.depths(needs | self.needs(State("", tuple(t for t in terms if t not in on_arrival)))))

    def named(self, term: Term) -> list[Need]:
        """The least needs that would put one of this term's vertices in a state. A bare name means all its steps."""
        variable = self.template.numbers[term.name]
        needs = []
        for number, (own, vertex, start) in enumerate(self.all):
            if own != variable:
                continue
            step = self.template.step_of(vertex or 0) or 0
            if term.index and term.index.last.anchor == "t" and not self.is_pin(number):
                lag = -term.index.last.offset
                needs.append(Need(number, max(1, lag - start + 1 if vertex is None else step + lag - start + 1)))
            elif term.index is None or term.moves or vertex is None or step in term.index.at(1, self.timeline.horizon):
                needs.append(Need(number, 1))
        pins = [need for need in needs if self.is_pin(need.slot)]
        return pins if pins and term.index and term.is_fixed else needs

    def depths(self, needs: set[Need]) -> Depths:
        depths = [0] * len(self)
        for number, depth in needs:
            depths[number] = max(depths[number], depth)
        return tuple(depths)

    def term(self, need: Need) -> Term:
        """The oldest member that a need adds."""
        variable, vertex, start = self.all[need.slot]
        name = self.template.names[variable]
        if vertex is None:
            return Term.at(name, "t", 1 - start - need.depth)
        if (step := self.template.step_of(vertex)) is None:
            return Term(name)
        # A script cannot number a step before 1.
        return Term.at(name, "", step) if step > 0 else Term.at(name, "t", step - need.depth)

    def members(self, depths: Sequence[int]) -> tuple[Term, ...]:
        """All that is ever held, oldest first."""
        terms = dict.fromkeys(map(self.term, met(depths)))
        return tuple(sorted(terms, key=lambda term: (term.moves, term.offsets())))

    def state(self, depths: Sequence[int], name: str = "S") -> State:
        if not self.is_regime:
            return State(name, self.members(depths))
        steps: dict[Step, tuple[Term, ...]] = {Step("", t): () for t in range(1, self.timeline.horizon + 1)}
        for need in met(depths):
            steps[Step("", self.all[need.slot].start + need.depth - 1)] += (self.term(need),)
        is_one_decision = not any(map(self.template.is_indexed, self.template.actions))
        return State(name, steps[Step("", 1)]) if is_one_decision and len(steps) == 1 else State(name, (), steps)

    def _vertex_slots(self) -> Iterator[Slot]:
        timeline = self.timeline
        for vertex in filter(self.may_hold, timeline.vertices(timeline.first)):
            if timeline.known(vertex) <= timeline.horizon:
                yield Slot(self.template.variable_of(vertex), vertex, timeline.known(vertex))

    def _variable_slots(self) -> Iterator[Slot]:
        template, timeline = self.template, self.timeline
        steps = range(1, timeline.horizon + 1) if template.extent.head or template.extent.tail else [1]
        late = set().union(*map(timeline.late, steps))
        for variable in filter(self.may_hold, range(len(template.names))):
            copies = timeline.copies(variable, range(1, timeline.horizon + 2))
            if variable not in template.periodic and len(copies) == 1 and timeline.known(copies[0]) == 1:
                yield Slot(variable, copies[0], 1)
            elif template.is_indexed(variable):
                yield Slot(variable, None, int(variable in late))

    def _pin_slots(self) -> Iterator[Slot]:
        """With one decision, a pin would only repeat a lag."""
        timeline = self.timeline
        if self.is_regime or timeline.horizon == 1:
            return
        steps = range(1, min(max(1, self.problem.extent.head), timeline.horizon) + 1)
        for variable in filter(self.may_hold, range(len(self.template.names))):
            if self.problem.extent.head or not self.template.is_indexed(variable):
                for vertex in timeline.copies(variable, steps):
                    if vertex not in self._of_vertex and timeline.known(vertex) <= timeline.horizon:
                        yield Slot(variable, vertex, timeline.known(vertex))
