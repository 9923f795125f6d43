"""The transitions that endless logs would show, from the mechanisms."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...arrays import Array
from ...criteria.process import Problem
from ...errors import Error
from ...expressions.compiling import evaluate
from ...expressions.draws import NotFinite
from ...expressions.vocabulary import Vocabulary
from ...logs.stages import Stage, Stages
from ...logs.transitions import Seen, Transitions
from ...model.expressions import Expression, Time, terms_in
from ...model.mechanisms import NULL
from ...model.model import State
from ...model.template import Template
from ...model.terms import Term
from ...progress import Progress
from ...simulation.exact import WatchedLaw, joints
from ...simulation.schedule import OVER, Schedule, Watch
from ..thresholds import MAX_TRANSITIONS
from .cohort import EmptyCohort
from .tallies import RunningTally, Tally, TooManyTransitions, merged


def exact_tallies(
    template: Template, stages: Stages, progress: Progress, keeps_law: bool, subgroup: Expression | None
) -> dict[Stage, Tally]:
    """Nobody is lost from them, and each row stands for endlessly many. Without `keeps_law` it has a mean reward."""
    share = _share(template, subgroup, progress) if subgroup else 1.0
    if not share:
        raise EmptyCohort("no episode meets this condition")
    tally_of = partial(_tally, stages, keeps_law)
    running = {span.stage: RunningTally() for span in stages.spans}
    for span in stages.spans:
        # All episodes may be over before some decision.
        nothing = np.zeros(0)
        columns = [nothing] * sum(map(len, _columns(stages, span.steps.start)))
        running[span.stage].add(tally_of(span.steps.start, columns, nothing != 0, nothing, nothing))
    opening: list[Array] = [np.zeros(1)] * len(stages[1].decision.members)
    chances = np.ones(1)
    for (k, columns, weights, earnings), _, is_over in _laws(template, stages, progress, keeps_law, subgroup):
        columns = columns[: sum(map(len, _columns(stages, k)))]
        running[stages[k]].add(tally_of(k, columns, is_over, weights, earnings))
        if k == 1:
            if among := stages.among:
                actions = dict(zip(stages[1].decision.actions, columns[len(opening) :], strict=False))
                weights = weights * _meets(template, among, [actions[term] for term in dict.fromkeys(terms_in(among))])
                share = weights.sum() or 1.0
            opening = [np.append(column, 0) for column in columns[: len(opening)]]
            going = weights.sum() / share
            chances = np.append(weights / share, 1 - going if going < 1 - 1e-12 and not stages.among else 0)
        if sum(map(len, running.values())) > 2 * MAX_TRANSITIONS:
            raise TooManyTransitions
    is_over = np.arange(len(chances)) == len(chances) - 1
    running[stages[0]].add(tally_of(0, opening, is_over, chances, np.zeros(len(chances))))
    return {stage: tally.whole() for stage, tally in running.items()}


def exact_levels(template: Template, stages: Stages, progress: Progress) -> dict[str, Array]:
    """The values that each variable of the states, the actions and the reward takes."""
    levels: dict[str, Array] = {}
    for joint, vertices, _ in _laws(template, stages, progress, shows_reward=True):
        for vertex, column in zip(vertices, joint.columns, strict=True):
            name = template.vertex(vertex).name
            levels[name] = np.union1d(levels.get(name, []), column[joint.weights > 0])
    return levels


def _laws(
    template: Template, stages: Stages, progress: Progress, shows_reward: bool, subgroup: Expression | None = None
) -> Iterator[tuple[WatchedLaw, Sequence[int], Array]]:
    """Each with the vertices of its columns, and whether the episode is then over. What the reward reads comes last."""
    timeline = stages.process.timeline
    starts = [span.steps.start for span in stages.spans[1:]]
    payments = Schedule(template, NULL, endings=stages.order.endings).payments if shows_reward else None

    def vertices(k: int) -> Sequence[int]:
        own = [vertex for terms in _columns(stages, k) for term in terms for vertex in timeline.select(term, k)]
        return [*own, *sorted(payments.reads(k))] if payments else own

    starts = sorted({*starts, min(2, stages.horizon), stages.horizon})
    selecting = [term.at_step(1) for term in dict.fromkeys(terms_in(subgroup))] if subgroup else []
    watch = Watch(
        lambda k: [*vertices(k), *(timeline.select(term)[0] for term in selecting)],
        {k + after for k in starts for after in (-1, 0)},
        [
            *stages.process.problem.state.terms,
            *selecting,
            *(t for s in stages.spans for t in s.stage.before_reward.terms),
        ],
    )
    schedule = Schedule(template, NULL, watch, stages.order.endings)
    try:
        for joint in joints(schedule, starts, progress):
            is_over = joint.columns.pop() != 0 if OVER in schedule.conditions else np.zeros(len(joint.weights), bool)
            if subgroup:
                columns = [joint.columns.pop() for _ in selecting][::-1]
                joint = joint._replace(weights=joint.weights * _meets(template, subgroup, columns))
            yield joint, vertices(joint.decision), is_over
    except NotFinite as obstacle:
        raise not_finite(str(obstacle)) from None


def baseline_law(template: Template, terms: Sequence[Term], progress: Progress) -> WatchedLaw:
    """That of terms which are known before decision 1, among all episodes. Their `t` is 1."""
    numbered = [term.at_step(1) for term in terms]
    timeline = Problem(template, State("S", tuple(numbered))).at(template.horizon or 1).timeline
    watch = Watch(lambda _: [timeline.select(term)[0] for term in numbered], {0, 1}, numbered)
    try:
        return next(joints(Schedule(template, NULL, watch), [1, 2], progress))
    except NotFinite as obstacle:
        raise not_finite(str(obstacle)) from None


def _share(template: Template, subgroup: Expression, progress: Progress) -> float:
    law = baseline_law(template, list(dict.fromkeys(terms_in(subgroup))), progress)
    return float(np.sum(law.weights * _meets(template, subgroup, law.columns)))


def _meets(template: Template, subgroup: Expression, columns: Sequence[Array]) -> Array:
    vocabulary = Vocabulary.inferred(template.model.mechanisms, [subgroup])
    values: dict[Term | Time, Any] = dict(zip(dict.fromkeys(terms_in(subgroup)), columns, strict=True))
    return np.asarray(evaluate(subgroup, values | {Time(): 1}, vocabulary, "`where`") != 0)


def not_finite(obstacle: str) -> Error:
    fix = "`simulate` some episodes, and leave out `exactly`; or, if the model is finite, use a smaller state"
    return Error(f"`exactly` must list every outcome, but {obstacle}", help=fix)


def _columns(stages: Stages, k: int) -> tuple[Sequence[Term], ...]:
    """The state, the actions, any mediators and the next state, as decision k sees them."""
    stage = stages[k]
    reached = stage.following.members if stage.following and k < stages.horizon else ()
    return stage.decision.members, stage.decision.actions, stage.before_reward.terms, [t.shifted(1) for t in reached]


def _tally(
    stages: Stages, keeps_law: bool, k: int, columns: list[Array], is_over: Array, weights: Array, earnings: Array
) -> Tally:
    stage = stages[k]
    kept = np.flatnonzero(weights > 0)
    columns = [column[kept] for column in columns]
    seen = np.where(is_over[kept], Seen.END, Seen.NEXT)
    members = len(stage.decision.members)
    known = len(stage.decision.members) + len(stage.decision.actions)
    shown = known + len(stage.before_reward.terms)
    reached = [np.where(seen == Seen.NEXT, column, 0) for column in columns[shown:]]
    if stage.following and k == stages.horizon:
        # The last decision shares its table with the others, and shows only its reward.
        follows_ending = bool(stage.after_reward and stage.after_reward.follows_ending)
        seen = np.where(is_over[kept] & follows_ending, Seen.END, Seen.REWARD)
        reached = [np.zeros(len(kept))] * len(stage.following.members)
    rewards = earnings[kept] / weights[kept]
    rows = Transitions(columns[:members], columns[members:known], columns[known:shown], [], reached, seen, rewards)
    rows.keeps_law = keeps_law
    return merged(rows, weights[kept], np.full(len(kept), 1e18))[0]
