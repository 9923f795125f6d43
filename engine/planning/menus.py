"""What a rule chooses from at one decision: the value of each action at each point."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..estimation.data.nodes import Node
from ..estimation.data.rewards import RewardRange
from ..estimation.nuisance.models import Models
from ..estimation.nuisance.protocol import Nuisance
from ..estimation.plan.plan import Plan
from ..estimation.sweep import Continuation
from ..estimation.targets.allowed import forbidden
from ..model.expressions import Expression
from ..model.terms import Term
from .blending import blend_for
from .shortlist import shortlisted


class Menu(NamedTuple):
    """Its tables are by point and option."""

    node: Node
    k: int
    values: Array
    is_supported: Array
    is_allowed: Array
    weights: Array
    """How much each point matters."""
    can_abstain: bool = False
    """Whether its last option leaves the choice to `null`, so that no rule ever needs one without support."""

    @property
    def importance(self) -> Array:
        """The weights, raised so that a penalty counts even at a point that no logged decision starts from."""
        return np.asarray(self.weights + 1e-6 * self.weights.mean())

    def penalised(self) -> Array:
        """One point that lacks support outweighs the gains of many, so a rule keeps to what the logs show."""
        worst = np.where(self.is_supported, self.values, np.inf).min(axis=1, keepdims=True)
        values = np.where(self.is_supported, self.values, np.nan_to_num(worst, posinf=0))
        unit = np.ptp(values, axis=1).max() or 1
        penalties = (1e12 if self.can_abstain else 100) * ~self.is_supported + 1e6 * ~self.is_allowed
        return np.asarray(values - unit * penalties)


class Rule(NamedTuple):
    chosen: Array
    """The option at each point. One past the logged ones leaves the choice to `null`."""
    expressions: list[Expression]
    """One for each action."""


class Menus(Protocol):
    @property
    def ranges(self) -> Sequence[RewardRange]: ...

    def nodes(self, number: int) -> Sequence[Node]:
        """Those of a tally: its decision, and then any losses."""

    def menu(self, decision: Node, continuation: Continuation) -> Menu: ...


class MeanMenus:
    """An action is worth its mean outcome."""

    def __init__(self, models: Models) -> None:
        self._plan = models.plan
        self._nuisance = lru_cache(1)(models.of)
        self._blend = lru_cache(1)(partial(blend_for, models))
        self._shortlisted: dict[Node, Node] = {}
        self._uses = Counter[Node]()
        self.ranges = models.plan.ranges

    def nodes(self, number: int) -> Sequence[Node]:
        return self._plan.nodes.of(number)

    def menu(self, decision: Node, continuation: Continuation) -> Menu:
        outcomes = continuation.outcomes(decision)
        self._uses[decision] += 1
        # The outcomes of steps that share a node differ less and less, so its shortlist is renewed ever more rarely.
        if self._plan.method == "regression" and self._uses[decision].bit_count() == 1:
            self._shortlisted[decision] = shortlisted(decision, outcomes[:, 0])
        node = self._shortlisted.get(decision, decision)
        menu = menu_of(self._plan, node, self._nuisance(node), outcomes, continuation)
        blend = self._blend(node)
        return menu._replace(values=blend(menu.values, outcomes[:, 0])) if blend else menu


def menu_of(plan: Plan, node: Node, nuisance: Nuisance, outcomes: Array, continuation: Continuation) -> Menu:
    options, k = node.options.menu, continuation.k
    shape = node.points.size, options.size
    point, option = np.indices(shape).reshape(2, -1)
    actions = {term: own[option] for term, own in zip(options.actions, options.columns, strict=True)}
    is_allowed = ~forbidden(plan.stages, k, node.points, point, actions, plan.vocabulary).reshape(shape)
    values = nuisance.action_values(outcomes, continuation.limits) if len(node.rows) else np.zeros(shape)
    logged = option if node.options.is_continuum else node.options.find(options.columns, options.size)[option]
    is_supported = nuisance.supports(point, logged, list(actions.values())).reshape(shape)
    return Menu(replace(node, options=options), k, values, is_supported, is_allowed, node.mass)


def members_among(plan: Plan, terms: Iterable[Term], menu: Menu) -> list[int]:
    """The positions of the state's members that these terms cover."""
    select = plan.stages.process.timeline.select
    wanted = {vertex for term in terms for vertex in select(term, menu.k)}
    return [n for n, term in enumerate(menu.node.points.terms) if wanted.issuperset(select(term, menu.k))]
