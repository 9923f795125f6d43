"""Fitted policies. Each is a small decision tree, which is a rule like any that a script can write."""

from collections.abc import Iterator, Sequence
from typing import Any, Final

import numpy as np

from ..arrays import Array
from ..expressions.vocabulary import Value, Vocabulary
from ..extras import needs_extra
from ..model.expressions import Category, Expression, Number, Operation
from ..model.model import Mechanism
from ..model.terms import Term
from .decisions import Seen
from .fits import Fit
from .source import Source, dealt
from .steps import TRAINING_EPISODES, Sample

_LEAVES: Final = 48
_DEPTH: Final = 12
_LEAF_COST: Final = 5e-4
"""The share of all that is at stake which a leaf must gain. Less is within the noise of the fit."""


def fitted_rules(source: Source, sample: Sample, discount: float, regressor: Any) -> dict[int, list[Mechanism]]:
    """Backward induction. At each decision, a tree is fitted to the supported action with the highest fitted worth."""
    layout, size, rules = sample.layout, len(sample.totals), {}
    used = dealt(0, size, 1 + size // (2 * TRAINING_EPISODES), 1) == 0
    steps, windows, later = {k: step.of(used) for k, step in sample.steps.items()}, sample.windows(), None
    middle, width = sample.stakes.ahead(layout.horizon, discount, layout.reward_recurs)
    for k in reversed(list(steps)):
        source.progress("fitting a policy", 1 - k / layout.horizon)
        fit = Fit(steps, windows[k], k, used, regressor)
        values = np.zeros(len(fit.step))
        if len(fit.rows(Seen.REWARD)):
            means = fit.worth(later, middle[k + 1] - width[k + 1] / 2, discount).means
            # One row that lacks support outweighs the gains of many, so a leaf keeps to what the logs show.
            penalty = 100 * (np.ptp(means, axis=1).max() or 1)
            tree = _Tree(fit, means - penalty * ~fit.supported, np.ptp(means, axis=1))
            values = means[np.arange(len(values)), tree.chosen]
            kind = layout.kind(k)
            rules[k] = list(tree.rules(kind.members, kind.actions, sample.vocabulary))
        later = {j: values[rows] for j, rows in fit.slices.items()}
    return rules


class _Tree:
    def __init__(self, fit: Fit, worth: Array, stakes: Array) -> None:
        with needs_extra("logs"):
            from sklearn.tree import DecisionTreeClassifier

        self._fit, counts = fit, fit.step["weights"]
        # The library works in single precision, which a large common offset would use up.
        self._centre = np.median(fit.features, axis=0)
        features = fit.features - self._centre if fit.features.shape[1] else np.zeros((len(counts), 1))
        cost = _LEAF_COST * float(counts @ stakes)
        stakes = stakes + (stakes.mean() or 1) * (1e-3 + ~fit.supported.all(axis=1))
        model = DecisionTreeClassifier(max_leaf_nodes=_LEAVES, max_depth=_DEPTH, random_state=0)
        self._tree = model.fit(features, worth.argmax(axis=1), sample_weight=counts * stakes).tree_
        leaves = model.apply(features)
        totals = [np.bincount(leaves, counts * column, self._tree.node_count) for column in worth.T]
        self._options = self._pruned(np.transpose(totals), cost)
        self.chosen = self._options[leaves]

    def _pruned(self, totals: Array, cost: float) -> Array:
        """Each leaf's option. Where a split gains less than its leaves cost, they all take the same one."""
        options, best = totals.argmax(axis=1), totals.max(axis=1)
        leaves = {node: [node] for node in range(len(totals))}
        # A node is numbered before its children.
        for node in np.flatnonzero(self._tree.children_left >= 0)[::-1].tolist():
            low, high = self._tree.children_left[node], self._tree.children_right[node]
            totals[node], leaves[node] = totals[low] + totals[high], leaves[low] + leaves[high]
            best[node] = best[low] + best[high] - cost
            if totals[node].max() >= best[node]:
                best[node], options[leaves[node]] = totals[node].max(), totals[node].argmax()
        return np.asarray(options)

    def rules(self, members: Sequence[Term], actions: Sequence[Term], vocabulary: Vocabulary) -> Iterator[Mechanism]:
        tree = self._tree

        def branch(node: int, settings: list[Value]) -> Expression:
            if tree.children_left[node] < 0:
                return _literal(settings[self._options[node]])
            low, high = (branch(side[node], settings) for side in (tree.children_left, tree.children_right))
            if low == high:
                return low
            member, code = self._fit.labels[feature := tree.feature[node]]
            if code is not None:
                word = _literal(vocabulary.value(members[member].name, code))
                return Operation("if", (Operation("==", (members[member], word)), high, low))
            cut = _round_between(self._fit.features[:, feature], tree.threshold[node] + self._centre[feature])
            return Operation("if", (Operation("<=", (members[member], _literal(cut))), low, high))

        for action, column in zip(actions, self._fit.step.options, strict=True):
            yield Mechanism(action, branch(0, vocabulary.values(action.name, column)))


def _literal(value: Value) -> Expression:
    if isinstance(value, str):
        return Category(value)
    return Operation("-", (Number(-value),)) if value < 0 else Number(value)


def _round_between(values: Array, cut: float) -> float:
    """The number with the fewest digits that splits these values as `cut` does."""
    below, above = values[values <= cut].max(initial=-np.inf), values[values > cut].min(initial=np.inf)
    return next((short for digits in range(1, 17) if below < (short := float(f"{cut:.{digits}g}")) < above), float(cut))
