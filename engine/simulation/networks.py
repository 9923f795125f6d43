"""Mechanisms and policies as conditional tables, for formulas to be evaluated on."""

from collections.abc import Callable, Sequence
from functools import cache
from math import prod

import numpy as np

from ..errors import Error
from ..expressions.compiling import Formula, Frame, inputs_of
from ..expressions.draws import NotFinite
from ..expressions.laws import law
from ..expressions.vocabulary import Vocabulary
from ..identification.distributions import Distribution, Network, Value, position
from ..identification.evaluation import CELLS_A_UNIT_KEPT, Choice
from ..identification.factors import Array, Factor, checked_shape
from ..model.expressions import Time
from ..model.mechanisms import NULL, Policy, rule_at, with_params
from ..model.template import Template
from ..model.terms import Vertex, quoted
from ..model.timeline import Timeline
from ..walks.search import Budget
from .schedule import Schedule, Slot

Input = Vertex | float
"""A vertex, or a fixed number: the value of `t`, or the 0 that stands for a vertex before step 1."""


def network_of(template: Template, budget: Budget) -> Network:
    """The law of the logs, exactly."""
    schedule = Schedule(template, NULL)
    laws: dict[Vertex, Factor] = {}
    domains: dict[Vertex, Sequence[Value]] = {}

    def domain(vertex: Vertex) -> Sequence[Value]:
        if vertex not in domains:
            raise Error(f"the model has no `{vertex}` at horizon {schedule.horizon}")
        return domains[vertex]

    network, table_of = Network(laws.__getitem__, domain), cache(_table)
    for stage, steps in schedule.runs:
        for k, task in ((k, task) for k in steps for task in stage.tasks):
            if task.target is None:
                continue
            budget.spend(20)
            target = _vertex(task.target, k)
            inputs = [_vertex(s, k) if isinstance(s, Slot) else float(k + s.step if s else 0) for s in task.inputs]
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


def choice_of(policy: Policy, timeline: Timeline, distribution: Distribution) -> Choice:
    template, label = timeline.template, f"the policy `{quoted(policy.name)}`"

    def choice(action: Vertex, state: Sequence[Vertex]) -> Factor:
        t = timeline.step(template.number(action))
        if not (rule := rule_at(policy.rules, action.name, t, timeline.horizon)):
            raise Error(
                f"{label} leaves `{action}` alone, and this formula sets it", help=f"run `identify {policy.name}`"
            )
        expression = with_params(rule.expression, template.model.params)
        together = [*map(template.vertex, timeline.actions(t))]
        texts = {v.name: words for v in (*state, *together) if (words := _words(distribution.domain(v)))}
        vocabulary = Vocabulary(texts, [expression])
        read = {leaf: timeline.select(leaf, t) for leaf in inputs_of(expression) if not isinstance(leaf, Time)}
        for vertex in (template.vertex(number) for numbers in read.values() for number in numbers):
            if vertex not in state and vertex not in together:
                raise Error(f"{label} reads `{vertex}`, which the formula's state does not hold", help="add it there")
        formula = Formula(expression, vocabulary, label, action.name in texts)
        inputs: list[Input] = [
            float(t) if isinstance(leaf, Time) else next(map(template.vertex, read[leaf]), 0.0)
            for leaf in formula.inputs
        ]
        parents, columns = _columns(inputs, distribution.domain)
        taken, chances = _table(formula, action.name, columns)
        logged = distribution.domain(action)
        array = np.zeros((*chances.shape[:-1], len(logged)))
        array[..., [position(logged, value, action) for value in taken]] = chances
        return Factor((*parents, action), array)

    return choice


_Columns = tuple[tuple[tuple[Value, ...], ...], tuple[int | tuple[float], ...]]
"""Each parent's values; and for each input, its parent's position or else its fixed number."""


def _columns(inputs: Sequence[Input], domain: Callable[[Vertex], Sequence[Value]]) -> tuple[list[Vertex], _Columns]:
    parents = list(dict.fromkeys(source for source in inputs if isinstance(source, Vertex)))
    sources = tuple(parents.index(source) if isinstance(source, Vertex) else (source,) for source in inputs)
    return parents, (tuple(tuple(domain(parent)) for parent in parents), sources)


def _table(formula: Formula, name: str, columns: _Columns, possible: Array | None = None) -> tuple[list[Value], Array]:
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
        raise Error(f"a formula needs finitely many values, but {cause}", help="round it and cap it") from None
    values, positions = np.unique(outcomes.values, return_inverse=True)
    array = np.zeros(checked_shape([*shape, len(values)]))
    array.reshape(-1, len(values))[rows[outcomes.rows], positions] = outcomes.chances
    return formula.vocabulary.values(name, values), array


def _vertex(slot: Slot, k: int) -> Vertex:
    return Vertex(slot.name, (slot.step or None) if slot.is_fixed else k + slot.step)


def _words(values: Sequence[Value]) -> tuple[str, ...]:
    return tuple(sorted(value for value in values if isinstance(value, str)))
