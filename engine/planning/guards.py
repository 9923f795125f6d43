"""What `allow` asks of each option, as a condition that a learned rule can test in states that no logs showed."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Final

import numpy as np

from ..arrays import Array, grouped
from ..criteria.checks import Checker
from ..criteria.conditions import NATURAL
from ..estimation.plan.plan import Plan
from ..estimation.plan.readers import logs_follow_null
from ..estimation.targets.allowed import forbidden
from ..expressions.folding import folded_condition
from ..model.expressions import Expression, Number, Operation, literal, substitute, terms_in
from ..model.readers import allowed_at_decision
from ..model.terms import Term
from .menus import Menu

ALWAYS: Final = Number(1)
_MOST_CASES: Final = 8


class Guards:
    """`readable` are the positions of the members that the rule may read. An option must suit any value of the rest."""

    def __init__(self, plan: Plan, menu: Menu, readable: Collection[int]) -> None:
        self._plan = plan
        self._menu = menu
        self._condition = allowed_at_decision(plan.template)
        asked = {vertex for term in terms_in(self._condition or ALWAYS) for vertex in self._vertices(term)}
        members = enumerate(menu.node.points.terms)
        self._unread = [n for n, term in members if n not in readable and asked.intersection(self._vertices(term))]

    @cached_property
    def menu(self) -> Menu:
        """With only those options allowed whose guards hold."""
        menu, plan, points = self._menu, self._plan, self._menu.node.points
        if not self._unread:
            return menu
        options, is_allowed = menu.node.options, menu.is_allowed.copy()
        point, option = np.nonzero(is_allowed & ~np.isnan(options.columns[0]))
        actions = {term: own[option] for term, own in zip(options.actions, options.columns, strict=True)}
        for case in self._cases:
            columns = [np.full_like(c, c[case]) if n in self._unread else c for n, c in enumerate(points.columns)]
            supposed = replace(points, columns=columns)
            is_allowed[point, option] &= ~forbidden(plan.stages, menu.k, supposed, point, actions, plan.vocabulary)
        return menu._replace(is_allowed=is_allowed)

    @cached_property
    def may_leave(self) -> bool:
        """Whether a rule that leaves a decision to `null` can be valued."""
        return logs_follow_null(self._plan.study) and Checker(self._plan.stages.process.problem).criteria(NATURAL).holds

    def of(self, option: int) -> Expression:
        options = self._menu.node.options
        if self._condition is None or np.isnan(options.columns[0][option]):
            return ALWAYS
        return folded_condition(Operation("and", tuple(self._in_each_case(option))), self._plan.vocabulary)

    def _in_each_case(self, option: int) -> Iterator[Expression]:
        assert self._condition
        options, points = self._menu.node.options, self._menu.node.points
        chosen = {term: own[option] for term, own in zip(options.actions, options.columns, strict=True)}
        for case in self._cases:
            codes = chosen | {points.terms[n]: points.columns[n][case] for n in self._unread}
            yield self._settled(self._condition, codes)

    def _settled(self, condition: Expression, codes: dict[Term, float]) -> Expression:
        value = self._plan.vocabulary.value
        known = {v: literal(value(term.name, code)) for term, code in codes.items() for v in self._vertices(term)}

        def settled(leaf: Expression) -> Expression:
            vertices = self._vertices(leaf) if isinstance(leaf, Term) else ()
            return known.get(vertices[0], leaf) if vertices else leaf

        return substitute(condition, settled)

    @cached_property
    def _cases(self) -> Array:
        """A point for each logged value of what the rule may not read or, if there are many, for their extremes."""
        points = self._menu.node.points
        unread = {points.terms[n]: points.columns[n] for n in self._unread}
        if len(examples := grouped(list(unread.values()), points.size).examples) <= _MOST_CASES:
            return examples
        texts = self._plan.categorical
        cases = (
            grouped([column], points.size).examples if term.name in texts else [column.argmin(), column.argmax()]
            for term, column in unread.items()
        )
        return np.unique(np.concatenate(list(cases)))

    def _vertices(self, term: Term) -> list[int]:
        return list(self._plan.stages.process.timeline.select(term, self._menu.k))
