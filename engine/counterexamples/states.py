"""For a state that fails its check: a binary model in which the g-formula through that state gives the wrong value.

The tables start at random, with the edges of the open path among each vertex's few parents. Each chance is then pushed
to whichever end widens the gap, and what the gap does not need is dropped.
"""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from typing import Final, NamedTuple

import numpy as np

from ..criteria.conditions import SHARP
from ..horizons.claim import Failure
from ..identification.computing.factors import Factor, TooLarge
from ..identification.deciding.policies import PolicyQuery
from ..identification.verification import POLICY, RandomModel, World, on_binary_values
from ..model.endings import Ending
from ..model.expressions import Expression, Number, Operation, terms_in
from ..model.terms import Vertex
from ..walks.graph import reachable
from ..walks.search import Budget, Exhausted
from .examples import Example, HiddenCauses, NotFound, coin

WORK: Final = 60_000
"""In the units of an evaluation, at each horizon: about a second."""
_STARTS: Final = 12
_PARENTS: Final = 3
_ENDS: Final = (0.05, 0.95)
_VARYING: Final = 8
"""The variables that vary, unless the open path has more. The others are held at 1."""
_LONGER: Final = 2
"""How many more decisions the fault may need to reach a reward."""

_Tables = dict[tuple[Hashable, bool], Factor]
"""The chance of a 1, for each vertex in the logs and for each action under the policy."""


class Bias(NamedTuple):
    example: Example
    truth: float
    naive: float


def against_state(query: PolicyQuery) -> Bias | NotFound:
    if query.judge(query.problem).meets(SHARP).holds:
        return NotFound("the state passes `check sharp`, so its value is right in every model of this graph")
    template = query.declared.with_start("fresh")
    for each in (template.at_horizon(None), template) if not template.extent.head else (template,):
        fresh = PolicyQuery(each, query.subject, query.endings)
        if failure := fresh.judge(fresh.problem).meets(SHARP).failure:
            break
    else:
        return NotFound("the state fails only through the unlogged past, for which a script cannot give mechanisms")
    if not template.model.reward:
        timeline = fresh.problem.at(failure.horizon).timeline
        seen = (v for v in failure.path.vertices if v.name in template.observed_names)
        outcomes = [v.whole for v in seen if v.name not in template.action_names]
        last = max(outcomes, key=lambda vertex: timeline.known(timeline.template.number(vertex)), default=None)
        template = template.with_reward(last.term) if last else template
    longest = min(template.horizon or failure.horizon + _LONGER, failure.horizon + _LONGER)
    for horizon in range(failure.horizon, longest + 1) if template.model.reward else ():
        asked = on_binary_values(PolicyQuery(template.at_horizon(horizon), query.subject, query.endings))
        with suppress(TooLarge):
            if found := _Search(asked, failure).run():
                return found
    return NotFound("a brief search of binary models found no bias, and a state that fails may still be right")


class _Model(RandomModel):
    """It draws the tables that it was not given."""

    def __init__(self, search: "_Search", tables: _Tables, seed: int) -> None:
        super().__init__(search.process.timeline, seed, search.budget, search.constants)
        self.tables = tables
        self._linked = search.linked
        self._random = np.random.default_rng(seed)

    def draw(self, variable: Hashable, parents: Sequence[Hashable], *stream: int) -> Factor:
        if self.is_constant(variable):
            return super().draw(variable, parents, *stream)
        if (key := (variable, stream[0] == POLICY)) not in self.tables:
            varying = [parents[n] for n in self._random.permutation(len(parents)) if not self.is_constant(parents[n])]
            varying.sort(key=lambda parent: (parent, variable) not in self._linked)
            kept = varying[: max(_PARENTS, sum((parent, variable) in self._linked for parent in varying))]
            chances = self._random.choice([0.1, 0.2, 0.3, 0.7, 0.8, 0.9], [2] * len(kept))
            self.tables[key] = Factor(tuple(kept), np.asarray(chances))
        table = self.tables[key]
        return Factor((variable, *table.axes), np.stack([1 - table.array, table.array]))


class _Search:
    def __init__(self, query: PolicyQuery, failure: Failure) -> None:
        assert query.template.horizon
        self.query = query
        self.process = query.problem.at(query.template.horizon)
        self.budget = Budget(WORK)
        path = failure.path.map(lambda vertex: vertex.whole)
        self.linked: set[tuple[Hashable, Hashable]] = set()
        """The edges of the open path, each as a cause and its effect."""
        for left, arrow, right in zip(path.vertices, path.arrows, path.vertices[1:], strict=False):
            if arrow != "<->":
                self.linked.add((left, right) if arrow == "->" else (right, left))
            else:
                cause = frozenset(map(query.template.number, (left, right)))
                self.linked |= {(cause, left), (cause, right)}
        self.constants = self._far_from(path.vertices)
        self._best: _Tables = {}
        self._values = 0.0, 0.0

    def run(self) -> Bias | None:
        with suppress(Exhausted):
            for seed in range(_STARTS):
                self._try({}, seed, 1.0)
            for _ in range(2 * (self._gap > 1e-9)):
                for key in list(self._best):
                    for entry, end in product(np.ndindex(self._best[key].array.shape), _ENDS):
                        if (chances := self._best[key].array.copy())[entry] != end:
                            chances[entry] = end
                            self._try(self._best | {key: self._best[key]._replace(array=chances)}, 0, 1.001)
        if self._gap <= 1e-9:
            return None
        self.budget.left = WORK
        with suppress(Exhausted):
            for key in list(self._best):
                while any(self._try(self._best | {key: table}, 0, 0.999) for table in _simpler(self._best[key])):
                    pass
        return Bias(self._example(), *self._values)

    @property
    def _gap(self) -> float:
        return abs(self._values[0] - self._values[1])

    def _try(self, tables: _Tables, seed: int, factor: float) -> bool:
        """Keeps the model if its gap is above so many times the best one's."""
        world = World(self.query, self.process, _Model(self, tables, seed), has_gaps=False)
        with np.errstate(invalid="ignore"):  # A law may be given an event with no chance, and then has no weight.
            truth, naive = world.truth(), world.naive()
        if is_better := abs(truth - naive) > factor * self._gap:
            self._best, self._values = tables, (truth, naive)
        return is_better

    def _far_from(self, path: Sequence[Vertex]) -> set[str]:
        """The variables that neither the path, the reward nor an ending needs, past the few nearest to the path."""
        template, timeline = self.query.template, self.process.timeline
        paid = (v for k in range(1, self.process.horizon + 1) for v in self.process.payments.reads(k))
        needed = {template.vertex(vertex).name for vertex in paid} | {vertex.name for vertex in path}
        needed |= {*template.action_names, *(name for ending in self.query.endings for name in _read_by(ending))}
        starts = (template.number(vertex) for vertex in path if vertex.name in template.numbers)
        for vertex in reachable(starts, lambda v: [*timeline.neighbours(v, "->"), *timeline.neighbours(v, "<-")]):
            if len(needed) < _VARYING:
                needed.add(template.vertex(vertex).name)
        return set(template.names) - needed

    def _example(self) -> Example:
        template, timeline = self.query.declared, self.process.timeline
        hidden = HiddenCauses(template)

        def named(axis: Hashable) -> Vertex:
            return axis if isinstance(axis, Vertex) else hidden[axis]

        def chance(table: Factor) -> Expression:
            if not table.axes:
                return Number(float(table.array))
            no, yes = (chance(table.at({table.axes[0]: value})) for value in (0, 1))
            return yes if yes == no else Operation("if", (named(table.axes[0]).term, yes, no))

        vertices = map(template.vertex, timeline.vertices())
        laws = {vertex: Number(1) if vertex.name in self.constants else coin() for vertex in vertices}
        rules: dict[Vertex, Expression] = {}
        read = {axis for table in self._best.values() for axis in table.axes}
        for (variable, is_rule), table in self._best.items():
            if isinstance(variable, Vertex) or variable in read:
                (rules if is_rule else laws)[named(variable)] = Operation("bernoulli", (chance(table),))
        laws |= {cause: coin() for cause in hidden.values() if cause not in laws}
        return Example.of(template, laws, rules, self.query.endings)


def _read_by(ending: Ending) -> list[str]:
    return [term.name for term in terms_in(ending.condition or Number(0))]


def _simpler(table: Factor) -> Iterator[Factor]:
    """A fair coin, and then the table without each parent."""
    if table.axes or table.array != 0.5:
        yield Factor((), np.array(0.5))
    yield from (table.at({axis: value}) for axis in table.axes for value in (0, 1))
