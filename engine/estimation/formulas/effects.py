"""P(outcomes | do(treated), given) from the logs, for each value of its variables."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import sympy

from ...errors import Error
from ...identification import nodes
from ...identification.answers import Formula, Refutation
from ...identification.interventions import Intervention
from ...logs.followup import logged_decisions, require_columns
from ...model.mechanisms import rule_at
from ...model.template import Template
from ...model.terms import Term, Vertex
from ...model.timeline import Timeline
from ...simulation.logs import SimulatedLogs
from ...simulation.schedule import horizon_to_run
from ..data.sample import require_room
from ..plan.ends import require_same_end
from ..plan.summary import continuous_among
from ..report import EffectReport, why_no_interval
from ..study import Study
from ..thresholds import MAX_EFFECT_ROWS
from .by_regression import effect_by_regression
from .plug_in import PlugIn, Query, computing
from .reading import hiding_unlogged, law_for, require_start_of_formulas


class UnidentifiedEffect(Error):
    """There is a hedge."""


def estimate_effect(
    study: Study, outcomes: Sequence[Term], treated: Sequence[Term], given: Sequence[Term], limit: int
) -> EffectReport:
    for term in (*outcomes, *treated, *given):
        study.declared.variable(term)
        study.declared.require_observed(term, "in a formula")
        if term.moves:
            raise Error(f"`{term}` does not say which step", term.place, "number the steps, or count them from `T`")
        if study.logs:
            require_columns(study.logs, [term.name])
    horizon = _horizon(study, Intervention(study.declared, outcomes, treated, given))
    template = hiding_unlogged(study, Template(replace(study.logged_model, horizon=horizon)))
    if study.declared.model.horizon:
        require_same_end(study, template, outcomes=(*outcomes, *given))
    effect = Intervention(template, outcomes, treated, given)
    if isinstance(answer := effect.identify(), Refutation):
        raise UnidentifiedEffect("the logs do not identify this effect")

    def write(template: Template) -> list[sympy.Expr] | None:
        found = Intervention(template, outcomes, treated, given).identify()
        return [found.expr] if isinstance(found, Formula) else None

    require_start_of_formulas(study, template, write)
    sets = effect.sets(horizon, 1)
    timeline = effect.sides.timeline(horizon)
    decisions = min(horizon, max(1, *(timeline.known(vertex) - 1 for side in sets for vertex in side)))
    results, actions, conditions = ([*map(template.vertex, sorted(side))] for side in sets)
    spare = [vertex for vertex in map(template.vertex, timeline.vertices(1)) if str(vertex) in answer.spare]
    summed = {variable.spelling[0] for variable in answer.expr.atoms(nodes.Variable)}
    summed -= {vertex.name for vertex in (*results, *actions, *conditions)}
    if study.logs and summed and not study.endings and (continuous := continuous_among(study.logs, summed)):
        asked = [*conditions, *actions, *results]
        with computing("the effect is identified") as budget:
            joint = nodes.Probability(nodes.at(vertex.name, vertex.step) for vertex in asked)
            law = law_for(study, template, [joint], budget, decisions)
            _cells(PlugIn(law, budget, horizon, ()), asked)
        domains = {vertex: law.domain(vertex) for vertex in asked}
        return effect_by_regression(study, template, (results, actions, conditions), domains, continuous, limit)
    with computing("the effect is identified" + (" if no episode ends early" if study.endings else "")) as budget:
        law = law_for(study, template, [answer.expr], budget, decisions)
        plug_in = PlugIn(law, budget, horizon, {vertex.name for vertex in actions})
        vertices, rows = [*conditions, *actions, *results], {}
        mass = nodes.Marginal(answer.expr, [nodes.at(vertex.name, vertex.step) for vertex in results])
        for cell in _cells(plug_in, vertices):
            chance = plug_in.mean(Query(answer.expr, lambda: mass, (0.0, 1.0), fixed=cell, spare=spare))
            rows[tuple(law.domain(vertex)[n] for vertex, n in cell.items())] = plug_in.evaluation([chance], limit)
    episodes = plug_in.sample.weight(None) if plug_in.sample else None
    notes = [*study.notes, *_left_to_the_logging_policy(study, timeline, actions)]
    notes += (note for row in rows.values() for note in why_no_interval("a probability", row.curve[-1]))
    return EffectReport(tuple(map(str, vertices)), rows, horizon, episodes, list(dict.fromkeys(notes)))


def _left_to_the_logging_policy(study: Study, timeline: Timeline, treated: Collection[Vertex]) -> Iterator[str]:
    if not isinstance(study.logs, SimulatedLogs):
        return
    policy, horizon = study.logs.schedule.policy, study.logs.schedule.horizon
    taken = ((k, timeline.template.vertex(action)) for k in range(1, horizon + 1) for action in timeline.actions(k))
    if policy.rules and any(v not in treated and rule_at(policy.rules, v.name, k, horizon) for k, v in taken):
        yield f"these logs were simulated under {policy.name}, so the actions that `do` does not set follow it"


def _horizon(study: Study, effect: Intervention) -> int:
    template = study.declared
    logs = study.logs
    extent = effect.sides.extent
    if template.horizon and (template.model.horizon or not extent.names_horizon):
        return template.horizon
    if not extent.names_horizon:
        return max(1, extent.head - 1)
    if logs is None:
        return horizon_to_run(template)
    if isinstance(logs, SimulatedLogs):
        return logs.schedule.horizon
    return logged_decisions(template, logs) if template.actions else logs.steps


def _cells(plug_in: PlugIn, vertices: Sequence[Vertex]) -> list[dict[Vertex, int]]:
    if plug_in.sample:
        plug_in.sample.require_discrete(vertices)
    sizes = [len(plug_in.law.domain(vertex)) for vertex in vertices]
    if prod(sizes) > MAX_EFFECT_ROWS:
        message = f"its table would have {prod(sizes):,} rows, and the limit is {MAX_EFFECT_ROWS:,}"
        raise Error(message, help="ask about fewer variables, or group them into levels in the logs")
    require_room(prod(sizes) * len(plug_in.sample or ()))
    return [dict(zip(vertices, cell, strict=True)) for cell in product(*map(range, sizes))]
