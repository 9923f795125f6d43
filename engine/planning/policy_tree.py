"""A rule as a small decision tree, which is an expression like any that a script can write."""

from collections.abc import Collection
from functools import cache
from itertools import pairwise
from typing import Final

import numpy as np

from ..arrays import Array, ratio
from ..estimation.nuisance.models import Models
from ..estimation.nuisance.regression.features import Feature
from ..model.expressions import Expression, Operation, literal
from ..model.terms import Term
from .guards import ALWAYS, Guards
from .menus import Menu, Rule
from .name_orders import NameOrder, name_orders
from .tree_search import Leaf, Tree, TreeSearch, leaves_of
from .writing import left_to_null

_LEAF_COST: Final = 5e-4
"""The share of all that is at stake which a leaf must gain. Less is within the noise of the fit."""
_MOST_FALLBACKS: Final = 12


class PolicyTree:
    """`readable` are the positions of the members that it may read."""

    def __init__(self, models: Models, menu: Menu, readable: Collection[int], depth: int | None) -> None:
        self._vocabulary = models.plan.vocabulary
        self._guards = Guards(models.plan, menu, readable)
        self._guard = cache(self._guards.of)
        self._menu = menu = self._guards.menu
        features = [feature for feature in models.features(menu.node.points).all if feature.position in readable]
        self._worth = worth = _with_fallbacks(menu)
        is_open = menu.is_supported & menu.is_allowed
        stakes = worth.max(axis=1) - np.where(is_open, worth, worth.max(axis=1, keepdims=True)).min(axis=1)
        cost = _LEAF_COST * float(menu.weights @ stakes)
        stakes = stakes + (stakes.mean() or 1) * (1e-3 + ~is_open.all(axis=1))
        regrets = worth - worth.max(axis=1, keepdims=True)

        self._columns: list[tuple[Feature, int | NameOrder | None]] = []
        """A number in its own order, one level of a name, or a name in some order."""
        for feature in features:
            self._columns += [(feature, level) for level in (feature.commonest.tolist() if feature.is_text else [None])]
            if menu.node.points.terms[feature.position].name not in models.plan.numeric:
                self._columns += [(feature, each) for each in name_orders(feature, features, regrets, menu.importance)]
        most = max((len(feature.levels) for feature in features), default=0)
        levels = np.zeros((len(self._columns), menu.node.points.size), np.min_scalar_type(most))
        for row, (feature, way) in zip(levels, self._columns, strict=True):
            row[:] = _ranks(feature, way)[feature.level]
        self._tree = TreeSearch(levels, regrets * menu.importance[:, None], menu.importance * stakes, cost).best(depth)

    def rule(self) -> Rule:
        menu = self._menu
        chosen = np.zeros(menu.node.points.size, int)
        chains = {id(leaf): self._chain(leaf) for leaf in leaves_of(self._tree)}
        for leaf in leaves_of(self._tree):
            own = np.full(len(leaf.rows), leaf.option)
            for option, fallback in pairwise(chains[id(leaf)]):
                own[(own == option) & ~menu.is_allowed[leaf.rows, option]] = fallback
            chosen[leaf.rows] = own
        return Rule(chosen, [self._branch(self._tree, n, chains, {}) for n in range(len(menu.node.options.actions))])

    def _chain(self, leaf: Leaf) -> list[int]:
        """A leaf's option, and then each time the best for the points at which no earlier one is allowed."""
        menu, chain, left = self._menu, [leaf.option], leaf.rows
        while self._guard(chain[-1]) != ALWAYS and len(chain) <= _MOST_FALLBACKS:
            left = left[~menu.is_allowed[left, chain[-1]]]
            if menu.can_abstain and not len(left):
                return [*chain, menu.node.options.size - 1]
            among = left if len(left) else np.flatnonzero(~menu.is_allowed[:, chain].any(axis=1))
            if not (helps := menu.is_allowed[among].any(axis=0)).any():
                return chain + self._last_resorts(leaf, chain)
            is_final = len(chain) == _MOST_FALLBACKS or not len(left)
            totals = menu.importance[among] @ (menu.penalised() if is_final else self._worth)[among]
            chain.append(int(np.where(helps, totals, -np.inf).argmax()))
        return chain

    def _last_resorts(self, leaf: Leaf, chain: list[int]) -> list[int]:
        """For states unlike any logged one: an option that is always allowed, or else `null`, or else any other."""
        menu = self._menu
        ranked = np.argsort(-(menu.importance[leaf.rows] @ self._worth[leaf.rows]), kind="stable").tolist()
        others = [option for option in ranked if option not in chain and menu.is_allowed[:, option].any()]
        if (safe := next((option for option in others if self._guard(option) == ALWAYS), None)) is not None:
            return [safe]
        return [] if self._guards.may_leave else others[:_MOST_FALLBACKS]

    def _branch(
        self, tree: Tree, action: int, chains: dict[int, list[int]], reached: dict[Feature, Array]
    ) -> Expression:
        """`reached` has the levels of each feature that earlier splits let through."""
        if isinstance(tree, Leaf):
            return self._first_allowed(chains[id(tree)], action)
        feature, way = self._columns[tree.column]
        member = self._menu.node.points.terms[feature.position]
        here, is_below = reached.get(feature, np.ones(len(feature.levels), bool)), _ranks(feature, way) <= tree.cut
        low = self._branch(tree.low, action, chains, reached | {feature: here & is_below})
        high = self._branch(tree.high, action, chains, reached | {feature: here & ~is_below})
        if way is None:
            cut = _round_between(feature.tops[tree.cut], feature.levels[tree.cut + 1])
            return _either(Operation("<=", (member, literal(cut))), low, high)
        # The rule lists one side, and names that the logs lack go to the other.
        if isinstance(way, NameOrder) and way.usual > tree.cut:
            return _either(self._among(member, feature.levels[here & is_below]), low, high)
        return _either(self._among(member, feature.levels[here & ~is_below]), high, low)

    def _among(self, member: Term, codes: Array) -> Expression:
        """A category from before step 1 has no name to compare with."""
        is_text = member.name in self._vocabulary.categories
        names = (self._vocabulary.value(member.name, code) for code in codes)
        tests = tuple(Operation("==", (member, literal(name))) for name in names if name or not is_text)
        return Operation("or", tests) if tests[1:] else tests[0] if tests else literal(0)

    def _first_allowed(self, chain: list[int], action: int) -> Expression:
        """A tree only nears the edge of what `allow` permits, so the rule asks that too."""
        menu, guard = self._menu, self._guard(chain[0])
        term, code = menu.node.options.actions[action], menu.node.options.columns[action][chain[0]]
        own = left_to_null(term) if np.isnan(code) else literal(self._vocabulary.value(term.name, code))
        if chain[1:]:
            return _either(guard, own, self._first_allowed(chain[1:], action))
        may_leave = guard != ALWAYS and (self._guards.may_leave or not menu.is_allowed.any(axis=1).all())
        return _either(guard, own, left_to_null(term)) if may_leave else own


def _ranks(feature: Feature, way: int | NameOrder | None) -> Array:
    """For each of its levels."""
    if isinstance(way, NameOrder):
        return way.ranks
    places = np.arange(len(feature.levels))
    return places if way is None else np.asarray(places == way)


def _with_fallbacks(menu: Menu) -> Array:
    """Where its option is not allowed a rule falls back on another, which is taken to be an average one."""
    is_open = menu.is_supported & menu.is_allowed
    usual = ratio((menu.values * is_open).sum(axis=1), is_open.sum(axis=1))
    falls_back = ~menu.is_allowed & is_open.any(axis=1, keepdims=True) & menu.is_allowed.any(axis=0)
    return np.where(falls_back, usual[:, None], menu.penalised())


def _either(test: Expression, then: Expression, otherwise: Expression) -> Expression:
    if then == otherwise or not isinstance(test, Operation | Term):
        return then if test == ALWAYS else otherwise
    return Operation("if", (test, then, otherwise))


def _round_between(below: float, above: float) -> float:
    """A number with few digits that lies between these."""
    middle = float(below + above) / 2
    return next(
        (short for digits in range(1, 17) if below < (short := float(f"{middle:.{digits}g}")) < above), float(below)
    )
