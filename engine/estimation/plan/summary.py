"""What a design needs to know of the logs: where they are blank, and which variables are continuous."""

from collections.abc import Collection, Iterator
from typing import Final, NamedTuple

import numpy as np

from ...arrays import Array
from ...expressions.vocabulary import Vocabulary
from ...logs.episodes import Logs
from ...logs.followup import Followed, Followup, logged_decisions, require_columns
from ...logs.sheet import Sheet
from ...logs.stops import like_stages
from ...model.expressions import terms_in
from ...model.template import Template
from ...model.terms import Term
from ..data.cohort import Cohort
from ..data.options import is_continuous
from ..study import Estimand, Study

_GLANCE: Final = 20_000


class Blanks(NamedTuple):
    in_states: frozenset[str] = frozenset()
    """The variables that are blank where a state would need them."""
    at_losses: frozenset[str] = frozenset()
    """Those that are blank at the stage at which an episode is lost."""


def blanks_in(estimand: Estimand) -> Blanks:
    study, logs, template = estimand.study, estimand.study.logs, estimand.study.template
    assert logs
    assert template.horizon
    if template.is_running:
        # Which rows are history, and which start an episode, depends on the state. So all of them count.
        template = template.at_horizon(logged_decisions(template, logs))
    names = set(template.observed_names).intersection(logs.may_be_blank).difference(template.action_names)
    followup = Followup(template, logs, study.endings, is_ragged=True)
    where = None if template.is_running else estimand.where
    early = filter(None, (followup.order.losses(run.start).before_reward for run in like_stages(followup.order)))
    before_reward = {template.vertex(vertex).name for loss in early for vertex in loss.logged | loss.unordered}
    in_states, at_losses = set(), set()
    for followed, *_ in Cohort(followup, study.progress, None, where).batches(names, "looking for blanks"):
        is_lost = ~followed.is_over & (followed.seen < followup.horizon)
        last = np.maximum(followed.seen, followed.taken)
        for name, is_blank, known in _blank_cells(followup, followed, names):
            if (is_blank & (known <= last)).any():
                in_states.add(name)
            # A loss before the reward is never adjusted for what comes after it, so those blanks do no harm.
            is_read = is_lost & ((followed.taken <= followed.seen) | (name in before_reward))
            if (is_blank & (known == last + 1) & is_read).any():
                at_losses.add(name)
    return Blanks(frozenset(in_states), frozenset(at_losses))


def _blank_cells(followup: Followup, followed: Followed, names: Collection[str]) -> Iterator[tuple[str, Array, Array]]:
    """For each variable, by row and episode, its blanks; and by row, the first decision before which it is known."""
    template, timeline, episodes = followup.template, followup.order.timeline, followed.episodes
    for name in (name for name in names if name in episodes.blanks):
        variable, blanks = template.numbers[name], episodes.blanks[name]
        if not template.is_indexed(variable):
            yield name, blanks[None], np.array([[timeline.known(variable)]])
            continue
        vertices = timeline.copies(variable, range(1, min(len(blanks), followup.horizon + 1) + 1))
        rows = np.array([timeline.step(vertex) for vertex in vertices], int)[:, None]
        is_logged = (rows <= episodes.lengths) & (episodes.entries is None or rows >= episodes.entries)
        known = np.array([timeline.known(vertex) for vertex in vertices], int)[:, None]
        yield name, blanks[rows[:, 0] - 1] & is_logged, known


def continuous_among(logs: Logs, names: Collection[str]) -> str | None:
    """A variable whose first values are fractions that hardly ever repeat."""
    episodes = next(logs.blocks(sorted(names)))
    repeats = float(np.mean(episodes.weights)) if episodes.weights is not None and logs.has_counts else 1.0
    for name, cells in episodes.columns.items():
        if cells.dtype.kind == "f":
            is_logged = (
                np.arange(len(cells))[:, None] < episodes.lengths if cells.ndim == 2 else np.ones(len(cells), bool)
            )
            values = cells[is_logged & ~episodes.blanks.get(name, np.False_)][:_GLANCE]
            if is_continuous(values, len(values) * repeats):
                return name
    return None


def continuous_action(study: Study) -> str | None:
    actions = set(study.template.action_names).intersection(study.logs.names if study.logs else ())
    return continuous_among(study.logs, actions) if study.logs and actions else None


def steps_without_propensities(estimand: Estimand) -> frozenset[int] | None:
    """The decisions at which some action has no logged propensity. None if none is logged."""
    propensity, logs, template = estimand.options.propensity, estimand.study.logs, estimand.study.template
    if propensity is None or not logs:
        return None
    assert template.horizon
    read = {term.name for term in terms_in(propensity)}
    require_columns(logs, read.union(template.action_names))
    if read.isdisjoint(logs.may_be_blank) and not any(map(any, map(Term.offsets, terms_in(propensity)))):
        return frozenset()
    steps = range(1, max(logs.steps, template.horizon) + 1)
    unlogged: set[int] = set()
    for block in logs.blocks(read.union(template.action_names)):
        sheet = Sheet(block, Vocabulary(logs.categories), template.horizon, 0)
        is_blank = np.any([sheet.is_missing(term, steps) for term in terms_in(propensity)], axis=0)
        unlogged.update(_steps_with_actions(template, sheet, steps, is_blank))
    # Rows of a running process are not the decisions' own steps.
    decisions = frozenset(range(1, template.horizon + 1))
    return decisions if unlogged and template.is_running else decisions & unlogged


def _steps_with_actions(template: Template, sheet: Sheet, steps: range, among: Array) -> Iterator[int]:
    for action, name in zip(template.actions, template.action_names, strict=True):
        is_timed = template.is_indexed(action)
        has_acted = ~sheet.is_missing(Term.at(name, "t") if is_timed else Term(name), steps)
        yield from (k for k in (np.flatnonzero((among & has_acted).any(axis=1)) + 1).tolist() if is_timed or k == 1)
