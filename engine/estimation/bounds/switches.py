"""How often a policy takes an action for those who would have taken it anyway, and how often for the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from ...arrays import Array, ratio
from ...errors import Error
from ...model.mechanisms import Policy
from ...model.terms import quoted
from ..data.nodes import Node
from ..data.sample import require_room
from ..nuisance.models import Models
from ..nuisance.protocol import Fit
from ..targets.target import Target
from ..targets.targets import Targets
from .losses import WholeStage, whole_stage


class BehaviourPolicy:
    """P(a | s), the logs' own policy at one decision node."""

    def __init__(self, models: Models, node: Node) -> None:
        require_room(max(node.points.size, len(node.rows)) * node.options.size)
        self.models = models
        self.node = node

    @cached_property
    def fit(self) -> Fit:
        """A regression of each option's indicator on the state. Its weights are those of the states alone."""
        node, size = self.node, self.node.options.size
        choosing = node.without_options()
        nuisance = self.models.quick(choosing)
        everywhere = Target.as_logged(choosing)
        if self.models.plan.method == "tables":
            everywhere = everywhere.only(nuisance.supports(everywhere.point, everywhere.option))
        is_taken = node.option[:, None] == np.arange(size)
        return nuisance.fit(is_taken.astype(float), everywhere, (np.zeros(size), np.ones(size)))

    @cached_property
    def chances(self) -> Array:
        """By point and option. 0 where the logs never take it."""
        point, option = np.indices(self.fit.values.shape).reshape(2, -1)
        shown = self.fit.values * self.models.of(self.node).supports(point, option).reshape(self.fit.values.shape)
        return ratio(shown, shown.sum(axis=1, keepdims=True))


class BehaviourPolicies:
    """Each is fitted once, for all policies and strengths. With `may_merge`, see `Merger`."""

    def __init__(self, models: Models, may_merge: bool = False) -> None:
        self.models = models
        self.node: Callable[[int], WholeStage] = cache(partial(whole_stage, models, may_merge=may_merge))
        """The one node of a stage, by its number."""
        self.of: Callable[[Node], BehaviourPolicy] = cache(partial(BehaviourPolicy, models))


@dataclass(frozen=True, eq=False)
class Switches(Target):
    """A target that also says, by point and option, the chance that the policy takes the option..."""

    if_natural: Array
    """...where `null` would have taken it,"""
    if_not: Array
    """and where `null` would have taken another."""
    behaviour: BehaviourPolicy

    @cached_property
    def switched(self) -> Array:
        """The chance that the policy takes the option, and `null` would not have."""
        return np.asarray((1 - self.behaviour.chances) * self.if_not)

    @cached_property
    def unseen_share(self) -> Array:
        """For each row, the share of those given its action whose outcome the logs do not show."""
        node = self.behaviour.node
        rows = node.point, node.option
        total = self.switched[rows] + self.behaviour.chances[rows] * self.if_natural[rows]
        # Where the policy never takes the action, any share would do. This one keeps a regression smooth.
        return np.where(total > 0, ratio(self.switched[rows], total), 1 - self.behaviour.chances[rows])


class SwitchingTargets(Targets):
    """Each decision is one node, whose outcome is all that follows the action until the next state."""

    def __init__(self, policy: Policy, behaviours: BehaviourPolicies) -> None:
        plan = behaviours.models.plan
        super().__init__(policy, plan.stages, plan.nodes, plan.vocabulary, plan.targets[policy.name].sees_null)
        self._behaviours = behaviours

    def _targets(self, k: int) -> list[tuple[Node, Target]]:
        node = self._behaviours.node(self.number_at(k))
        if self._memory.is_used(k):
            raise self._reads_too_much("reads an earlier natural action")
        if not (node.options.actions and node.options.size):
            return [(node, self._logged(node))]
        is_set = all(self.rules.at(action.name, k) is not None for action in node.options.actions)
        if not is_set or self.rules.policy.natural_terms or (self.sees_null and self.lacks_rows):
            return [(node, self._leaving(k, node))]
        target = self._target(k, node)
        chances = target.by_option(node)
        return [
            (node, Switches(**vars(target), if_natural=chances, if_not=chances, behaviour=self._behaviours.of(node)))
        ]

    def _leaving(self, k: int, node: Node) -> Switches:
        """Asks the policy what it would do for each natural action."""
        behaviour = self._behaviours.of(node)
        points = node.points
        size = node.options.size
        if_natural, least, most = (
            np.zeros((points.size, size)),
            np.ones((points.size, size)),
            np.zeros((points.size, size)),
        )
        for natural in range(size):
            chances = self._supposing(k, node, natural)
            is_other = np.arange(size) != natural
            if_natural[:, natural] = chances[:, natural]
            least[:, is_other] = np.minimum(least, chances)[:, is_other]
            most[:, is_other] = np.maximum(most, chances)[:, is_other]
        if (most - least > 1e-9).any():
            raise self._reads_too_much("sets an action for some who would have taken another, and not for the rest")

        chances = behaviour.chances * if_natural + (1 - behaviour.chances) * most
        unlogged = 1 - chances.sum(axis=1)
        chances = np.column_stack([np.where(unlogged > 1e-9, unlogged, 0), chances])
        point, column = np.nonzero(chances)
        option = column - 1
        actions = [np.append(values, np.nan)[option] for values in node.options.columns]
        is_natural = (option < 0) | (most[point, option] == 0)
        columns = point, option, chances[point, column], is_natural
        return Switches(*columns, actions, if_natural, most, behaviour)

    def _reads_too_much(self, fault: str) -> Error:
        return Error(
            f"the policy `{quoted(self.rules.policy.name)}` {fault}, "
            "and a strength of confounding speaks only of all who did not take an action, together",
            help="in each state, let it either set the whole decision or leave it to `null`",
        )
