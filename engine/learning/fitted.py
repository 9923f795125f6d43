"""Cross-fitted estimates: each episode is judged by regressions that were fitted on other episodes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from math import ceil, fsum
from typing import Any, Final

import numpy as np

from ..arrays import Array, grouped
from ..expressions.vocabulary import Value
from ..simulation.values import finite_totals
from .choices import Choices
from .decisions import Seen
from .findings import (
    DOUBLY_ROBUST,
    G_FORMULA,
    IMPORTANCE,
    LOGGED,
    Figure,
    Findings,
    Gap,
    Interval,
    Spread,
    Weights,
    possible,
)
from .fits import Fit
from .regression import Design, encoded, one_thread
from .source import Source, dealt
from .steps import TRAINING_EPISODES, Sample, Step, require_room
from .tabular import ratio

_FOLDS: Final = 5
_FOLD_EPISODES: Final = 100_000
_EVEN_ENOUGH: Final = 0.1
"""Weights are multiplied along an episode until the effective share of the episodes falls below this."""

Judged = dict[str, Array]
"""What the regressions say of the rows of one decision."""


@dataclass
class _Fold:
    steps: Mapping[int, Step]
    windows: Mapping[int, range]
    left: Mapping[int, Array | None]
    """At each decision, options that agree on the actions left to `null` share a number."""
    held: Array
    unknown: Array
    discount: float
    regressor: Any

    def judge(self) -> dict[int, Judged]:
        judged, later = {}, None
        with finite_totals(), one_thread():
            for k in reversed(list(self.steps)):
                fit = Fit(self.steps, self.windows[k], k, ~self.held, self.regressor)
                found, own = self._at(k, fit, later), fit.slices[k]
                later = {j: found["value"][rows] for j, rows in fit.slices.items()}
                judged[k] = {name: v[own][self.held[self.steps[k]["episode"]]] for name, v in found.items()}
        return judged

    def _at(self, k: int, fit: Fit, later: Mapping[int, Array] | None) -> Judged:
        step, left, unknown = fit.step, self.left[k], self.unknown[k]
        worth, taken = fit.worth(later, self.unknown[k + 1], self.discount), (np.arange(len(step)), step["action"])
        ruled, gains = step["ruled"] * fit.supported, worth.means - unknown
        alike = None if left is None else (left[:, None] == left).astype(float)
        chances = ruled if alike is None else ruled * (fit.behaviour @ alike)
        value, lead = (chances * gains).sum(axis=1), np.zeros(len(step))
        if alike is not None:
            lead = (((ruled * gains) @ alike)[taken] - value) * ratio(step["seen"] >= Seen.ACTION, fit.acts)
        behaviour = step.rows.get("propensity", fit.behaviour[taken])
        return {
            "value": value + unknown,
            "lead": lead,
            "ratio": ratio(chances[taken] * (step["seen"] >= Seen.REWARD), fit.acts * behaviour * fit.follows[taken]),
            "residual": worth.outcomes - worth.means[taken],
            "boost": worth.boost,
            "stranded": worth.is_stranded,
            "missing": np.where(chances.sum(axis=1) < 1 - 1e-9, 1 - chances.sum(axis=1), 0),
            "wanted": np.where((step["ruled"] > ruled).any(axis=1), (step["ruled"] - ruled).argmax(axis=1), -1),
        }


class CrossFit:
    """`follows_state` says that the logged actions depend on the past through the state alone."""

    def __init__(self, source: Source, sample: Sample, choices: Choices, regressor: Any, follows_state: bool) -> None:
        self.source, self.sample, self.choices = source, sample, choices
        self.regressor, self.follows_state, layout = regressor, follows_state, choices.layout
        self.discount = float(layout.template.model.discount)
        self.unknown, self.widths = sample.stakes.ahead(layout.horizon, self.discount, layout.reward_recurs)

    def estimate(self, limit: int) -> Findings:
        sample, judged = self.sample, self._judged()
        counts, episodes = sample.weights, sample.logged.count
        plain, log_weights = np.zeros((2, len(counts)))
        plain[sample.steps[1]["episode"]] = judged[1]["value"]
        scores, reach, doubt, gaps = plain.copy(), np.ones(len(sample.steps[1])), 0.0, list[Gap]()
        for k, step in sample.steps.items():
            found, shares, scale = judged[k], step["weights"] / episodes, self.discount ** (k - 1)
            reach = self._evened(k, step, reach)
            flow = _scaled(reach * found["ratio"], shares, shares @ (reach * (1 - found["missing"])))
            scores[step["episode"]] += scale * (reach * found["lead"] + flow * found["residual"])
            missed, stranded = (shares * np.maximum(v, 0) for v in (reach * found["missing"], flow * found["stranded"]))
            doubt += scale * (missed.sum() * self.widths[k] + self.discount * stranded.sum() * self.widths[k + 1])
            gaps += [*self._gaps(k, missed, found["wanted"]), *self._gaps(k, stranded, step["action"])]
            kept = found["ratio"] * np.where(step["seen"] == Seen.END, 1, found["boost"])
            log_weights[step["episode"]] += np.log(kept, out=np.full(len(kept), -np.inf), where=kept > 0)
            reach = (flow * found["boost"])[step["seen"] == Seen.NEXT]
        value = float(counts @ scores / episodes)
        headline = Spread((scores - value) / episodes, counts).figure(
            value, float(doubt), possible(self.unknown, self.widths)
        )
        weights, is_known = Weights(log_weights, sample.totals - value, counts), headline.value is not None
        estimators = {
            G_FORMULA: Figure(float(counts @ plain / episodes) if is_known else None),
            IMPORTANCE: weights.figure(value, episodes) if is_known else Figure(None),
            DOUBLY_ROBUST: headline,
            LOGGED: sample.logged.figure(),
        }
        unsupported, worst = min(1.0, fsum(gap.chance for gap in gaps)), sorted(gaps, key=lambda gap: -gap.chance)
        notes = sorted(sample.notes)
        return Findings("regression", headline, estimators, unsupported, worst[: limit + 1], weights, episodes, notes)

    def _judged(self) -> dict[int, Judged]:
        size = len(self.sample.totals)
        count = _FOLDS if size < TRAINING_EPISODES / 2 else max(2, ceil(size / _FOLD_EPISODES))
        hands = dealt(0, size, count, 2)
        whole: dict[int, Judged] = {k: {} for k in self.sample.steps}
        for hand, judged in enumerate(self.source.map(_Fold.judge, self._folds(hands, count))):
            self.source.progress("fitting regressions", hand / count)
            for k, step in self.sample.steps.items():
                rows = np.flatnonzero(hands[step["episode"]] == hand)
                for name, values in judged[k].items():
                    whole[k].setdefault(name, np.zeros(len(step), values.dtype))[rows] = values
        return whole

    def _folds(self, hands: Array, count: int) -> Iterator[_Fold]:
        choices, steps, left = self.choices, {}, {}
        require_room(sum(len(step) * step.count for step in self.sample.steps.values()))
        for k, step in self.sample.steps.items():
            state, option = np.divmod(np.arange(len(step) * step.count), step.count)
            ruled = choices.chances(k, list(step["states"].T), len(step), state, [v[option] for v in step.options])
            steps[k] = replace(step, rows={**step.rows, "ruled": ruled.reshape(len(step), step.count)})
            columns = [values for rule, values in zip(choices.rules(k), step.options, strict=True) if rule is None]
            left[k] = grouped(columns, step.count).ids if columns else None
        windows = self.sample.windows(choices.signature)
        for hand in range(count):
            used = (held := hands == hand) | (dealt(0, len(hands), ceil((~held).sum() / TRAINING_EPISODES), 1) == 0)
            own = steps if used.all() else {k: step.of(used) for k, step in steps.items()}
            yield _Fold(own, windows, left, held, self.unknown, self.discount, self.regressor)

    def _evened(self, k: int, step: Step, reach: Array) -> Array:
        """Given the state, the weight of the path that led to it adds only noise, so its mean can take its place.

        This is the marginal weighting of Kallus and Uehara. It does not collapse over long episodes, and it is right
        even where the logged actions also followed earlier ones.
        """
        counts = step["weights"]
        is_even = (counts @ reach) ** 2 >= _EVEN_ENOUGH * counts.sum() * (counts @ reach**2)
        if k == 1 or not len(step) or (is_even and self.follows_state):
            return reach
        design, rows = Design(encoded(list(step["states"].T), step.texts, len(step))[0]), np.arange(len(step))
        means = design.means(rows, reach, counts, np.zeros(len(step), int), 1)[:, 0]
        return _scaled(np.maximum(means, 0), counts, counts @ reach)

    def _gaps(self, k: int, chances: Array, wanted: Array) -> Iterator[Gap]:
        """One for each action, with the range of the states in which it lacks support."""
        step, kind, named = self.sample.steps[k], self.choices.layout.kind(k), self.choices.named
        for option in np.unique(wanted[chances > 0]).tolist():
            rows = np.flatnonzero((chances > 0) & (wanted == option))
            states = step["states"][rows]
            lows, highs = (named(kind.members, list(v[:, None]), 0) for v in (states.min(axis=0), states.max(axis=0)))
            state: dict[str, Value | Interval] = {}
            for (name, low), high in zip(lows.items(), highs.values(), strict=True):
                if low == high or not (isinstance(low, str) or isinstance(high, str)):
                    state[name] = low if low == high else (float(low), float(high))
            logged = [named(kind.actions, step.options, n) for n in range(step.count)]
            if option < 0:
                asked = (action for _, action in self.choices.options(k, list(states[:1].T)))
                logged.append(next((a for a in asked if not any(a.items() <= b.items() for b in logged)), {}))
            yield Gap(float(chances[rows].sum()), k, state, logged[option])


def _scaled(weights: Array, counts: Array, total: Any) -> Array:
    """Weights that add up to what is known to be their total."""
    return weights * (total / present) if (present := counts @ weights) > 0 else weights
