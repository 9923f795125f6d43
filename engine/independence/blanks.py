"""Makes blanks that are at random into blanks that are completely at random, so that a test may skip their rows.

A cell with a chance p of being logged is kept with a chance c / p, where c is about the least p. Every cell then shows
with the chance c, whatever else is so, and the complete rows of any claim are a plain sample of all its rows.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Final

import numpy as np

from ..arrays import Array, ratio
from ..estimation.missing.chances import Predictors, chances_of_being_logged
from ..estimation.thresholds import LEAST_CHANCE_LOGGED, MOST_NEVER_LOGGED
from ..logs.episodes import Episodes

_NEAREST: Final = 6
_MOST_TELLING: Final = 20
_TELLING: Final = 3
"""A z-score."""


def evened(
    episodes: Episodes,
    due: Mapping[str, Array],
    always: Sequence[str],
    texts: Mapping[str, Collection[str]],
    random: np.random.Generator,
) -> dict[str, Array]:
    """By row and episode, the cells of each variable that are kept. `due` has those at stake, in the order of a row."""
    names, kept = list(due), dict[str, Array]()
    is_logged = {name: ~np.atleast_2d(episodes.blanks.get(name, False))[: len(due[name])] & due[name] for name in due}
    for place, name in enumerate(names):
        at_stake, kept[name] = due[name].copy(), is_logged[name].copy()
        # One missed visit may leave several blank. The later ones are then evened out among the visits that were made.
        for other in (other for other in names[:place] if due[other].shape == due[name].shape):
            where_blank = is_logged[name][due[name] & due[other] & ~is_logged[other]]
            if len(where_blank) and where_blank.mean() < LEAST_CHANCE_LOGGED:
                at_stake &= is_logged[other]
                kept[name] &= kept[other]
        rows, owners = np.nonzero(at_stake)
        if (shown := is_logged[name][rows, owners]).all() or not shown.any():
            continue
        predictors = Predictors(always, names[:place], names[place:], texts)
        columns = predictors.at(episodes, rows if episodes.columns[name].ndim > 1 else None, owners)
        ones = np.ones(len(shown))
        chances = chances_of_being_logged(_telling(columns, shown), shown, ones, ones).logged
        least = max(np.quantile(chances, MOST_NEVER_LOGGED), LEAST_CHANCE_LOGGED)
        kept[name][rows, owners] &= random.random(len(rows)) * chances < least
    return kept


def _telling(columns: Sequence[Array], is_logged: Array) -> list[Array]:
    """Those that plainly predict a blank, and then the nearest. An idle one makes the least chance look lower."""
    gaps = is_logged - is_logged.mean()

    def score(column: Array) -> float:
        line = column - column.mean()
        products = np.array([line, np.abs(line) - np.abs(line).mean()]) * gaps
        return float(ratio(np.abs(products.sum(axis=1)), np.linalg.norm(products, axis=1)).max())

    varying = [column for column in columns if np.ptp(column)]
    scores = np.array(list(map(score, varying)))
    telling = [n for n in np.argsort(-scores)[:_MOST_TELLING].tolist() if scores[n] > _TELLING]
    return [varying[n] for n in dict.fromkeys([*telling, *range(min(_NEAREST, len(varying)))])]
