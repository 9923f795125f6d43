"""Identifies P(outcomes | do(treated), given), where the steps may be written with `t` and `T`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import sympy

from ..criteria.separation import Moment, Sides
from ..errors import Error
from ..horizons.decide import decide
from ..model.template import Template
from ..model.terms import Term
from ..walks.kinds import BACKDOOR, DIRECTED
from ..walks.search import Budget
from . import nodes
from .answers import Formula, Refutation, by_horizon, horizons_to_write, limited, positive
from .deciding.algebra import SHORT, free
from .deciding.diagram import Diagram
from .deciding.effects import Effect
from .deciding.series import lift
from .deciding.tian import Unidentified
from .formulas.writing import write, write_events
from .sustained import sustained_effect


class Sets(NamedTuple):
    outcomes: frozenset[int]
    treated: frozenset[int]
    given: frozenset[int]


class Intervention:
    def __init__(
        self, template: Template, outcomes: Sequence[Term], treated: Sequence[Term], given: Sequence[Term]
    ) -> None:
        self.template = template
        self.outcomes = outcomes
        self.treated = treated
        self.given = given
        self.sides = Sides(template, outcomes, treated or outcomes, given)
        for term in (*outcomes, *treated, *given):
            template.require_observed(term, "in a formula")
        if treated:
            self.sides.disjoint()

    def __reduce__(self) -> tuple[Any, ...]:
        return Intervention, (self.template, *self.terms)

    def sets(self, horizon: int, t: int) -> Sets:
        """The vertices at step t, as the question writes it. Where `X[1]` and `X[t]` meet, setting wins over seeing."""
        timeline = self.sides.timeline(horizon)
        outcomes, treated, given = (
            frozenset(vertex for term in terms for vertex in timeline.select(term, t)) for terms in self.terms
        )
        return Sets(outcomes - treated - given, treated, given - treated)

    def identify(self) -> Formula | Refutation:
        if answer := sustained_effect(self.template, *self.terms):
            return answer
        with limited() as budget:
            effects: dict[Moment, Effect] = {}
            for moment in self.moments():
                try:
                    effects[moment] = self._effect(moment, budget)
                except Unidentified as failure:
                    outcomes = tuple(str(self.template.vertex(v)) for v in sorted(self.sets(*moment).outcomes))
                    return Refutation(failure.hedge, moment.horizon, outcomes, moment.t if self.sides.moves else None)
            return self._answer(effects)

    def moments(self) -> list[Moment]:
        """The horizons and steps at which to look for a hedge, shortest first."""
        horizon = self.template.horizon
        extent = self.sides.extent
        sides = self.sides
        horizons: Sequence[int] = [horizon] if horizon else range(1, extent.margin + 1)
        if self._is_timeless and not horizon:
            horizons = [max(1, extent.head)]
        elif sides.moves and not (horizon or extent.tail):
            horizons = [extent.margin]
        moments = (
            Moment(horizon, t)
            for horizon in horizons
            for t in (range(1 + sides.shift, min(horizon, 2 * extent.margin) + 2 + sides.shift) if sides.moves else [1])
        )
        return [moment for moment in moments if self._is_whole(moment)] or [self._last_resort()]

    @property
    def _is_timeless(self) -> bool:
        """Whether later steps change nothing."""
        return not (self.sides.moves or self.sides.extent.tail)

    @property
    def terms(self) -> tuple[Sequence[Term], Sequence[Term], Sequence[Term]]:
        return self.outcomes, self.treated, self.given

    def has_every_term(self, moment: Moment) -> bool:
        timeline = self.sides.timeline(moment.horizon)
        return all(timeline.select(term, moment.t) for side in self.terms for term in side)

    def _is_whole(self, moment: Moment) -> bool:
        """Whether every outcome exists, and something that is set."""
        timeline = self.sides.timeline(moment.horizon)
        sets = self.sets(*moment)
        exists = all(timeline.select(term, moment.t) for term in self.outcomes)
        return exists and bool(sets.outcomes) and bool(sets.treated or not self.treated)

    def _last_resort(self) -> Moment:
        horizon = self.template.horizon or 2 * self.sides.extent.margin
        late = (Moment(horizon, horizon + 1 + self.sides.shift - back) for back in range(self.sides.extent.margin))
        if moment := next(filter(self._is_whole, late), None):
            return moment
        raise Error("the outcomes and what is set never all exist together", help="choose a longer `horizon`")

    def _effect(self, moment: Moment, budget: Budget) -> Effect:
        sets = self.sets(*moment)
        ends = frozenset().union(*sets)
        diagram = Diagram(self.sides.timeline(moment.horizon), ends, sets.treated.__contains__, budget)
        return Effect(diagram, *map(diagram.renumbered, sets))

    def _answer(self, effects: dict[Moment, Effect]) -> Formula:
        last = max(effects)
        if self.sides.moves:
            written = min(effects, key=lambda at: (at != last and not self._is_full(at), at))
            return self._adjustment_at_every_step(effects[last], last) or replace(
                _formula(effects[written], written.horizon), complete=False, t=written.t
            )
        if self.template.horizon or self._is_timeless:
            return _formula(effects[last], self.template.horizon)
        if answer := self._adjustment_at_every_horizon(effects):
            return answer
        longest = max(min(effects).horizon, *horizons_to_write(self.sides.extent))
        cases = {at.horizon: _formula(effect, None) for at, effect in effects.items() if at.horizon <= longest}
        return Formula(
            "id",
            by_horizon({horizon: case.expr for horizon, case in cases.items()}),
            tuple(dict.fromkeys(condition for case in cases.values() for condition in case.positivity)),
            longest,
            complete=False,
            searched=last.horizon,
            spare=tuple(dict.fromkeys(name for case in cases.values() for name in case.spare)),
        )

    def _is_full(self, moment: Moment) -> bool:
        """Whether the step is late enough for every lag to reach back."""
        return moment.t - self.sides.shift > self.sides.span + self.template.extent.lag

    def _adjustment_at_every_step(self, effect: Effect, moment: Moment) -> Formula | None:
        """The back-door formula with its `t` kept, if the set found at one step serves at all."""
        if effect.adjustment is None or len(effect.adjustment) > SHORT * self.template.width:
            return None
        vertices = (self.template.vertex(effect.diagram.originals[vertex]) for vertex in sorted(effect.adjustment))
        covariates = [Term(name) if step is None else Term.at(name, "t", step - moment.t) for name, step, _ in vertices]
        if min((offset for term in covariates for offset in term.offsets()), default=0) <= 2 - moment.t:
            return None
        written = [*self.outcomes, *self.treated, *self.given]
        if not self.treated or any(term.index and not term.moves for term in written):
            return None
        if any(self.template.numbers[term.name] in self.template.numbered for term in covariates):
            return None
        return self._adjusted(covariates)

    def _adjustment_at_every_horizon(self, effects: dict[Moment, Effect]) -> Formula | None:
        """The back-door formula with its `T` kept. A horizon so short that its steps collide has a case of its own."""
        last = max(effects)
        extent = self.sides.extent
        effect = effects[last]
        if not self.treated or effect.adjustment is None or len(effect.adjustment) > SHORT * self.template.width:
            return None
        vertices = [effect.diagram.originals[vertex] for vertex in effect.adjustment]
        covariates = lift(self.template, vertices, {"": 0, "T": last.horizon})
        terms = [*self.outcomes, *self.treated, *self.given, *covariates]

        def is_plain(horizon: int) -> bool:
            groups = [self.sides.timeline(horizon).select(term) for term in terms]
            return all(groups) and sum(map(len, groups)) == len(set().union(*groups))

        odd = [horizon for horizon in range(1, 2 * extent.margin + 1) if not is_plain(horizon)]
        if max(odd, default=0) >= last.horizon or not (general := self._adjusted(covariates)):
            return None
        cases = {at.horizon: _formula(own, None) for at, own in effects.items() if at.horizon in odd}
        branches = [(case.expr, sympy.Eq(nodes.T, horizon)) for horizon, case in cases.items()]
        return replace(
            general,
            expr=sympy.Piecewise(*branches, (general.expr, True)),
            positivity=tuple(dict.fromkeys(c for case in (*cases.values(), general) for c in case.positivity)),
            spare=tuple(dict.fromkeys(name for case in cases.values() for name in case.spare)),
        )

    def _adjusted(self, covariates: Sequence[Term]) -> Formula | None:
        """The back-door formula, if these meet the criterion wherever the question can be asked."""
        conditions = [*self.given, *covariates]
        claims = [Sides(self.template, self.treated, self.outcomes, conditions).claim(BACKDOOR)]
        if covariates:
            claims.append(Sides(self.template, self.treated, conditions, []).claim(DIRECTED))
        if not all(verdict.holds and verdict.complete for verdict in map(decide, claims)):
            return None
        outcomes, treated, given, summed = map(self._symbols, (*self.terms, covariates))
        event = [*treated, *given, *summed]
        expr = nodes.Marginal(nodes.Probability(outcomes, event) * nodes.Probability(summed, given), summed)
        return Formula("adjustment", expr, tuple(positive(nodes.Probability(event))), self.template.horizon)

    def _symbols(self, terms: Sequence[Term]) -> list[sympy.Expr]:
        anchors = {"": sympy.S.Zero, "t": nodes.t, "T": sympy.sympify(self.template.horizon or nodes.T)}

        def symbol(term: Term) -> sympy.Expr:
            if term.index is None:
                return nodes.at(term.name)
            first, last = (anchors[step.anchor] + step.offset for step in term.index)
            return nodes.between(term.name, first, last, has_past=self.template.has_past(term.name))

        return list(map(symbol, terms))


def _formula(effect: Effect, horizon: int | None) -> Formula:
    diagram = effect.diagram
    product = effect.formula()
    named = effect.outcomes | effect.treated | effect.given
    return Formula(
        "id" if effect.adjustment is None else "adjustment",
        write(diagram, product, named),
        tuple(text for event in write_events(diagram, [product]) for text in positive(event)),
        horizon,
        spare=tuple(map(diagram.label, sorted(free(product) - named))),
    )
