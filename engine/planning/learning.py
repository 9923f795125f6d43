"""Learns a policy from most of the logs, and estimates its value from the rest. `learn` is the way in."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..arrays import grouped
from ..estimation import thresholds
from ..estimation.analysis import analyse, require_logged_null
from ..estimation.data.nodes import Node
from ..estimation.data.sample import require_room
from ..estimation.holdout.split import Provenance, Roster
from ..estimation.nuisance.models import Models
from ..estimation.plan.design import Estimand
from ..estimation.plan.preparation import prepare
from ..estimation.report import Analysis
from ..estimation.study import EstimateOptions, Study
from ..logs.episodes import Logs
from ..logs.units import FEW_UNITS, stretch_for
from ..model.expressions import Expression, Table
from ..model.mechanisms import Policy
from ..model.model import State
from ..model.readers import allowed_state
from ..model.template import Template
from ..model.terms import Term
from .dynamic_programming import is_endless, plan
from .fitted_q import Menu, Rule, fitted_rules
from .robust import WorstCaseMenus
from .writing import as_policy, tables

RulesByStep = Iterator[tuple[range, Node, Sequence[Expression]]]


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

    @property
    def states(self) -> int | None:
        """How many rows its tables have, counting a table that joint actions share once. None for a fitted policy."""
        if not self.is_table:
            return None
        first = {rule.step: rule.expression for rule in reversed(self.policy.rules)}
        chosen = (each for each in first.values() if not (isinstance(each, Term) and each.is_natural))
        return sum(len(each.rows) if isinstance(each, Table) else 1 for each in chosen)


def learn(study: Study, name: str, options: EstimateOptions, discount: float, rules: PolicyClass) -> LearningResult:
    """Raises `NoValidState` if the graph does not allow it."""
    question = Estimand(study, options, None, State("S", rules.reads or ()))
    provenance = split = None
    if logs := study.logs:
        template = study.template
        roster = Roster(logs, template.observed_names)
        provenance = _provenance(roster, template)
        if provenance.threshold is not None:
            split = roster.split(provenance)
            question = replace(question, share=replace(split, is_training=True), stretch=provenance.stretch)
    design, models = prepare(question)
    with models.fitting():
        method, choices = _choices(models, discount, rules)
        policy = as_policy(name, design.stages, choices)
    if provenance:
        last = None if design.stages.pools else design.stages.horizon
        policy = replace(policy, provenance=replace(provenance, horizon=last).text())
    notes, held_out = design.notes, None
    if rules.reads is not None and (unread := set(allowed_state(study.template).terms).difference(rules.reads)):
        names = ", ".join(sorted(map(str, unread)))
        notes.append(f"the rule may not read {names}, so it keeps to actions that `allow` permits whatever that is")
    if split:
        require_logged_null(study, policy)
        judged = replace(options, state=design.adjustment.state, method=models.method)
        held_out = analyse(Estimand(study, judged, (policy,), share=split, stretch=question.stretch))
        notes = list(dict.fromkeys([*notes, *held_out.notes]))
    elif logs:
        notes += [*study.notes, "there are too few episodes to hold any out, so the policy's value is unknown"]
    episodes = models.sample.size if models.sample else None
    return LearningResult(
        policy,
        method,
        _is_table(models, rules),
        design.adjustment.state,
        design.stages.horizon,
        episodes,
        held_out,
        notes,
        design.is_biased,
    )


def _provenance(roster: Roster, template: Template) -> Provenance:
    """Whole units are held out if there are enough, and otherwise stretches of long, stationary episodes."""
    logs: Logs = roster.logs
    if roster.units >= (FEW_UNITS if roster.is_clustered else thresholds.FEWEST_TO_HOLD_OUT):
        return roster.provenance(holds_out=True, stretch=None)
    stretch = stretch_for(logs.episodes, logs.steps) if template.model.stationary else None
    if stretch and logs.episodes * (logs.steps // stretch) >= thresholds.FEWEST_TO_HOLD_OUT:
        return roster.provenance(holds_out=True, stretch=stretch)
    return roster.provenance(holds_out=False, stretch=None)


def _choices(models: Models, discount: float, rules: PolicyClass) -> tuple[str, RulesByStep]:
    is_single = is_endless(models, discount)
    strength = models.design.question.options.confounding
    if models.method == "tables" and rules == PolicyClass() and not strength:
        return "policy iteration" if is_single else "backward induction", _planned(models, discount)
    require_room(max(node.points.size * node.options.menu.size for node in models.nodes.decisions))
    is_table = _is_table(models, rules)
    method = "value iteration" if is_single else "backward induction"
    choose = partial(_coarser_table if is_table else _tree, models, rules)
    revise = WorstCaseMenus(models, strength) if strength else None
    method = f"robust {method}" if strength else method
    return method if is_table else f"fitted {method}", fitted_rules(models, discount, choose, revise)


def _is_table(models: Models, rules: PolicyClass) -> bool:
    return models.method == "tables" and not rules.depth


def _planned(models: Models, discount: float) -> RulesByStep:
    known: dict[tuple[Node, bytes], Sequence[Expression]] = {}
    for steps, kernel, cells in plan(models, discount):
        node, options = kernel.node, kernel.option[cells]
        if (key := (node, options.tobytes() + kernel.points.tobytes())) not in known:
            known[key] = tables(node, range(len(node.points.terms)), kernel.points, options, models.design.vocabulary)
        if node.options.actions:
            yield steps, node, known[key]


def _readable(models: Models, rules: PolicyClass, menu: Menu) -> list[int]:
    """The positions of the members that the rule may read."""
    timeline, members = models.design.stages.process.timeline, menu.node.points.terms
    wanted = {vertex for term in rules.reads or () for vertex in timeline.select(term, menu.k)}
    return [
        n for n, term in enumerate(members) if rules.reads is None or wanted.issuperset(timeline.select(term, menu.k))
    ]


def _tree(models: Models, rules: PolicyClass, menu: Menu) -> Rule:
    from .policy_tree import PolicyTree

    return PolicyTree(models, menu, _readable(models, rules, menu), rules.depth).rule()


def _coarser_table(models: Models, rules: PolicyClass, menu: Menu) -> Rule:
    members = _readable(models, rules, menu)
    points = menu.node.points
    group, examples = grouped([points.columns[n] for n in members], points.size)
    totals = [np.bincount(group, menu.weights * column) for column in menu.penalised().T]
    best = np.argmax(totals, axis=0)
    return Rule(best[group], tables(menu.node, members, examples, best, models.design.vocabulary))
