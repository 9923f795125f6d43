"""What a policy does in each state."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from math import prod

import numpy as np

from ..arrays import Array, positions
from ..errors import Error
from ..expressions.compiling import Formula, Frame, strict
from ..expressions.draws import Law, NotFinite
from ..expressions.laws import law
from ..expressions.vocabulary import Value, Vocabulary
from ..model.expressions import Expression, Table, Time, leaves, terms_in
from ..model.mechanisms import Policy, with_params
from ..model.model import Mechanism
from ..model.terms import Term, quoted
from ..policies.rules import RuleBook
from .layout import Layout


class Choices:
    """A policy at each decision of a layout."""

    def __init__(self, layout: Layout, policy: Policy, vocabulary: Vocabulary) -> None:
        self.layout, self.policy = layout, policy
        self.vocabulary = vocabulary.extended(rule.expression for rule in policy.rules)
        params = layout.template.model.params
        rules = [Mechanism(rule.target, with_params(rule.expression, params)) for rule in policy.rules]
        self._book = RuleBook(rules, layout.horizon)
        named = (rule.step.at(0, layout.horizon) for rule in rules if rule.step)
        edges = {span.steps.start for span in layout.spans()} | {k + n for k in named for n in (0, 1)}
        if any(Time() in leaves(rule.expression) for rule in rules):
            edges.update(range(1, layout.horizon + 1))
        self.starts = sorted(k for k in edges if 1 <= k <= layout.horizon)
        """The decisions at which the layout or the policy may differ from the one before."""
        self._formulas: dict[tuple[int, str], tuple[Formula, Formula | None]] = {}
        for k in self.starts:
            self._require_held(k)

    def rules(self, k: int) -> list[Expression | None]:
        """For each action of the decision. None is left to `null`."""
        rules = (self._book.at(action.name, k) for action in self.layout.kind(k).actions)
        return [rule.expression if rule else None for rule in rules]

    @property
    def lists_states(self) -> bool:
        return any(isinstance(rule.expression, Table) for rule in self.policy.rules)

    def signature(self, k: int) -> object:
        """Equal at decisions where the policy does the same."""
        rules = self.rules(k)
        return rules, k * any(Time() in leaves(rule) for rule in rules if rule)

    def chances(self, k: int, states: Sequence[Array], size: int, state: Array, actions: Sequence[Array]) -> Array:
        """For pairs of a row of `states` and some actions, the chance that the rules set those actions there."""
        chances = np.ones(len(state))
        for (rows, values, shares), _, number in self._laws(k, states, size) if size else ():
            found = positions([state, actions[number]], [rows, values], (len(state), len(rows)))
            chances *= np.append(shares, 0)[found]
        return chances

    def options(self, k: int, state: Sequence[Array]) -> list[tuple[float, dict[str, Value]]]:
        """What the rules may set in one state, with its chance."""
        each = (
            [(p, {action.plain(): self.vocabulary.value(action.name, v)}) for v, p in zip(*outcomes[1:], strict=True)]
            for outcomes, action, _ in self._laws(k, state, 1)
        )
        return [
            (float(prod(p for p, _ in parts)), {name: v for _, part in parts for name, v in part.items()})
            for parts in product(*each)
        ]

    def named(self, terms: Sequence[Term], columns: Sequence[Array], row: int) -> dict[str, Value]:
        pairs = zip(terms, columns, strict=True)
        return {term.plain(): self.vocabulary.value(term.name, column[row]) for term, column in pairs}

    def _laws(self, k: int, states: Sequence[Array], size: int) -> Iterator[tuple[Law, Term, int]]:
        for number, (action, rule) in enumerate(zip(self.layout.kind(k).actions, self.rules(k), strict=True)):
            if rule is not None:
                yield self._law(action, rule, k, states, size), action, number

    def _law(self, action: Term, rule: Expression, k: int, states: Sequence[Array], size: int) -> Law:
        timeline = self.layout.timeline
        members = (timeline.select(member, k)[0] for member in self.layout.kind(k).members)
        held = dict(zip(members, states, strict=True))

        def frame_for(formula: Formula) -> Frame:
            columns = [
                next((held[vertex].astype(float) for vertex in timeline.select(leaf, k)), np.float64(0))
                if isinstance(leaf, Term)
                else np.float64(k)
                for leaf in formula.inputs
            ]
            return Frame(columns, size)

        (formula, listed), covered = self._compiled(action, rule), np.arange(size)
        if listed:
            # What `null` does where a table has no row is not identified by the state, so those states get no cell.
            with strict():
                covered = np.flatnonzero(listed(frame_for(listed)))
        try:
            rows, values, chances = law(formula, frame_for(formula).take(covered))
        except NotFinite as obstacle:
            raise Error(
                f"an estimate needs a few actions that recur, but {obstacle}",
                help="let it choose among some of the logged actions",
            ) from None
        return Law(covered[rows], values, chances)

    def _compiled(self, action: Term, rule: Expression) -> tuple[Formula, Formula | None]:
        """The rule and, for a table, whether it has a row."""
        if (key := (id(rule), action.name)) not in self._formulas:
            label, vocabulary = f"the policy `{quoted(self.policy.name)}`", self.vocabulary
            formula = Formula(rule, vocabulary, label, action.name in vocabulary.categories)
            listed = Formula(replace(rule, operator="listed"), vocabulary, label) if isinstance(rule, Table) else None
            self._formulas[key] = formula, listed
        return self._formulas[key]

    def _require_held(self, k: int) -> None:
        state, timeline = self.layout.process.state(k), self.layout.timeline
        for term in (term for rule in self.rules(k) if rule for term in terms_in(rule)):
            if not state.issuperset(timeline.select(term, k)):
                name = quoted(self.layout.problem.state.name)
                raise Error(
                    f"the policy `{quoted(self.policy.name)}` reads `{term}`, which the state `{name}` does not hold",
                    help=f"add it to `{name}`, or leave out `using {name}`",
                )
