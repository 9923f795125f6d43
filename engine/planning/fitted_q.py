"""Fitted Q iteration (Ernst, Geurts and Wehenkel 2005), with a rule of a limited kind chosen at each decision:

    Q_k(s, a) = E[R + discount Q_{k+1}(S', rule_{k+1}(S')) | s, a]        rule_k maximises Σ_s weight(s) Q_k(s, rule(s))

Q is always adjusted for the whole state, however little of it the rule may read.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil, log
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array
from ..estimation.bounds.adversary import Continuation
from ..estimation.data.nodes import Node
from ..estimation.nuisance.models import Models
from ..estimation.nuisance.protocol import Limits, Nuisance
from ..estimation.sequential import Visit, outcomes_at
from ..estimation.targets.allowed import forbidden
from ..estimation.targets.targets import Target
from ..model.expressions import Expression
from .dynamic_programming import is_endless

_SETTLED: Final = 0.02
"""The discount at which later rewards no longer change the one rule for all steps."""
_MOST_ITERATIONS: Final = 150
_SWEEPS: Final = 3


class Menu(NamedTuple):
    """What a rule chooses from, by point and option."""

    node: Node
    k: int
    values: Array
    is_supported: Array
    is_allowed: Array
    weights: Array
    """How much each point matters."""

    def penalised(self) -> Array:
        """One point that lacks support outweighs the gains of many, so a rule keeps to what the logs show."""
        worst = np.where(self.is_supported, self.values, np.inf).min(axis=1, keepdims=True)
        values = np.where(self.is_supported, self.values, np.nan_to_num(worst, posinf=0))
        penalty = 100 * (np.ptp(values, axis=1).max() or 1)
        return np.asarray(values - penalty * (~self.is_supported + 1e4 * ~self.is_allowed))


class Rule(NamedTuple):
    chosen: Array
    """The option at each point. One past the logged ones leaves the choice to `null`."""
    expressions: list[Expression]
    """One for each action."""


Revise = Callable[[Menu, Continuation], Menu]


def fitted_rules(
    models: Models, discount: float, choose: Callable[[Menu], Rule], revise: Revise | None = None
) -> Iterator[tuple[range, Node, list[Expression]]]:
    """In tables, later sweeps weigh each state by how often the last sweep's rules reach it."""
    horizon = models.design.stages.horizon
    occupancy = dict[int, Array]()
    is_swept = models.method == "tables" and horizon > 1 and not is_endless(models, discount)
    for _ in range(_SWEEPS - 1 if is_swept else 0):
        occupancy = _occupancy(models, list(_backwards(models, discount, choose, revise, occupancy)))
    for steps, node, rule in _backwards(models, discount, choose, revise, occupancy):
        if rule.expressions:
            yield steps, node, rule.expressions


def _backwards(
    models: Models, discount: float, choose: Callable[[Menu], Rule], revise: Revise | None, occupancy: dict[int, Array]
) -> Iterator[tuple[range, Node, Rule]]:
    stages = models.design.stages
    one = np.ones(1)
    values = np.zeros((0, 1))
    limits = (np.zeros(1), np.zeros(1))
    for span in reversed(stages.spans[1:]):
        number = models.nodes.stages.index(span.stage)
        decision, *losses = models.nodes.of(number)
        runs = [range(k, k + 1) for k in reversed(span.steps)]
        if span is stages.spans[-1] and is_endless(models, discount):
            iterations = min(_MOST_ITERATIONS, ceil(log(_SETTLED) / log(max(discount, _SETTLED))))
            runs = [span.steps[:0]] * (iterations - 1) + [span.steps]
        nuisances = {node: models.of(node) for node in (decision, *losses)}
        visits = [Visit.of(loss, Target.as_logged(loss), nuisances[loss]) for loss in reversed(losses)]
        for steps in runs:
            models.design.study.progress("fitting a policy", 1 - steps.start / stages.horizon)
            values, later = discount * values, (discount * limits[0], discount * limits[1])
            limits = models.ranges[number].before(later, one)
            for visit in visits:
                if len(values) or visit.node.pays.any():
                    own = visit.limits(later, limits)
                    fit = nuisances[visit.node].fit(outcomes_at(visit.node, one, values), visit.supported, own)
                    values = visit.filled(fit.values, own)[0]
            outcomes = outcomes_at(decision, one, values)
            menu = _menu(models, decision, nuisances[decision], steps.start, outcomes, limits, occupancy)
            if revise:
                menu = revise(menu, Continuation(outcomes[:, 0], 1, values[:, 0], limits, later))
            has_choice = bool(decision.options.actions) and (menu.is_supported & menu.is_allowed).any()
            rule = choose(menu) if has_choice else Rule(np.zeros(decision.points.size, int), [])
            values = _values(menu, rule.chosen)
            if steps:
                yield steps, decision, rule


def _menu(
    models: Models, node: Node, nuisance: Nuisance, k: int, outcomes: Array, limits: Limits, occupancy: dict[int, Array]
) -> Menu:
    design, options = models.design, node.options.menu
    shape = node.points.size, options.size
    point, option = np.indices(shape).reshape(2, -1)
    actions = {term: own[option] for term, own in zip(options.actions, options.columns, strict=True)}
    is_allowed = ~forbidden(design.stages, k, node.points, point, actions, design.vocabulary).reshape(shape)
    weights = node.mass
    if k in occupancy and occupancy[k].sum() > 0:
        weights = 0.001 * node.mass + occupancy[k] * node.mass.sum() / occupancy[k].sum()
    values = nuisance.action_values(outcomes, limits) if len(node.rows) else np.zeros(shape)
    logged = node.options.find(options.columns, options.size)[option] if node.options.is_continuum else option
    is_supported = nuisance.supports(point, logged).reshape(shape)
    return Menu(replace(node, options=options), k, values, is_supported, is_allowed, weights)


def _values(menu: Menu, chosen: Array) -> Array:
    """Where the choice has no support, it is taken to be worth what it is on average elsewhere."""
    if not menu.values.size:
        return np.zeros((len(chosen), 1))
    places = np.arange(len(chosen)), chosen
    values, shown = menu.values[places], menu.node.mass * menu.is_supported[places]
    return np.where(menu.is_supported[places], values, np.average(values, weights=shown) if shown.any() else 0)[:, None]


def _occupancy(models: Models, rules: list[tuple[range, Node, Rule]]) -> dict[int, Array]:
    """The chance of each point at each decision, by the tables."""
    occupancy, stages = {}, models.design.stages
    chosen = {steps.start: rule.chosen for steps, _, rule in rules}
    arriving = models.nodes.of(0)[0].mass
    for k in range(stages.horizon + 1):
        occupancy[k] = arriving
        number = models.nodes.stages.index(stages[k])
        nodes = models.nodes.of(number)
        sizes = [*(node.points.size for node in nodes[1:]), models.nodes.following_size(number)]
        for node, size in zip(nodes, sizes, strict=True):
            weights = node.weights
            if node.role == "decision" and k:
                option = chosen[k][node.point]
                weights = weights * ((option == node.option) | (option == node.options.size))
            shares = weights / np.maximum(np.bincount(node.point, weights, node.points.size), 1e-300)[node.point]
            arriving = np.bincount(node.following + 1, arriving[node.point] * shares, size + 1)[1:]
    return occupancy
