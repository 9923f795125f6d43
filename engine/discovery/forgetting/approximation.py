"""What stands in for a valid state where a hidden cause lasts, so that only the whole past is one.

Weights along the whole past leave nothing to see, so a window is taken for the state. It misreads a policy's own
actions as signs of the hidden cause, and that error grows with each step. So the horizon is short, where it is free.
"""

from collections import defaultdict
from dataclasses import replace

from ...criteria.checks import Checker
from ...criteria.process import Problem
from ...estimation.plan.designing import design_for, required_design
from ...estimation.plan.plan import Design
from ...estimation.plan.requirements import Adjustment
from ...estimation.plan.state_search import StateSearch, causes_of_actions
from ...estimation.study import Estimand
from ...estimation.thresholds import MAX_GROWING
from ...model.expressions import Number, terms_in
from ...model.model import Edge
from ...model.template import Template
from ...walks.graph import reachable


def finite_design(estimand: Estimand) -> Design:
    """If it must, with a state that would be valid if hidden causes did not last. It is still unconfounded."""
    template = estimand.study.template
    # A state that grows is refused past some horizon, so that is as far as it is sought.
    design = design_for(_at_horizon(estimand, MAX_GROWING) if (template.horizon or 0) > MAX_GROWING else estimand)
    if isinstance(design, Design) and not design.adjustment.state.grows:
        return design if design.estimand is estimand else required_design(estimand)
    requirements = design.requirements
    logged = set(template.observed_names) - requirements.hidden
    edges = tuple(
        Edge.mention(edge.target) if logged.isdisjoint((edge.source.name, edge.target.name)) else edge
        for edge in template.model.edges
    )
    fleeting = replace(requirements, template=Template(replace(template.model, edges=edges)))
    found = StateSearch(fleeting, estimand.reads.holding(causes_of_actions(template))).first("sufficient")
    if isinstance(found, Adjustment) and Checker(Problem(template, found.state)).criterion("unconfounded").holds:
        return required_design(replace(estimand, options=replace(estimand.options, state=found.state, anyway=True)))
    return required_design(estimand)


def is_approximate(design: Design) -> bool:
    discovery = design.template.model.discovery
    return design.is_biased or bool(discovery and not discovery.memory_ends)


def shortened(design: Design) -> Design | None:
    """At the horizon in which an action reaches the reward. None unless the policy takes over from any logged row."""
    if not (design.study.horizon_follows_logs and design.population.starts_anywhere):
        return None
    return required_design(_at_horizon(design.estimand, reach(design)))


def reach(design: Design) -> int:
    """In how many decisions an action reaches the reward: at each of its own lags, and through each other variable."""
    template, timeline = design.template, design.stages.process.timeline
    rewarded = {term.name for term in terms_in(template.model.reward or Number(0))}

    def effects(vertex: int) -> list[int]:
        return [v for v in timeline.neighbours(vertex, "->") if template.vertex(v).name not in template.action_names]

    actions, delays = timeline.actions(1), defaultdict[object, list[int]](list)
    for cause in reachable(actions, effects):
        for effect in (v for v in effects(cause) if template.vertex(v).name in rewarded):
            way = (cause, effect) if cause in actions else (template.vertex(cause).name, template.vertex(effect).name)
            delays[way].append(timeline.known(effect) - 1)
    return min(timeline.horizon, max(map(min, delays.values()), default=1))


def _at_horizon(estimand: Estimand, horizon: int) -> Estimand:
    return replace(estimand, study=replace(estimand.study, declared=estimand.study.declared.at_horizon(horizon)))
