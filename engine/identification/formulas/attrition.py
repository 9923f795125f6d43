"""The laws of a formula where episodes end or are lost. Each is a law of the episodes that are still logged.

`terminal[t]` says whether an episode has ended before decision t, and `censored[t]` whether it has been lost. With W
the interim variables of a loss, the law of the news N after decision t is

    Σ_W P(W | S, A, censored[t] = 0) P(N | S, A, W, censored[t+1] = 0)

as in `criteria.censoring`. An ending is one more outcome, and the way on is that it is 0.
"""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

import sympy

from ...criteria.censoring import Interims
from ...model.losses import Loss
from ...model.order import Order
from ...model.terms import Term
from ...model.unrolling import unroll
from .. import nodes
from ..deciding.policies import PolicyQuery
from ..deciding.series import lift
from ..nodes import Probability

Variables = Sequence[sympy.Expr]


class Moment(NamedTuple):
    """Decision `t` of a formula, for which decision `sample` at this horizon stands. 0 is the start."""

    horizon: int
    sample: int
    t: sympy.Expr

    def moved(self, by: int) -> "Moment":
        return Moment(self.horizon, self.sample + by, self.t + by)


class _Point(NamedTuple):
    """One at which a stage loses episodes."""

    interim: tuple[Term, ...]
    follows_ending: bool
    hides_reward: bool
    event: str
    """The variable that is 0 for those who stay."""


class Attrition:
    """Without endings, each of these is the plain law. `write` turns terms into variables at a step."""

    def __init__(
        self, query: PolicyQuery, interims: Interims, write: Callable[[Sequence[Term], sympy.Expr], Variables]
    ) -> None:
        self._query = query
        self._events = query.events
        self._interims = interims
        self._write = write
        self.order = lru_cache(4)(lambda horizon: Order(unroll(query.declared, horizon), query.endings))

    def detail(self, horizon: int, k: int) -> Hashable:
        """What tells the laws after two decisions apart."""
        return (self._may_end(horizon, k), *self._points(horizon, k)) if self._query.endings else None

    def outcome_detail(self, horizon: int, k: int) -> Hashable:
        """The same for the laws of their rewards alone."""
        return self.detail(horizon, k)

    def under_way(self, at: Moment) -> list[sympy.Expr]:
        """That an episode reaches this decision in view."""
        names = [self._events.ended] * self._query.ends + [self._events.lost] * self._query.loses
        return [_is_zero(name, at.t) for name in names] if at.sample else []

    def transition(self, at: Moment, news: Variables, known: Variables) -> sympy.Expr:
        """The chance of going on to the next decision, with this news."""
        goes_on = [_is_zero(self._events.ended, at.t + 1)] * self._may_end(at.horizon, at.sample)
        return self._chain(at, [*news, *goes_on], known, goes_on, self._points(at.horizon, at.sample))

    def outcome(self, at: Moment, paid: Variables, known: Variables) -> sympy.Expr:
        """The law of what the reward reads."""
        ending = [nodes.at(self._events.ended, at.t + 1)] * self._may_end(at.horizon, at.sample)
        points = [point for point in self._points(at.horizon, at.sample) if point.hides_reward and paid]
        return self._chain(at, paid, known, ending, points)

    def _chain(
        self, at: Moment, outcomes: Variables, known: Variables, ending: Variables, points: Sequence[_Point]
    ) -> sympy.Expr:
        """What is logged before each point of loss has its law among those who get that far."""
        law, seen, logged = sympy.S.One, list[sympy.Expr](), self.under_way(at)
        for point in points:
            shown = [*self._write(point.interim, at.t), *(ending if point.follows_ending else ())]
            shown = [each for each in shown if each not in seen]
            law *= Probability(shown, [*seen, *known, *logged])
            seen += shown
            logged = [*self.under_way(at)[: self._query.ends], _is_zero(point.event, at.t + 1)]
        return law * Probability([each for each in outcomes if each not in seen], [*seen, *known, *logged])

    def _may_end(self, horizon: int, k: int) -> bool:
        return bool(self._query.ends and (terminal := self.order(horizon).terminal) and terminal.after(k))

    def _points(self, horizon: int, k: int) -> list[_Point]:
        if not self._query.loses:
            return []
        template, interims = self._query.declared, self._interims
        before, after = self.order(horizon).losses(k)

        def point(loss: Loss, names: frozenset[str], event: str) -> _Point:
            shown = [vertex for vertex in loss.logged | loss.unordered if template.vertex(vertex).name in names]
            return _Point(tuple(lift(template, shown, {"t": k})), loss.follows_ending, loss is before, event)

        first = interims.before_reward if k else interims.opening
        points = [point(before, first, self._events.unpaid if after else self._events.lost)] if before else []
        return [*points, point(after, interims.after_reward, self._events.lost)] if after else points


def _is_zero(name: str, step: sympy.Expr) -> sympy.Expr:
    return nodes.Setting(nodes.at(name, step), sympy.S.Zero)
