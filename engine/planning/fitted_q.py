"""Fitted Q iteration (Ernst, Geurts and Wehenkel 2005), with a rule of a limited kind chosen at each decision:

    Q_k(s, a) = E[R + discount Q_{k+1}(S', rule_{k+1}(S')) | s, a]        rule_k maximises Σ_s weight(s) Q_k(s, rule(s))

Q is always adjusted for the whole state, however little of it the rule may read.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Final, NamedTuple

import numpy as np

from ..arrays import Array, ratio
from ..estimation.backups.following import following, onward
from ..estimation.data.nodes import Node
from ..estimation.data.rewards import RewardRange
from ..estimation.ledger import Ledger
from ..estimation.nuisance.models import Models
from ..estimation.sweep import Backup, Continuation, Course, sweep, sweep_backwards
from ..estimation.targets.target import Target
from ..estimation.targets.visits import Visit
from ..model.readers import is_allowed_by_time
from .menus import Menu, Menus, Rule
from .outlook import Outlook
from .settling import are_alike, has_settled
from .writing import Choice, left_to_null

_SWEEPS: Final = 3


def fitted_rules(models: Models, outlook: Outlook, menus: Menus, choose: Callable[[Menu], Rule]) -> list[Choice]:
    """From the last decision to the first. In tables, later sweeps weigh each state by how often it is reached."""
    plan = models.plan
    occupancy = dict[int, Array]()
    is_swept = plan.method == "tables" and plan.stages.horizon > 1 and not outlook.endless
    for _ in range(_SWEEPS - 1 if is_swept else 0):
        learner = _Learner(models, outlook, menus, choose, occupancy)
        sweep(learner.course(), plan.nodes.of(0)[0].mass, max(node.points.size for node in plan.nodes.decisions))
        occupancy = learner.reached
    learner = _Learner(models, outlook, menus, choose, occupancy)
    sweep_backwards(learner.course())
    return list(learner.choices.values())


class _Learner:
    """One sweep. `occupancy` is the chance of each point at each decision, under the last sweep's rules."""

    def __init__(
        self,
        models: Models,
        outlook: Outlook,
        menus: Menus,
        choose: Callable[[Menu], Rule],
        occupancy: dict[int, Array],
    ) -> None:
        self._models = models
        self._outlook = outlook
        self._menus = menus
        self._choose = choose
        self._occupancy = occupancy
        self._latest: _Step | None = None
        self.choices: dict[int, Choice] = {}
        self.reached: dict[int, Array] = {}

    def course(self) -> Course:
        plan, outlook, menus = self._models.plan, self._outlook, self._menus
        last = outlook.endless.start + outlook.iterations - 1 if outlook.endless else plan.stages.horizon

        @cache
        def as_logged(node: Node) -> Backup:
            return partial(following, Visit(node, Target.as_logged(node), self._models.of(node)))

        def backups(k: int) -> Sequence[Backup]:
            decision, *losses = menus.nodes(plan.number_at(k)) if k else plan.nodes.of(0)
            first = partial(self._best, decision) if k else as_logged(decision)
            return [first, *(as_logged(loss) for loss in losses if loss.precedes_reward or k < last)]

        def pays(k: int) -> RewardRange:
            return menus.ranges[plan.number_at(k)]

        return Course(backups, pays, last, [last], outlook.discount, plan.study.progress)

    def _best(self, node: Node, continuation: Continuation) -> "_Chosen":
        k, endless, latest = continuation.k, self._outlook.endless, self._latest
        if latest and latest.node is node and latest.growth is not None:
            growth = self._outlook.discount * latest.growth
            step = latest._replace(values=latest.values + growth, growth=growth)
        else:
            step = self._fitted(node, continuation)
        self._latest = step
        if step.rule.expressions and not (endless and k > endless.start):
            steps = endless if endless and k == endless.start else range(k, k + 1)
            self.choices[k] = Choice(steps, node, step.rule.expressions)
        return _Chosen(node, step.rule.chosen, step.values, continuation, self.reached)

    def _fitted(self, node: Node, continuation: Continuation) -> "_Step":
        k, endless, plan = continuation.k, self._outlook.endless, self._models.plan
        menu = self._menus.menu(node, continuation._replace(k=min(k, endless.start) if endless else k))
        if k in self._occupancy and (total := self._occupancy[k].sum()) > 0:
            menu = menu._replace(weights=0.001 * node.mass + self._occupancy[k] * node.mass.sum() / total)

        if not (node.options.actions and len(node.rows) and (menu.is_supported & menu.is_allowed).any()):
            abstentions = map(left_to_null, node.options.actions if menu.can_abstain else ())
            rule = Rule(np.zeros(node.points.size, int), list(abstentions))
            return _Step(node, rule, menu, _values(menu, rule.chosen))
        later = self._latest
        if not (later and later.node is node and plan.method == "regression" and not is_allowed_by_time(plan.template)):
            rule = self._choose(menu)
            return _Step(node, rule, menu, _values(menu, rule.chosen))
        rule, origin = (later.rule, later.origin) if are_alike(menu, later.origin) else (self._choose(menu), menu)
        values = _values(menu, rule.chosen)
        growth = values - later.values
        is_settled = has_settled(menu, growth, k - 1, plan.study.may_end_early)
        return _Step(node, rule, origin, values, growth if is_settled else None)


class _Step(NamedTuple):
    node: Node
    rule: Rule
    origin: Menu
    """The menu that the rule was chosen from."""
    values: Array
    growth: Array | None = None
    """What the step added to the values, once the rule has settled."""


@dataclass
class _Chosen:
    node: Node
    chosen: Array
    values: Array
    continuation: Continuation
    reached: dict[int, Array]

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        """By the tables. A rule is judged on other episodes, so nothing is booked."""
        node, option = self.node, self.chosen[self.node.point]
        self.reached[self.continuation.k] = arriving
        weights = node.weights * ((option == node.option) | (option == node.options.size))
        shares = ratio(weights, np.bincount(node.point, weights, node.points.size)[node.point])
        return onward(node.following, arriving[node.point] * shares, self.continuation)


def _values(menu: Menu, chosen: Array) -> Array:
    """Where the choice has no support, it is taken to be worth what it is on average elsewhere."""
    if not menu.values.size:
        return np.zeros((len(chosen), 1))
    places = np.arange(len(chosen)), chosen
    values, shown = menu.values[places], menu.node.mass * menu.is_supported[places]
    return np.where(menu.is_supported[places], values, np.average(values, weights=shown) if shown.any() else 0)[:, None]
