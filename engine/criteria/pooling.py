"""Which steps of a `stationary` model may lend each other their rows.

Σ is a selection vertex (Bareinboim and Pearl 2013), with an arrow into each vertex whose mechanism differs from that
of an ordinary step. Decision k is like every other that passes this, in the split graph of the running process:

    N_{k+1} ⊥ Σ | S_k, A_k

Whatever has a number stands with Σ, since it lies at another distance from each decision: a member such as `L[1]`, the
variables of a subgroup, and having survived the steps before the last. Only an edge from a held member into every
step, as in `A[1] -> Y[t]`, is the same for all.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Final

from ..model.definitions import last_odd_step
from ..model.model import State
from ..model.order import Order
from ..model.pairing import FAR
from ..model.summaries import Definition
from ..model.timeline import Timeline
from ..walks.defined import with_definitions
from ..walks.graph import Arrow
from ..walks.kinds import CONNECTING
from ..walks.search import Question, shortest_walk
from .process import Problem, Process
from .selection import Selection
from .splits import ByNothing
from .swig import Swig

_SIGMA: Final = -FAR


def pooled_steps(selection: Selection, state: State, interims: Collection[str], with_null: bool) -> range:
    """The decisions that are alike. Losses are adjusted for `interims`; `with_null`, natural actions are lent too.

    All that stands with Σ is taken to do so at its earlier steps too. A decision that passes then vouches for the later
    ones, and one that fails where no chain of causes could be as long fails for ever.
    """
    template = selection.template
    assert template.horizon
    if not template.periodic or state.grows:
        return range(0)
    held = state.holding([selection.latest]) if selection.latest else state
    problem = Problem(template.with_start("running").at_horizon(None), held)
    extent = problem.extent
    far = extent.margin + (extent.lag + 1) * len(template.names)
    process = problem.at(far + extent.margin)
    if any(process.timeline.known(vertex) <= far for vertex in process.payments.reads(far) - process.state(far)):
        return range(0)  # The reward reads a numbered term, which at a short horizon the state may hold by its lag.
    diagram = _SelectionDiagram(process, selection, is_fresh=not template.is_running, ordinary=far)

    def differs(k: int) -> bool:
        return shortest_walk(diagram.question(k, interims, with_null)) is not None

    if differs(far):
        return range(0)
    first = 1 + max(filter(differs, range(1, extent.head + 1)), default=0)
    while first > extent.head and differs(first):
        first += 1
    late = (before for before in range(extent.tail + 1) if extent.tail and differs(process.horizon - before))
    return range(first, template.horizon - max(late, default=-1))


class _SelectionDiagram:
    """The split graph with Σ. `ordinary` is a step that lies far from both ends."""

    def __init__(self, process: Process, selection: Selection, is_fresh: bool, ordinary: int) -> None:
        self._process = process
        self._timeline = timeline = process.timeline
        self._template = template = timeline.template
        self._split = Swig(ByNothing(timeline))
        self._selection = selection
        self._order = Order(timeline, selection.endings)
        self._is_fresh = is_fresh
        self._ordinary = ordinary
        self._held = self._early(process.state(ordinary))
        self._lasting = {v: self._early(_causes(timeline, template.at(v, ordinary))) for v in template.periodic}
        """For each recurring variable, the causes that it has at every step."""
        self._last_numbered: dict[int, int] = {}
        """For a variable, the last step at which it stands with Σ."""
        for vertex in self._numbered():
            variable = template.variable_of(vertex)
            self._last_numbered[variable] = max(timeline.step(vertex), self._last_numbered.get(variable, -FAR))
        self._ordinary_steps = {variable: self._steps_alike(variable) for variable in template.periodic}

    def __contains__(self, vertex: int) -> bool:
        return vertex == _SIGMA or vertex in self._split

    def neighbours(self, vertex: int, arrow: Arrow) -> Sequence[int]:
        if vertex == _SIGMA:
            return ()
        own = self._split.neighbours(vertex, arrow)
        whole = self._template.whole(vertex)
        steps = self._ordinary_steps.get(self._template.variable_of(whole))
        if arrow != "<-" or steps is None or vertex != self._split.natural(whole):
            return own
        lasting = self._held & self._lasting[self._template.variable_of(whole)]
        own = [parent for parent in own if parent not in lasting]
        return own if self._timeline.step(whole) in steps else [_SIGMA, *own]

    def question(self, k: int, interims: Collection[str], with_null: bool) -> Question:
        process, timeline, template = self._process, self._timeline, self._template
        members = (term for term in process.members(k) if term.moves or self._is_baseline(template.numbers[term.name]))
        given = {vertex for term in members for vertex in timeline.select(term, k) if self._is_logged(vertex)}
        given.update(process.actions(k))

        sources = process.news(k + 1) | self._final_outcomes(k)
        sources.update(vertex for vertex in self._order.news(k) if template.vertex(vertex).name in interims)
        sources.update(map(self._split.natural, process.actions(k) if with_null else ()))

        def stands_with_sigma(vertex: int) -> bool:
            if vertex == _SIGMA:
                return True
            if vertex in given or vertex != template.whole(vertex):
                return False
            if template.vertex(vertex).name == self._selection.ended:
                return timeline.known(vertex) <= k
            return timeline.step(vertex) <= self._last_numbered.get(template.variable_of(vertex), -FAR)

        question = Question(self, CONNECTING, sources - given, stands_with_sigma, given, ceiling=process.ceiling(k))
        return with_definitions(question, template.defined)

    def _is_baseline(self, variable: int) -> bool:
        return not self._template.is_indexed(variable) and variable not in self._last_numbered

    def _is_logged(self, vertex: int) -> bool:
        """Before step 1, a running process shows its history, though not whether it might have ended there."""
        return vertex >= 0 or not (self._is_fresh or self._template.vertex(vertex).name == self._selection.ended)

    def _final_outcomes(self, k: int) -> set[int]:
        """What only the last reward reads, at decision k: past the end of the logs, those rows stand in for it."""
        horizon, template = self._process.horizon, self._template
        recurring = (v for v in self._process.news(horizon + 1) if template.variable_of(v) in template.periodic)
        return {template.shifted(vertex, k - horizon) for vertex in recurring}

    def _numbered(self) -> Iterator[int]:
        """The early vertices that later decisions read or depend on by their number, with what selects by them."""
        template, timeline = self._template, self._timeline
        pending = self._held.union(*self._lasting.values())
        if self._selection.chosen in template.numbers:
            pending.add(template.numbers[self._selection.chosen])
        seen = set()
        while pending:
            seen.add(vertex := pending.pop())
            if template.is_indexed(template.variable_of(vertex)) or vertex in timeline.settled:
                yield vertex
            if template.variable_of(vertex) not in template.periodic and not timeline.is_action(vertex):
                pending.update(set(timeline.neighbours(vertex, "<-")) - seen)

    def _steps_alike(self, variable: int) -> range:
        """The steps around the ordinary one at which a recurring variable has its mechanism."""
        template, horizon = self._template, self._process.horizon
        rules = [rule for rule in template.model.mechanisms if rule.target.name == template.names[variable]]
        special = {rule.step.at(0, horizon) for rule in rules if rule.step}
        # `stationary` is the user's word for mechanisms. A definition that reads `t` is known to change.
        for rule in (rule for rule in rules if isinstance(rule, Definition) and not rule.step):
            if (odd := last_odd_step(rule.expression)) is None or odd >= self._ordinary:
                return range(0)
            special.update([odd] if odd else [])
        steps = self._process.problem.extent.special_steps(horizon) | {horizon + 1, self._ordinary - 1}
        special.update(step for step in steps if self._has_other_causes(variable, step))
        start = max((step for step in special if step < self._ordinary), default=0 if self._is_fresh else -FAR)
        stop = min((step for step in special if step > self._ordinary), default=FAR)
        return range(0) if start == self._ordinary - 1 else range(start + 1, stop)

    def _has_other_causes(self, variable: int, step: int) -> bool:
        template, timeline = self._template, self._timeline
        vertex = template.at(variable, step)
        if vertex not in timeline:
            return False
        own, usual = (_causes(timeline, template.at(variable, each)) for each in (step, self._ordinary))
        if self._is_fresh and any(cause < 0 for cause in own):
            return True
        lasting = self._lasting[variable]
        return own != lasting.union(template.shifted(cause, step - self._ordinary) for cause in usual - lasting)

    def _early(self, vertices: Iterable[int]) -> set[int]:
        """Of what an ordinary step reads, that which it reads by its number and not by its lag."""
        return {vertex for vertex in vertices if self._timeline.step(vertex) <= self._process.problem.extent.head}


def _causes(timeline: Timeline, vertex: int) -> set[int]:
    """Its parents, and the earlier vertices with which it shares a hidden cause."""
    spouses = (other for other in timeline.neighbours(vertex, "<->") if timeline.step(other) <= timeline.step(vertex))
    return {*timeline.neighbours(vertex, "<-"), *spouses}
