"""A rule as a small decision tree, which is an expression like any that a script can write."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any, Final

import numpy as np

from ..arrays import Array, ratio
from ..estimation.nuisance.models import Models
from ..extras import needs_extra
from ..model.expressions import Expression, Operation, literal, substitute, terms_in
from ..model.readers import allowed_at_decision
from ..model.terms import Term
from .menus import Menu, Rule
from .writing import left_to_null

_LEAVES: Final = 48
_DEPTH: Final = 12
_LEAF_COST: Final = 5e-4
"""The share of all that is at stake which a leaf must gain. Less is within the noise of the fit."""
_MOST_POINTS: Final = 50_000


class PolicyTree:
    """Classifies points by their best action, weighted by what is at stake there (Zhang and others 2012), and then
    prunes by value. `readable` are the positions of the members that it may read.
    """

    def __init__(self, models: Models, menu: Menu, readable: Collection[int], depth: int | None) -> None:
        self._models = models
        self._menu = menu
        self._is_range = models.plan.nodes.of(menu.node.number)[0].options.is_continuum
        self._readable = {menu.node.points.terms[position] for position in readable}
        features = [feature for feature in models.features(menu.node.points).all if feature.position in readable]
        self._columns = [(f, level) for f in features for level in (f.commonest.tolist() if f.is_text else [None])]
        # Ranks split as values do, and lose nothing to the library's single precision.
        inputs = np.zeros((menu.node.points.size, max(1, len(self._columns))), np.float32, order="F")
        for n, (feature, level) in enumerate(self._columns):
            inputs[:, n] = feature.level if level is None else feature.level == level
        worth = menu.penalised()
        is_open = menu.is_supported & menu.is_allowed
        self._guards = [self._guard(option) for option in range(menu.node.options.size)]
        self._may_fail = self._is_range or not menu.is_allowed.any(axis=1).all()
        """Whether some state may allow none of the options, so that the decision must be left to `null`."""
        if any(self._guards):
            # Where its action is not allowed a rule falls back on another, which is taken to be an average one.
            usual = ratio((menu.values * is_open).sum(axis=1), is_open.sum(axis=1))
            worth = np.where(menu.is_allowed | ~is_open.any(axis=1, keepdims=True), worth, usual[:, None])
        self._worth = worth
        stakes = worth.max(axis=1) - np.where(is_open, worth, worth.max(axis=1, keepdims=True)).min(axis=1)
        self._cost = _LEAF_COST * float(menu.weights @ stakes)
        stakes = stakes + (stakes.mean() or 1) * (1e-3 + ~is_open.all(axis=1))
        grown = [self._pruned(model, inputs, worth) for model in _grown(inputs, worth, menu.weights, stakes, depth)]
        _, self._tree, self._options, self._leaves = max(grown, key=lambda each: each[0])

    def rule(self) -> Rule:
        menu, chosen = self._menu, self._options[self._leaves]
        chains = {leaf: self._chain(leaf) for leaf in np.flatnonzero(self._tree.children_left < 0).tolist()}
        for leaf, chain in chains.items():
            for option, fallback in pairwise(chain):
                chosen[(self._leaves == leaf) & (chosen == option) & ~menu.is_allowed[:, option]] = fallback
        return Rule(chosen, [self._branch(0, action, chains) for action in range(len(menu.node.options.actions))])

    def _chain(self, leaf: int) -> list[int]:
        """A leaf's option, and then each time the best for the points at which no earlier one is allowed."""
        menu = self._menu
        chain = [int(self._options[leaf])]
        is_left = self._leaves == leaf
        while self._guards[chain[-1]] and len(chain) <= _DEPTH:
            is_left &= ~menu.is_allowed[:, chain[-1]]
            is_final = len(chain) == _DEPTH or not is_left.any()
            among = is_left if is_left.any() else ~menu.is_allowed[:, chain].any(axis=1)
            totals = (menu.weights[among] + 1e-9) @ (menu.penalised() if is_final else self._worth)[among]
            helps = menu.is_allowed[among].any(axis=0)
            if not helps.any():
                break
            chain.append(int(np.where(helps, totals, -np.inf).argmax()))
        return chain

    def _pruned(self, model: Any, inputs: Array, worth: Array) -> tuple[float, Any, Array, Array]:
        """Each node's option. Where a split gains less than its leaves cost, they all take the same one."""
        tree = model.tree_
        leaves = model.apply(inputs, check_input=False)
        weights = self._menu.weights
        totals = np.transpose([np.bincount(leaves, weights * column, tree.node_count) for column in worth.T])
        options, best = totals.argmax(axis=1), totals.max(axis=1)
        below = {node: [node] for node in range(len(totals))}
        lows, highs = tree.children_left, tree.children_right
        # A node is numbered before its children.
        for node in np.flatnonzero(lows >= 0)[::-1].tolist():
            low, high = lows[node], highs[node]
            totals[node], below[node] = totals[low] + totals[high], below[low] + below[high]
            best[node] = best[low] + best[high] - self._cost
            if totals[node].max() >= best[node]:
                best[node], options[below[node]] = totals[node].max(), totals[node].argmax()
        return float(best[0]), tree, options, leaves

    def _branch(self, node: int, action: int, chains: Mapping[int, list[int]]) -> Expression:
        tree = self._tree
        if node in chains:
            return self._leaf(chains[node], action)
        low, high = (self._branch(side[node], action, chains) for side in (tree.children_left, tree.children_right))
        if low == high:
            return low
        feature, level = self._columns[tree.feature[node]]
        member = self._menu.node.points.terms[feature.position]
        if level is not None:
            word = self._models.plan.vocabulary.value(member.name, feature.levels[level])
            return Operation("if", (Operation("==", (member, literal(word))), high, low)) if word else low
        below = int(tree.threshold[node])
        cut = _round_between(*feature.levels[below : below + 2])
        return Operation("if", (Operation("<=", (member, literal(cut))), low, high))

    def _leaf(self, chain: list[int], action: int) -> Expression:
        """The first of these options that is allowed. A tree only nears `allow`'s edge, so the rule asks it too."""
        logged = self._menu.node.options
        if np.isnan(logged.columns[action][chain[0]]):
            return left_to_null(logged.actions[action])
        own = list(self._values(chain[0]).values())[action]
        guard = self._guards[chain[0]]
        if guard and chain[1:]:
            return Operation("if", (guard, own, self._leaf(chain[1:], action)))
        return Operation("if", (guard, own, left_to_null(logged.actions[action]))) if guard and self._may_fail else own

    def _values(self, option: int) -> dict[Term, Expression]:
        logged, vocabulary = self._menu.node.options, self._models.plan.vocabulary
        pairs = zip(logged.actions, logged.columns, strict=True)
        return {term: literal(vocabulary.value(term.name, column[option])) for term, column in pairs}

    def _guard(self, option: int) -> Expression | None:
        """Where the option is allowed. None if that is everywhere, or the rule may not read what decides it."""
        plan = self._models.plan
        condition = allowed_at_decision(plan.template)
        is_everywhere = self._menu.is_allowed[:, option].all()
        # A limit on a quantity may bind in a state that the training logs happen to lack.
        if condition is None or (is_everywhere and not self._is_range):
            return None
        values = self._values(option)
        timeline, k = plan.stages.process.timeline, self._menu.k
        settings = {vertex: value for term, value in values.items() for vertex in timeline.select(term, k)}
        readable = {vertex for term in self._readable for vertex in timeline.select(term, k)}

        def settled(leaf: Expression) -> Expression:
            vertices = timeline.select(leaf, k) if isinstance(leaf, Term) else ()
            return settings.get(vertices[0], leaf) if vertices else leaf

        guard = substitute(condition, settled)
        if is_everywhere and not terms_in(guard):
            return None
        return guard if all(readable.issuperset(timeline.select(term, k)) for term in terms_in(guard)) else None


def _grown(inputs: Array, worth: Array, weights: Array, stakes: Array, depth: int | None) -> list[Any]:
    with needs_extra("logs"):
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    rows = np.flatnonzero(weights)
    rows = rows[:: 1 + len(rows) // _MOST_POINTS]
    inputs = np.asfortranarray(inputs[rows])
    shape = {"max_leaf_nodes": _LEAVES, "max_depth": depth or _DEPTH, "random_state": 0}
    models = [DecisionTreeClassifier(**shape).fit(inputs, worth[rows].argmax(axis=1), (weights * stakes)[rows])]
    if depth:
        # With few splits to spend, one that follows the size of the gains may do better.
        gains = np.maximum(worth - worth.max(axis=1, keepdims=True), -stakes.max())[rows]
        models.append(
            DecisionTreeRegressor(**shape).fit(inputs, gains - gains.mean(axis=1, keepdims=True), weights[rows])
        )
    return models


def _round_between(below: float, above: float) -> float:
    """A number with few digits that lies between these."""
    middle = float(below + above) / 2
    return next(
        (short for digits in range(1, 17) if below < (short := float(f"{middle:.{digits}g}")) < above), float(below)
    )
