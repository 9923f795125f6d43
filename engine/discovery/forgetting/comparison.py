"""Learns and values a policy for each state, fold by fold. `compare_states` is the way in.

A state that is compared need not be valid, since one larger state adjusts for all of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Final, NamedTuple

from ...estimation.analysis import analyse
from ...estimation.backups.courses import sweep_policy
from ...estimation.backups.following import following
from ...estimation.data.nodes import Node
from ...estimation.evaluation import headline, targets_for
from ...estimation.inference.estimate import Estimate
from ...estimation.nuisance.models import Models
from ...estimation.nuisance.protocol import Nuisance
from ...estimation.plan.designing import required_design
from ...estimation.plan.plan import Design, Plan
from ...estimation.plan.planner import continuous_variable, plan_for
from ...estimation.plan.state_search import causes_of_actions
from ...estimation.study import Estimand
from ...estimation.sweep import Continuation
from ...model.mechanisms import Policy
from ...model.model import State
from ...planning.fitted_q import fitted_rules
from ...planning.hedges import menus_past_hedge
from ...planning.menus import MeanMenus, Menu, Rule, members_among
from ...planning.outlook import outlook_for
from ...planning.policy_tree import PolicyTree
from ...planning.writing import as_policy
from .additivity import actions_add_up
from .approximation import finite_design, is_approximate, reach, shortened
from .folds import Fold, averaged, folds_of
from .smoothing import ShrunkValues, SmoothedTables, can_smooth

_DEPTH: Final = 12
"""Compared rules are trees. One with a depth is searched harder, which is cheap for the few levels of tables."""


class Comparison(NamedTuple):
    values: list[Estimate]
    """For each state, the mean over the folds."""
    policies: list[tuple[Policy, ...]]
    """By fold and state."""
    horizon: int
    episodes: float
    notes: list[str]


def compare_states(estimand: Estimand, states: Sequence[State], discount: float) -> Comparison:
    folds = folds_of(estimand.study)
    everything = State("S").holding(term for state in states for term in state.terms)
    design = finite_design(replace(estimand, reads=everything))
    short = shortened(design) if is_approximate(design) else None
    design = short or design
    adds_up = actions_add_up(design, is_approximate(design))
    # What smoothing misses of a lasting cause would add up over a long horizon.
    may_smooth = not is_approximate(design) or design.stages.horizon <= reach(design)
    whole = _smoothed_plan(design, adds_up) if may_smooth else None
    plan = whole or plan_for(design, None)
    options = replace(estimand.options, state=design.adjustment.state, method=plan.method, anyway=design.is_biased)
    asked = replace(design.estimand, options=options)

    def models_of(plan: Plan) -> Models:
        return _Smoothed(plan, adds_up) if whole else Models(plan)

    def judged(fold: Fold) -> tuple[tuple[Policy, ...], list[Estimate]]:
        training = replace(asked, share=replace(fold, is_training=True), stretch=fold.stretch)
        models = models_of(plan_for(replace(design, estimand=training), None))
        policies = tuple(_best_policy(models, state, discount) for state in states)
        held_out = required_design(replace(training, share=fold, policies=policies))
        return policies, _values(models_of(plan_for(held_out, None)))

    policies, values = zip(*map(judged, folds), strict=True)
    notes = [reason.text for reason in plan.reasons if reason.is_note]
    if design.is_biased:
        notes.append("no state of a fixed length is valid, so the longest window stands in, and values are approximate")
    if short:
        notes.append("the horizon just lets an action reach the reward, since a window's error grows with each step")
    assert plan.sample
    means = list(map(averaged, zip(*values, strict=True)))
    return Comparison(means, list(policies), plan.stages.horizon, plan.sample.size, notes)


def _smoothed_plan(design: Design, adds_up: bool) -> Plan | None:
    """One by tables, however thin, unless they cannot be smoothed."""
    if continuous_variable(design) or design.requirements.allows_confounding:
        return None
    options = replace(design.estimand.options, method="tables")
    plan = plan_for(replace(design, estimand=replace(design.estimand, options=options)), None)
    causes = frozenset(causes_of_actions(plan.template))
    return plan if all(can_smooth(node, causes, adds_up) for node in plan.nodes.decisions) else None


class _Smoothed(Models):
    def __init__(self, plan: Plan, adds_up: bool) -> None:
        super().__init__(plan)
        causes = frozenset(causes_of_actions(plan.template))
        self.smoothed = cache(lambda node: SmoothedTables(node, causes, adds_up))

    def of(self, node: Node, is_quick: bool = False) -> Nuisance:
        is_decision = node.role == "decision" and node.options.actions and node.weights.any()
        return self.smoothed(node) if is_decision else super().of(node, is_quick)


class _ShrunkMenus(MeanMenus):
    def __init__(self, models: _Smoothed, state: State) -> None:
        super().__init__(models)
        self._models, self._state = models, state
        self._values: dict[Node, ShrunkValues] = {}

    def menu(self, decision: Node, continuation: Continuation) -> Menu:
        menu = super().menu(decision, continuation)
        if not isinstance(tables := self._models.of(decision), SmoothedTables):
            return menu
        if decision not in self._values:
            self._values[decision] = ShrunkValues(tables, members_among(self._models.plan, self._state.terms, menu))
        return menu._replace(values=self._values[decision](continuation.outcomes(decision)))


def _best_policy(models: Models, state: State, discount: float) -> Policy:
    plan = models.plan

    def tree(menu: Menu) -> Rule:
        # States count as often as they were logged. Where a policy leads cannot be told from thin tables.
        menu = menu._replace(weights=menu.node.mass)
        depth = _DEPTH if plan.method == "tables" else None
        return PolicyTree(models, menu, members_among(plan, state.terms, menu), depth).rule()

    menus = menus_past_hedge(models) if plan.requirements.allows_confounding else MeanMenus(models)
    if isinstance(models, _Smoothed):
        menus = _ShrunkMenus(models, state)
    with models.fitting():
        return as_policy(state.name, plan.stages, fitted_rules(models, outlook_for(plan, discount), menus, tree))


def _values(models: Models) -> list[Estimate]:
    plan = models.plan
    if not isinstance(models, _Smoothed):
        return [each.curve[-1] for each in analyse(plan).evaluations.values()]
    last = [plan.stages.horizon]
    ledgers = (
        sweep_policy(plan, targets_for(p, models), models.of, following, last, plan.ranges) for p in plan.policies
    )
    with models.fitting():
        return [headline(plan, ledger)[-1] for ledger in ledgers]
