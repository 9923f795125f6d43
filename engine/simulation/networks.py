"""Mechanisms and policies as conditional tables, for formulas to be evaluated on."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from math import prod
from typing import Final

import numpy as np

from ..arrays import Array
from ..criteria.splits import ByRules
from ..criteria.swig import Swig
from ..errors import Error
from ..expressions.compiling import CompiledExpression, Frame
from ..expressions.draws import NotFinite
from ..expressions.laws import law
from ..expressions.vocabulary import Value, Vocabulary
from ..identification.computing.distributions import Distribution, Network, position
from ..identification.computing.evaluation import CELLS_A_UNIT_KEPT, PolicyFactor
from ..identification.computing.factors import Factor, checked_shape
from ..model.endings import Ending
from ..model.expressions import terms_in
from ..model.mechanisms import NULL, Policy
from ..model.template import Template
from ..model.terms import Term, Vertex
from ..model.timeline import Timeline
from ..policies.rules import Rules
from ..walks.search import Budget
from .limits import limiting_law
from .prelude import Prelude
from .schedule import LOST, Run, Schedule, Slot

_MEMORY: Final = "memory"

Input = Vertex | float
"""A vertex, or a fixed number: the value of `t`, or the 0 that stands for a vertex before step 1."""


def network_of(template: Template, budget: Budget, first: int = 1, losses: Iterable[Ending] = ()) -> Network:
    """The law of the logs, exactly. Those of a running process are wanted from the step `first` on.

    No episode stops. The marks of `losses` have no effects, as in simulated logs.
    """
    schedule = Schedule(template, NULL, endings=losses)
    runs = schedule.runs
    laws: dict[Hashable, Factor] = {}
    domains: dict[Vertex, Sequence[Value]] = {}

    def vertex_of(slot: Slot, k: int) -> Vertex:
        is_indexed = template.is_indexed(template.numbers[slot.name])
        return Vertex(slot.name, (slot.step if slot.is_fixed else k + slot.step) if is_indexed else None)

    if template.is_running:
        prelude = Prelude(schedule)
        start = min(-prelude.depth, first - 1)
        runs = [Run(prelude.step, range(start, 0)), *runs]
        try:
            support, chances = limiting_law(prelude, prelude.memory)
        except NotFinite as cause:
            raise _not_finite(cause) from None
        # One hidden cause holds the joint value of all that the process remembers.
        laws[_MEMORY] = Factor((_MEMORY,), chances)
        for slot, column in support.columns.items():
            vertex = vertex_of(slot, start)
            codes, positions = np.unique(column, return_inverse=True)
            domains[vertex] = schedule.vocabulary.values(slot.name, codes)
            laws[vertex] = Factor((_MEMORY, vertex), np.eye(len(codes))[positions])

    def domain(vertex: Vertex) -> Sequence[Value]:
        if vertex not in domains:
            raise Error(f"the model has no `{vertex}` at horizon {schedule.horizon}")
        return domains[vertex]

    network = Network(laws.__getitem__, domain)
    table_of = cache(_table)
    for stage, steps in runs:
        for k, task in ((k, task) for k in steps for task in stage.tasks):
            if task.target is None or task.target == LOST:
                continue
            budget.spend(20)
            target = vertex_of(task.target, k)
            inputs = [vertex_of(s, k) if isinstance(s, Slot) else float(k + s.step if s else 0) for s in task.inputs]
            parents, columns = _columns(inputs, domain)
            try:
                domains[target], array = table_of(task.formula, target.name, columns)
            except Error:
                if not parents:
                    raise
                # It may fail only on values that never occur together.
                possible = network.marginal(parents, budget) > 0
                domains[target], array = _table(task.formula, target.name, columns, possible)
            budget.spend(array.size // CELLS_A_UNIT_KEPT)
            laws[target] = Factor((*parents, target), array)
    return network


def choice_of(
    policy: Policy,
    timeline: Timeline,
    distribution: Distribution,
    may_leave: bool = False,
    logged_categories: Mapping[str, tuple[str, ...]] | None = None,
) -> PolicyFactor:
    """With `may_leave`, what the policy leaves to `null` has no chances. Otherwise that is an error."""
    template = timeline.template
    rules = Rules(policy, template, timeline.horizon)
    swig = Swig(ByRules(timeline, policy))

    def choice(action: Vertex, state: Sequence[Vertex]) -> Factor:
        t = timeline.step(template.number(action))
        if (expression := rules.at(action.name, t)) is None:
            if may_leave:
                return Factor((action,), np.zeros(len(distribution.domain(action))))
            message = f"{rules.label} leaves `{action}` alone, and this formula sets it"
            raise Error(message, help=f"run `identify {policy.name}`")
        together = [*map(template.vertex, timeline.actions(t))]
        read_here = ((term, v) for term in terms_in(expression) for v in timeline.select_halves(term, t))
        vertices = {term: template.vertex(swig.named(vertex)) for term, vertex in read_here}
        parents = list(dict.fromkeys(vertices.values()))
        for vertex in set(parents).difference(state, together):
            message = f"{rules.label} reads `{vertex}`, which the formula's state does not hold"
            raise Error(message, help="add it there")
        names = {term.name for term in terms_in(expression)} | {action.name}
        categories = {**_categories(names, timeline, t, distribution, parents), **(logged_categories or {})}
        vocabulary = Vocabulary(categories, [expression])
        shape = checked_shape([len(distribution.domain(parent.whole)) for parent in parents])
        places = dict(zip(parents, np.indices(shape).reshape(len(shape), prod(shape)), strict=True))

        def read(term: Term) -> Array:
            if (vertex := vertices.get(term)) is None:
                return np.zeros(())
            return np.asarray(np.array([*map(vocabulary.code, distribution.domain(vertex.whole))])[places[vertex]])

        try:
            rows, taken, chances = rules.chances(t, [action.name], read, prod(shape), vocabulary)
        except NotFinite as cause:
            raise _not_finite(cause) from None
        is_set = ~np.isnan(taken[action.name])
        if not (may_leave or is_set.all()):
            raise Error(
                f"{rules.label} has no row for a state, and this formula does not say what `null` does there",
                help=f"add the missing rows, or log what `{action.name}` depends on and run `identify {policy.name}`",
            )
        logged = distribution.domain(action)
        values = vocabulary.values(action.name, taken[action.name][is_set])
        options = [position(logged, value, action) for value in values]
        array = np.zeros((prod(shape), len(logged)))
        np.add.at(array, (rows[is_set], np.array(options, int)), chances[is_set])
        return Factor((*parents, action), array.reshape(*shape, len(logged)))

    return choice


def _categories(
    names: Iterable[str], timeline: Timeline, t: int, distribution: Distribution, parents: Sequence[Vertex]
) -> dict[str, tuple[str, ...]]:
    """The words of each text variable, from its steps up to t + 1. A lag may reach before step 1, where it has none."""
    template, categories = timeline.template, {}
    for name in names:
        words: set[str] = set()
        copies = map(template.vertex, timeline.copies(template.numbers[name], range(1, t + 2)))
        for vertex in (*copies, *(parent.whole for parent in parents if parent.name == name)):
            with suppress(Error):  # The distribution need not have every step.
                words.update(value for value in distribution.domain(vertex) if isinstance(value, str))
        if words:
            categories[name] = tuple(sorted(words))
    return categories


def _not_finite(cause: NotFinite) -> Error:
    return Error(f"a formula needs finitely many values, but {cause}", help="round it and cap it")


_Columns = tuple[tuple[tuple[Value, ...], ...], tuple[int | tuple[float], ...]]
"""Each parent's values; and for each input, its parent's position or else its fixed number."""


def _columns(inputs: Sequence[Input], domain: Callable[[Vertex], Sequence[Value]]) -> tuple[list[Vertex], _Columns]:
    parents = list(dict.fromkeys(source for source in inputs if isinstance(source, Vertex)))
    sources = tuple(parents.index(source) if isinstance(source, Vertex) else (source,) for source in inputs)
    return parents, (tuple(tuple(domain(parent)) for parent in parents), sources)


def _table(
    formula: CompiledExpression, name: str, columns: _Columns, possible: Array | None = None
) -> tuple[list[Value], Array]:
    """The values that a formula can take, and their chances along the last axis."""
    domains, sources = columns
    shape = checked_shape([*map(len, domains)])
    rows = np.arange(prod(shape)) if possible is None else np.flatnonzero(possible)
    codes = [np.array([*map(formula.vocabulary.code, values)]) for values in domains]
    places = np.unravel_index(rows, shape) if shape else ()
    cells = [codes[source][places[source]] if isinstance(source, int) else np.float64(*source) for source in sources]
    try:
        outcomes = law(formula, Frame(cells, len(rows)))
    except NotFinite as cause:
        raise _not_finite(cause) from None
    values, positions = np.unique(outcomes.values, return_inverse=True)
    array = np.zeros(checked_shape([*shape, len(values)]))
    array.reshape(-1, len(values))[rows[outcomes.rows], positions] = outcomes.chances
    return formula.vocabulary.values(name, values), array
