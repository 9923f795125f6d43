"""The transitions that endless logs would show, from the mechanisms."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...expressions.draws import NotFinite
from ...logs.stages import Stage, Stages
from ...logs.transitions import Seen, Transitions
from ...model.mechanisms import NULL
from ...model.template import Template
from ...model.terms import Term
from ...progress import Progress
from ...simulation.exact import WatchedLaw, joints
from ...simulation.schedule import OVER, Schedule, Watch
from ..thresholds import MAX_TRANSITIONS
from .tallies import RunningTally, Tally, TooManyTransitions, merged


def exact_tallies(template: Template, stages: Stages, progress: Progress, keeps_law: bool) -> dict[Stage, Tally]:
    """Nobody is lost from them, and each row stands for endlessly many. Without `keeps_law` it has a mean reward."""
    tally_of = partial(_tally, stages, keeps_law)
    running = {span.stage: RunningTally() for span in stages.spans}
    for span in stages.spans:
        # All episodes may be over before some decision.
        nothing = np.zeros(0)
        columns = [nothing] * sum(map(len, _columns(stages, span.steps.start)))
        running[span.stage].add(tally_of(span.steps.start, columns, nothing != 0, nothing, nothing))
    opening: list[Array] = [np.zeros(1)] * len(stages[1].decision.members)
    chances = np.ones(1)
    for (k, columns, weights, earnings), _, is_over in _laws(template, stages, progress, keeps_law):
        columns = columns[: sum(map(len, _columns(stages, k)))]
        running[stages[k]].add(tally_of(k, columns, is_over, weights, earnings))
        if k == 1:
            opening = [np.append(column, 0) for column in columns[: len(opening)]]
            chances = np.append(weights, 1 - weights.sum() if weights.sum() < 1 - 1e-12 else 0)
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
    template: Template, stages: Stages, progress: Progress, shows_reward: bool
) -> Iterator[tuple[WatchedLaw, Sequence[int], Array]]:
    """Each with the vertices of its columns, and whether the episode is then over. What the reward reads comes last."""
    timeline = stages.process.timeline
    starts = [span.steps.start for span in stages.spans[1:]]
    payments = Schedule(template, NULL, endings=stages.order.endings).payments if shows_reward else None

    def vertices(k: int) -> Sequence[int]:
        own = [vertex for terms in _columns(stages, k) for term in terms for vertex in timeline.select(term, k)]
        return [*own, *sorted(payments.reads(k))] if payments else own

    starts = sorted({*starts, min(2, stages.horizon), stages.horizon})
    watch = Watch(vertices, {k + after for k in starts for after in (-1, 0)}, stages.process.problem.state.terms)
    schedule = Schedule(template, NULL, watch, stages.order.endings)
    try:
        for joint in joints(schedule, starts, progress):
            is_over = joint.columns.pop() != 0 if OVER in schedule.conditions else np.zeros(len(joint.weights), bool)
            yield joint, vertices(joint.decision), is_over
    except NotFinite as obstacle:
        raise not_finite(str(obstacle)) from None


def not_finite(obstacle: str) -> Error:
    fix = "`simulate` some episodes, and leave out `exactly`; or, if the model is finite, use a smaller state"
    return Error(f"`exactly` must list every outcome, but {obstacle}", help=fix)


def _columns(stages: Stages, k: int) -> tuple[Sequence[Term], ...]:
    """The state, the actions and the next state, as decision k sees them."""
    stage = stages[k]
    reached = stage.following.members if stage.following and k < stages.horizon else ()
    return stage.decision.members, stage.decision.actions, [term.shifted(1) for term in reached]


def _tally(
    stages: Stages, keeps_law: bool, k: int, columns: list[Array], is_over: Array, weights: Array, earnings: Array
) -> Tally:
    stage = stages[k]
    kept = np.flatnonzero(weights > 0)
    columns = [column[kept] for column in columns]
    seen = np.where(is_over[kept], Seen.END, Seen.NEXT)
    members = len(stage.decision.members)
    known = len(stage.decision.members) + len(stage.decision.actions)
    reached = [np.where(seen == Seen.NEXT, column, 0) for column in columns[known:]]
    if stage.following and k == stages.horizon:
        # The last decision shares its table with the others, and shows only its reward.
        follows_ending = bool(stage.after_reward and stage.after_reward.follows_ending)
        seen = np.where(is_over[kept] & follows_ending, Seen.END, Seen.REWARD)
        reached = [np.zeros(len(kept))] * len(stage.following.members)
    rows = Transitions(columns[:members], columns[members:known], [], [], reached, seen, earnings[kept] / weights[kept])
    rows.keeps_law = keeps_law
    return merged(rows, weights[kept], np.full(len(kept), 1e18))[0]
