"""How many logged episodes stand behind each step of a curve."""

import numpy as np

from ...arrays import Array
from ...logs.sheet import Sheet
from ...model.terms import Term
from ..plan.plan import Plan
from ..report import Headcount
from ..targets.targets import Targets


def headcounts(plan: Plan) -> dict[str, list[Headcount]]:
    """By policy and step. There are none where every row is a start, since a row then has no step of its own."""
    sample, horizon = plan.sample, plan.stages.horizon
    if not sample or sample.cohort.starts_anywhere or sample.cohort.stretch:
        return {}
    followup = sample.cohort.followup
    at_risk = np.zeros(horizon)
    following = {name: np.zeros(horizon) for name in plan.targets}
    for followed, pieces, _ in sample.cohort.batches(sample.reader.names, "counting those at risk"):
        episodes = followed.episodes
        counts = np.ones(len(pieces)) if pieces.weights is None or followup.logs.is_survey else pieces.weights
        first = np.maximum(1, 1 if episodes.entries is None else episodes.entries - followup.history)
        first = np.broadcast_to(first, len(counts))
        at_risk += _in_view(first, followed.taken, counts, horizon)
        for name, targets in plan.targets.items():
            sheet = Sheet(episodes, targets.vocabulary, horizon, followup.history)
            following[name] += _in_view(first, _followed_until(targets, sheet, first, followed.taken), counts, horizon)
    return {
        name: [Headcount(round(every), round(some)) for every, some in zip(at_risk.tolist(), own.tolist(), strict=True)]
        for name, own in following.items()
    }


def _in_view(first: Array, last: Array, counts: Array, horizon: int) -> Array:
    counts = counts * (first <= last)
    coming, going = (np.bincount(np.clip(k, 0, horizon), counts, horizon + 1) for k in (first - 1, last))
    return np.cumsum(coming - going)[:horizon]


def _followed_until(targets: Targets, sheet: Sheet, first: Array, taken: Array) -> Array:
    """Each episode's last step in view before it first departs from the policy."""
    last = taken.copy()
    for k in range(1, int(taken.max()) + 1) if targets.rules.policy.rules else ():
        actions = targets.stages[k].decision.actions
        if actions and len(episodes := np.flatnonzero((first <= k) & (k <= last))):
            last[episodes[~_agrees(targets, sheet, k, episodes)]] = k - 1
    return last


def _agrees(targets: Targets, sheet: Sheet, k: int, episodes: Array) -> Array:
    """While an episode has followed the policy, its logged actions are also its natural ones."""
    agrees = np.zeros(len(episodes), bool)

    def read(term: Term) -> Array:
        values, missing = sheet.look_up(term, range(k, k + 1))
        if missing is not None:
            agrees[missing[0, episodes]] = True  # Nothing shows that it departed.
        return np.asarray(values[0, episodes])

    actions = targets.stages[k].decision.actions
    names = [action.name for action in actions]
    rows, chosen, chances = targets.rules.chances(k, names, read, len(episodes), targets.vocabulary)
    is_same = chances > 0
    for action in (action for action in actions if action.name in chosen):
        is_same &= np.isnan(chosen[action.name]) | np.isclose(chosen[action.name], read(action)[rows], 1e-6, 0)
    agrees[rows[is_same]] = True
    return agrees
