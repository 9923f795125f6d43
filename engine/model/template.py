"""A model, indexed for unrolling.

A vertex is `row * width + variable`. Row 0 holds the unindexed variables, and row k holds step k. The steps 0, -1, ...
of a running process take the rows -1, -2, ..., so a vertex is negative exactly when it lies before step 1.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal, NamedTuple

from ..errors import Error
from ..walks.graph import ARROWS, FLIPPED, Arrow, depth_first, reachable
from .builder import check_use, unknown_variable
from .definitions import defined_throughout
from .expressions import Expression, terms_in
from .extent import Extent
from .model import Edge, Model
from .pairing import SAME_STEP, Pairing, pairing
from .past import Past
from .terms import Half, Index, Term, Vertex, quoted


class Spread(NamedTuple):
    """An edge that is neither one copy nor one copy a step, such as `Sex -> Y[t]` or `L[1..t] -> A[t]`."""

    variable: int
    pairing: Pairing
    edge: Edge


class Template:
    """Each action has two spare numbers, for its halves in a d-SWIG."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._read_variables()
        self.names = list(self._first_use)
        self.numbers = {name: number for number, name in enumerate(self.names)}
        for name in model.params.keys() & self.numbers.keys():
            raise Error(f"`{quoted(name)}` is a param", self._first_use[name].place, "give the variable another name")
        self.latents = frozenset(map(self.declared, model.latents))
        self.assumes_action = not model.actions and "A" in self.numbers and self.numbers["A"] not in self.latents
        actions = (Term("A"),) if self.assumes_action else model.actions
        self.actions = tuple(dict.fromkeys(map(self.declared, actions)))
        for action in actions:
            self.require_observed(action, "an action")
        self.width = max(1, len(self.names) + 2 * len(self.actions))
        self._owners = (*range(len(self.names)), *self.actions, *self.actions)
        self._read_edges()
        self.is_running = model.start == "running" and bool(self.periodic)
        """Whether there are vertices before step 1."""
        self.horizon = model.horizon or self._implied_horizon()
        """The horizon to judge. None is every horizon."""
        defined = frozenset(self.numbers[name] for name in defined_throughout(model) if name in self.numbers)
        self.defined = DefinedVertices(self, defined) if defined else None

    def at_horizon(self, horizon: int | None) -> "Template":
        return Template(replace(self.model, horizon=horizon))

    def with_start(self, start: Literal["fresh", "running"]) -> "Template":
        return Template(replace(self.model, start=start))

    def with_reward(self, reward: Expression) -> "Template":
        """The order within a step stays as it was."""
        return Template(replace(self.model, reward=reward, awaited=None if self.actions else self.awaited))

    @cached_property
    def awaited(self) -> frozenset[str]:
        """With no action at all, a step is the wait for these: what is rewarded on its row."""
        if self.model.awaited is not None:
            return self.model.awaited
        terms = terms_in(self.model.reward) if self.model.reward else []
        is_indexed = any(term.index for term in terms)
        return frozenset(term.name for term in terms if term.moves or not is_indexed).intersection(self.names)

    def hiding(self, names: Container[str]) -> "Template":
        """With these variables latent."""
        hidden = [Term(name) for name in self.observed_names if name in names]
        return Template(replace(self.model, latents=(*self.model.latents, *hidden))) if hidden else self

    @property
    def action_names(self) -> list[str]:
        return [self.names[action] for action in self.actions]

    @property
    def observed_names(self) -> list[str]:
        return [name for variable, name in enumerate(self.names) if variable not in self.latents]

    @property
    def is_static(self) -> bool:
        return not self.periodic and not self.numbered

    def is_indexed(self, variable: int) -> bool:
        return variable in self.periodic or variable in self.numbered

    def has_past(self, name: str) -> bool:
        return self.is_running and self.numbers[name] in self.periodic

    def variable(self, term: Term) -> int:
        """The number of the variable that `term` names, or an error that says what is wrong with it."""
        check_use(term, self._first_use.get(term.name), self.names)
        if term.is_natural and self.numbers[term.name] not in self.actions:
            message = f"`{term.whole}` is not an action, so it has no natural value"
            raise Error(message, term.place, f"write `{term.whole}`")
        return self.numbers[term.name]

    def at_this_step(self, term: Term) -> Term:
        """Where a bare name may stand for a variable that has steps, it is the current one."""
        if term.index is None and self.is_indexed(self.declared(term)):
            return replace(term, index=Term.at(term.name, "t").index)
        return term

    def require_observed(self, term: Term, role: str) -> None:
        if self.numbers[term.name] in self.latents:
            raise latent_in_role(term, role)

    def number(self, vertex: Vertex) -> int:
        """The inverse of `vertex`. Both halves of a split action give the whole."""
        return self.at(self.numbers[vertex.name], vertex.step)

    def at(self, variable: int, step: int | None) -> int:
        """The vertex of a variable at a step, which is None if it is unindexed."""
        if step is None:
            return variable
        return (step if step > 0 else step - 1) * self.width + variable

    def variable_of(self, vertex: int) -> int:
        return vertex % self.width

    def half(self, action: int, half: Half) -> int:
        """The spare number for one half of this vertex."""
        variable = self.variable_of(action)
        first = len(self.names) if half == "set" else len(self.names) + len(self.actions)
        return action - variable + first + self.actions.index(variable)

    def whole(self, vertex: int) -> int:
        """The inverse of `half`. Any other vertex is itself."""
        variable = vertex % self.width
        return vertex - variable + self._owners[variable]

    def step_of(self, vertex: int) -> int | None:
        """The step in a vertex's index, if it has one."""
        row = vertex // self.width
        return row + 1 if row < 0 else row or None

    def shifted(self, vertex: int, by: int) -> int:
        step = self.step_of(vertex)
        return vertex if step is None else self.at(self.variable_of(vertex), step + by)

    def vertex(self, number: int) -> Vertex:
        if 0 <= number < len(self.names):
            return self._unindexed[number]
        variable, step = self.variable_of(number), self.step_of(number)
        if variable < len(self.names):
            return Vertex(self.names[variable], step)
        is_set = variable < len(self.names) + len(self.actions)
        return Vertex(self.names[self._owners[variable]], step, "set" if is_set else "natural")

    @cached_property
    def _unindexed(self) -> list[Vertex]:
        """Made once, since a witness in a large graph has thousands."""
        return list(map(Vertex, self.names))

    @cached_property
    def past(self) -> Past:
        return Past(self.model, {self.names[variable] for variable in self.periodic})

    @cached_property
    def may_cycle(self) -> bool:
        """Whether some unrolling might hold a cycle that the builder, which reads only `[t]` edges, let through."""
        if self.is_static or not (self.extent.head or self.extent.tail):
            return False
        children = defaultdict(list)
        for edge in self.model.edges:
            source, target = edge.source.index, edge.target.index
            later = source and target and source.last.anchor == target.first.anchor and source.last < target.first
            if edge.arrow == "->" and edge.pairings and not later:
                children[edge.source.name].append(edge.target.name)
        return depth_first(list(children), children.__getitem__)[1] is not None

    def declared(self, term: Term) -> int:
        if term.name not in self.numbers:
            raise unknown_variable(term, self.names)
        return self.numbers[term.name]

    def _read_variables(self) -> None:
        self._first_use: dict[str, Term] = {}
        indices: dict[str, set[Index]] = defaultdict(set)
        for edge in self.model.edges:
            for term in (edge.source, edge.target):
                self._first_use.setdefault(term.name, term)
                if term.index:
                    indices[term.name].add(term.index)
        self.periodic: set[int] = set()
        """The variables that exist at every step."""
        self.numbered: dict[int, set[Index]] = {}
        """The variables that exist only where they are written."""
        for number, name in enumerate(self._first_use):
            if name in indices:
                if any(index.mentions("t") for index in indices[name]):
                    self.periodic.add(number)
                else:
                    self.numbered[number] = indices[name]
        self._written = set().union(*indices.values())

    def _read_edges(self) -> None:
        self.single: dict[Arrow, dict[int, list[int]]] = {arrow: {} for arrow in ARROWS}
        """Edges with one copy, from vertex to vertices."""
        self.shifts: dict[Arrow, dict[int, list[int]]] = {arrow: {} for arrow in ARROWS}
        """Edges with one copy a step, from variable to the differences of the vertex numbers."""
        self.spreads: dict[Arrow, dict[int, list[Spread]]] = {arrow: {} for arrow in ARROWS}
        numbers, width = self.numbers, self.width
        pairings: set[Pairing] = set()
        ends_late = False
        for edge in self.model.edges:
            source = numbers[edge.source.name]
            target = numbers[edge.target.name]
            arrow = edge.arrow
            first, second = _only_step(edge.source.index), _only_step(edge.target.index)
            # When an unindexed variable becomes known can then depend on the horizon.
            ends_late |= arrow == "->" and second == 0 and first != 0
            pairings.update(edge.pairings)
            for pairs in edge.pairings:
                if first is not None and second is not None:
                    start, end = first * width + source, second * width + target
                    self.single[arrow].setdefault(start, []).append(end)
                    self.single[FLIPPED[arrow]].setdefault(end, []).append(start)
                elif pairs.lag.low == pairs.lag.high and pairs.repeats:
                    if shift := pairs.lag.low * width + target - source:
                        self.shifts[arrow].setdefault(source, []).append(shift)
                        self.shifts[FLIPPED[arrow]].setdefault(target, []).append(-shift)
                else:
                    self.spreads[arrow].setdefault(source, []).append(Spread(target, pairs, edge))
                    self.spreads[FLIPPED[arrow]].setdefault(target, []).append(Spread(source, pairs.flipped(), edge))
                    ends_late |= arrow == "->" and bool(pairs.target.bounds())
        acts_once = not all(map(self.is_indexed, self.actions))
        special = Extent(head=1 if acts_once else 0, tail=1 if ends_late else 0)
        self.extent = Extent.of(pairings) | extent_of(self._written) | special

    def _implied_horizon(self) -> int | None:
        if not self.actions or not self.periodic.isdisjoint(self.actions):
            return None
        indices = [index for action in self.actions for index in self.numbered.get(action, ())]
        if any(index.mentions("T") for index in indices) or (self.periodic and not indices):
            return None
        # The last decision must not cut short the variables that follow it.
        return max(1, self.extent.head - 1, self.last_rewarded_step(), *(index.last.offset for index in indices))

    def last_rewarded_step(self) -> int:
        """The least horizon at which the reward's numbered steps are known, where their variables recur."""
        terms = terms_in(self.model.reward) if self.model.reward and self.periodic else []
        named = [(term.name, term.index.last.offset) for term in terms if term.index and not term.index.last.anchor]
        children = defaultdict(list)
        for edge in self.model.edges if named else ():
            if edge.arrow == "->" and any(not pairs.meet(SAME_STEP).is_empty() for pairs in edge.pairings):
                children[edge.source.name].append(edge.target.name)
        late = set(reachable(self.action_names, children.__getitem__))
        return max((step if name in late else step - 1 for name, step in named), default=0)


class DefinedVertices:
    """Those that are functions of their parents. The furthest of an unrolled past lack some, and so are left out."""

    def __init__(self, template: Template, variables: frozenset[int]) -> None:
        self.variables = variables
        self._width = template.width
        self._template = template

    @cached_property
    def _first(self) -> int:
        template = self._template
        return template.at(0, 1 - template.past.depth) if template.is_running else 0

    def __contains__(self, vertex: object) -> bool:
        return isinstance(vertex, int) and vertex >= self._first and vertex % self._width in self.variables


def latent_in_role(term: Term, role: str) -> Error:
    fix = "use an observed variable, or take this one out of `latent` if the logs do record it"
    return Error(f"`{quoted(term.name)}` is latent, so it cannot be {role}", term.place, fix)


def extent_of(indices: Iterable[Index]) -> Extent:
    """What these indices make special by naming a step or `T`."""
    anchored = [index for index in indices if index.first.anchor != "t" or index.last.anchor != "t"]
    names_horizon = any(index.mentions("T") for index in anchored)
    past = max([0, *(1 - index.first.offset for index in anchored if not index.first.anchor)])
    return Extent.of(pairing(index, None) for index in anchored) | Extent(past, 0, names_horizon, names_horizon)


def _only_step(index: Index | None) -> int | None:
    if index is None:
        return 0
    return index.first.offset if not index.first.anchor and index.first == index.last else None
