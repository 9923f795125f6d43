"""Learns a policy from most of the logs, and estimates its value from the rest. `learn` is the way in."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import grouped
from ..estimation import thresholds
from ..estimation.analysis import analyse
from ..estimation.data.nodes import Node
from ..estimation.data.sample import require_room
from ..estimation.holdout.split import Provenance, Roster
from ..estimation.nuisance.models import Models
from ..estimation.plan.designing import required_design
from ..estimation.plan.plan import Plan
from ..estimation.plan.planner import plan_for
from ..estimation.report import Analysis
from ..estimation.study import Estimand, Reason
from ..logs.episodes import Logs
from ..logs.units import FEW_UNITS, stretch_for
from ..model.expressions import Expression, Table
from ..model.mechanisms import Policy
from ..model.model import State
from ..model.readers import allowed_state
from ..model.template import Template
from ..model.terms import Term
from .choosing import best_plan
from .dynamic_programming import greedy_steps
from .fitted_q import fitted_rules
from .guards import Guards
from .hedges import menus_past_hedge
from .menus import MeanMenus, Menu, Menus, Rule, members_among
from .outlook import Outlook, outlook_for
from .robust import WorstCaseMenus
from .shortlist import menu_size
from .writing import Choice, as_policy, tables


@dataclass(frozen=True)
class PolicyClass:
    """The rules to choose among."""

    reads: tuple[Term, ...] | None = None
    """None is the whole state."""
    depth: int | None = None


@dataclass
class LearningResult:
    policy: Policy
    method: str
    is_table: bool
    """Otherwise its rules were fitted."""
    state: State
    horizon: int
    episodes: float | None
    """Those that it was learned from."""
    held_out: Analysis | None
    notes: list[str]
    is_biased: bool
    reasons: Sequence[Reason]

    @property
    def states(self) -> int | None:
        """How many rows its tables have, counting a table that joint actions share once. None for a fitted policy."""
        if not self.is_table:
            return None
        first = {rule.step: rule.expression for rule in reversed(self.policy.rules)}
        chosen = (each for each in first.values() if not (isinstance(each, Term) and each.is_natural))
        return sum(len(each.rows) if isinstance(each, Table) else 1 for each in chosen)


def learn(estimand: Estimand, name: str, discount: float, rules: PolicyClass) -> LearningResult:
    """Raises `Refused` if the graph does not allow it."""
    study = estimand.study
    training = replace(estimand, reads=estimand.reads.holding(rules.reads or ()))
    provenance = split = None
    if study.logs:
        roster = Roster(study.logs, study.template.observed_names)
        provenance = provenance_for(roster, study.template)
        if provenance.threshold is not None:
            split = roster.split(provenance)
            training = replace(training, share=replace(split, is_training=True), stretch=provenance.stretch)

    plan = best_plan(required_design(training), lambda own, title: _learned(own, title, discount, rules)[1])
    method, policy = _learned(plan, name, discount, rules)
    if provenance:
        last = None if plan.stages.pools else plan.stages.horizon
        policy = replace(policy, provenance=replace(provenance, horizon=last).text())

    held_out = None
    notes = list(_notes(plan, outlook_for(plan, discount), rules))
    if split:
        options = replace(estimand.options, state=plan.adjustment.state, method=plan.method, anyway=plan.is_biased)
        judging = replace(estimand, options=options, policies=(policy,), share=split, stretch=training.stretch)
        held_out = analyse(plan_for(required_design(judging), estimand.where))
        notes += held_out.notes
    elif study.logs:
        notes.append("there are too few episodes to hold any out, so the policy's value is unknown")
    return LearningResult(
        policy,
        method,
        _is_table(plan, rules),
        plan.adjustment.state,
        plan.stages.horizon,
        plan.sample.size if plan.sample else None,
        held_out,
        list(dict.fromkeys(notes)),
        plan.is_biased,
        plan.reasons,
    )


def _learned(plan: Plan, name: str, discount: float, rules: PolicyClass) -> tuple[str, Policy]:
    """The name of the algorithm, and its policy."""
    models = Models(plan)
    with models.fitting():
        method, choices = _choices(models, outlook_for(plan, discount), rules)
        return method, as_policy(name, plan.stages, choices)


def _notes(plan: Plan, outlook: Outlook, rules: PolicyClass) -> Iterator[str]:
    # The held-out side tells of its own rows.
    topics = ("state",) if plan.estimand.share else ("state", "population", "outcome", "losses")
    yield from (reason.text for reason in plan.reasons if reason.is_note and reason.topic in topics)
    if rules.reads is not None and (unread := set(allowed_state(plan.template).terms).difference(rules.reads)):
        names = ", ".join(sorted(map(str, unread)))
        yield f"the rule may not read {names}, so it keeps to actions that `allow` permits whatever that is"
    if plan.estimand.where:
        yield "the policy was learned and valued within the subgroup, and nothing is known of it outside"
    if plan.estimand.options.confounding and outlook.discount != plan.discount:
        yield (
            f"the policy is no worse than `null` at discount {outlook.discount:g}, for which it was planned; "
            f"at the model's discount of {plan.discount:g} there is no such guarantee"
        )
    elif plan.estimand.options.confounding and outlook.endless:
        yield "one rule serves all steps, so the guarantee against `null` is for a future with no end"


def provenance_for(roster: Roster, template: Template) -> Provenance:
    """Whole units are held out if there are enough, and otherwise stretches of long, stationary episodes."""
    logs: Logs = roster.logs
    if roster.units >= (FEW_UNITS if roster.is_clustered else thresholds.FEWEST_TO_HOLD_OUT):
        return roster.provenance(holds_out=True, stretch=None)
    stretch = stretch_for(logs.episodes, logs.steps) if template.model.stationary else None
    if stretch and logs.episodes * (logs.steps // stretch) >= thresholds.FEWEST_TO_HOLD_OUT:
        return roster.provenance(holds_out=True, stretch=stretch)
    return roster.provenance(holds_out=False, stretch=None)


def _choices(models: Models, outlook: Outlook, rules: PolicyClass) -> tuple[str, Iterable[Choice]]:
    plan = models.plan
    is_plain = not (plan.requirements.allows_confounding or plan.adjustment.needs_products)
    if plan.method == "tables" and rules == PolicyClass() and is_plain:
        return "policy iteration" if outlook.endless else "backward induction", _greedy(plan, outlook)

    is_shortlisted = plan.method == "regression" and not plan.requirements.allows_confounding
    sizes = (
        (node.points.size, menu_size(node) if is_shortlisted else node.options.menu.size)
        for node in plan.nodes.decisions
    )
    require_room(max(points * options for points, options in sizes))
    is_table = _is_table(plan, rules)
    choose = partial(_coarser_table if is_table else _tree, models, rules)
    words = "fitted " * (not is_table) + "robust " * plan.requirements.for_bounds
    method = "value iteration" if outlook.endless else "backward induction"
    return words + method, fitted_rules(models, outlook, _menus(models), choose)


def _menus(models: Models) -> Menus:
    if strength := models.plan.estimand.options.confounding:
        return WorstCaseMenus(models, strength)
    return menus_past_hedge(models) if models.plan.requirements.allows_confounding else MeanMenus(models)


def _is_table(plan: Plan, rules: PolicyClass) -> bool:
    return plan.method == "tables" and not rules.depth


def _greedy(plan: Plan, outlook: Outlook) -> Iterator[Choice]:
    known: dict[tuple[Node, bytes], Sequence[Expression]] = {}
    for steps, kernel, cells in greedy_steps(plan, outlook):
        node, options = kernel.node, kernel.option[cells]
        if (key := (node, options.tobytes() + kernel.points.tobytes())) not in known:
            known[key] = tables(node, range(len(node.points.terms)), kernel.points, options, plan.vocabulary)
        if node.options.actions:
            yield Choice(steps, node, known[key])


def _readable(models: Models, rules: PolicyClass, menu: Menu) -> list[int]:
    """The positions of the members that the rule may read."""
    timeline, members = models.plan.stages.process.timeline, menu.node.points.terms
    wanted = members_among(models.plan, members if rules.reads is None else rules.reads, menu)
    instrument = models.plan.estimand.options.instrument
    unread = set(timeline.select(instrument, menu.k) if instrument else ())
    return [n for n in wanted if unread.isdisjoint(timeline.select(members[n], menu.k))]


def _tree(models: Models, rules: PolicyClass, menu: Menu) -> Rule:
    from .policy_tree import PolicyTree

    return PolicyTree(models, menu, _readable(models, rules, menu), rules.depth).rule()


def _coarser_table(models: Models, rules: PolicyClass, menu: Menu) -> Rule:
    members = _readable(models, rules, menu)
    points, menu = menu.node.points, Guards(models.plan, menu, members).menu
    group, examples = grouped([points.columns[n] for n in members], points.size)
    totals = [np.bincount(group, menu.importance * column) for column in menu.penalised().T]
    best = np.argmax(totals, axis=0)
    # A group in which no option is always allowed gets no row, which leaves it to `null`.
    has_row = np.bincount(group, ~menu.is_allowed[np.arange(points.size), best[group]]) == 0
    return Rule(best[group], tables(menu.node, members, examples[has_row], best[has_row], models.plan.vocabulary))
