"""What each action is worth where it is confounded: behind a front door, or by an instrument."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ..arrays import Array
from ..estimation.backups.front_door import FrontDoors
from ..estimation.backups.instrument_bounds import WorstKernel
from ..estimation.backups.two_stage import Choices
from ..estimation.bounds.adversary import LOWER
from ..estimation.data.nodes import Node
from ..estimation.hedges.first_stage import FirstStage
from ..estimation.hedges.instruments import Instrumented, decides
from ..estimation.hedges.requirements import WithInstrument
from ..estimation.nuisance.models import Models
from ..estimation.nuisance.protocol import Limits, Nuisance
from ..estimation.sweep import Continuation
from .menus import MeanMenus, Menu, Menus, menu_of


def menus_past_hedge(models: Models) -> Menus:
    return InstrumentMenus(models) if isinstance(models.plan.requirements, WithInstrument) else FrontDoorMenus(models)


class FrontDoorMenus(MeanMenus):
    """Q(s, a) = E[Σ_a' P(a' | s) G_2(s, B_1, a, a') | s, a], in the notation of `backups.front_door`."""

    def __init__(self, models: Models) -> None:
        self._doors = FrontDoors(models.plan)
        super().__init__(self._doors.models)

    def menu(self, decision: Node, continuation: Continuation) -> Menu:
        if not (chain := self._doors.chains.get(decision)):
            return super().menu(decision, continuation)
        first, inner, (chances, _) = chain.nodes[0], chain.inner_values(continuation), chain.behaviour
        outcomes = [chances[first.point, n, None] * inner.after_first(n).outcomes(first) for n in range(chain.size)]
        return menu_of(self._plan, first, self._nuisance(first), np.sum(outcomes, axis=0), continuation)


class InstrumentMenus(MeanMenus):
    """With `additive`, an action is worth its value, and otherwise its lower bound."""

    def __init__(self, models: Models) -> None:
        super().__init__(models)
        self._instrumented = Instrumented(models)
        if self._instrumented.for_bounds:
            self.ranges = self._instrumented.adversary.ranges

    def menu(self, decision: Node, continuation: Continuation) -> Menu:
        if not decides(decision):
            return super().menu(decision, continuation)
        worth = (_LowerBounds if self._instrumented.for_bounds else _Values)(self._instrumented, decision, continuation)
        return menu_of(self._plan, decision, cast("Nuisance", worth), np.zeros((0, 1)), continuation)


class _LowerBounds:
    def __init__(self, instrumented: Instrumented, node: Node, continuation: Continuation) -> None:
        self._kernel = WorstKernel(instrumented.responses(node), instrumented.adversary, LOWER, continuation)

    def action_values(self, outcomes: Array, limits: Limits) -> Array:
        states, options = self._kernel.unseen.shape
        bounds = [[self._kernel.solved(state, sure)[0] for sure in np.eye(options)] for state in range(states)]
        return np.asarray(np.array(bounds)[self._kernel.responses.state])

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        return np.ones(len(point), bool)


class _Values:
    def __init__(self, instrumented: Instrumented, node: Node, continuation: Continuation) -> None:
        stage, options = instrumented.two_stage(node), node.options.menu
        point, option = np.indices((node.points.size, options.size)).reshape(2, -1)
        actions = [column[option] for column in options.columns]
        self._choices = Choices(stage, point, stage.first.coded(option, actions), actions)
        self._values = self._choices.values(stage.fitted(continuation), continuation).reshape(-1, options.size)
        self._usual = _usual_options(stage.first)

    def action_values(self, outcomes: Array, limits: Limits) -> Array:
        return self._values

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        """Where the instrument is too weak to tell any action's effect, the rule keeps to the usual one."""
        is_told = self._choices.is_supported.reshape(self._values.shape)
        return np.where(is_told[point].any(axis=1), is_told[point, option], option == self._usual[point])


def _usual_options(first: FirstStage) -> Array:
    """For each point, the commonest of its cell, or the middle of a range."""
    node = first.node
    if node.options.is_continuum:
        return np.full(node.points.size, node.options.menu.size // 2)
    weights = np.zeros((len(first.cells), node.options.size))
    np.add.at(weights, (first.cell_of[node.point], node.option), node.weights)
    return np.asarray(weights.argmax(axis=1)[first.cell_of])
