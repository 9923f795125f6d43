"""A policy's rules, decision by decision. A rule is an expression, a table or a Python function."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.compiling import CompiledExpression, Frame, strict
from ..expressions.draws import Law
from ..expressions.labels import giving_labels
from ..expressions.laws import law
from ..expressions.vocabulary import PASSED_ON, Vocabulary
from ..model.expressions import Expression, Operation, Table, Time, leaves, operations, terms_in
from ..model.mechanisms import Policy, closes_a_cycle, rule_at, with_params
from ..model.model import Mechanism
from ..model.template import Template
from ..model.terms import Term, quoted

Read = Callable[[Term], Any]
"""A variable's column of codes, or one code for all rows. An action of the same decision is what `null` would do."""


class Choices(NamedTuple):
    """In row `rows[i]` the policy sets each action to `actions[name][i]`, with probability `chances[i]`.

    An action that is absent, or NaN, is left to `null`.
    """

    rows: Array
    actions: dict[str, Array]
    chances: Array


class RuleBook:
    """`rule_at`, for policies with a rule for each of many steps."""

    def __init__(self, rules: Iterable[Mechanism], horizon: int) -> None:
        self.horizon = horizon
        self._rules: dict[tuple[str, int | None], list[Mechanism]] = {}
        for rule in rules:
            self._rules.setdefault((rule.target.name, rule.step and rule.step.at(0, horizon)), []).append(rule)

    def at(self, name: str, step: int) -> Mechanism | None:
        candidates = [*self._rules.get((name, None), ()), *self._rules.get((name, step), ())]
        return rule_at(candidates, name, step, self.horizon)


class Rules:
    """A policy at one horizon: what it sets, its chances, and a draw, over whole columns."""

    def __init__(self, policy: Policy, template: Template, horizon: int) -> None:
        self.policy = policy
        self.horizon = horizon
        self.label = f"the policy `{quoted(policy.name)}`"
        params = template.model.params
        rules = (replace(rule, expression=in_decimals(with_params(rule.expression, params))) for rule in policy.rules)
        self._book = RuleBook(rules, horizon)
        self._formulas: dict[tuple[int, str, Vocabulary], tuple[CompiledExpression, CompiledExpression | None]] = {}
        self.reads_time = any(Time() in leaves(rule.expression) for rule in policy.rules)
        self.numbered_steps = {rule.step.at(0, horizon) for rule in policy.rules if rule.step}

    def at(self, action: str, k: int) -> Expression | None:
        """None leaves the action to `null`."""
        rule = self._book.at(action, k)
        return rule.expression if rule else None

    def chances(self, k: int, actions: Iterable[str], read: Read, size: int, vocabulary: Vocabulary) -> Choices:
        """All that it may do with these actions at decision k. Raises `NotFinite` for a continuous draw."""
        return self._choices(k, actions, read, size, vocabulary, None)

    def draw(
        self, k: int, actions: Iterable[str], read: Read, size: int, vocabulary: Vocabulary, random: np.random.Generator
    ) -> dict[str, Array]:
        return self._choices(k, actions, read, size, vocabulary, random).actions

    def _choices(
        self,
        k: int,
        actions: Iterable[str],
        read: Read,
        size: int,
        vocabulary: Vocabulary,
        random: np.random.Generator | None,
    ) -> Choices:
        choices = Choices(np.arange(size), {}, np.ones(size))

        def column(leaf: Term | Time) -> Any:
            if isinstance(leaf, Time):
                return np.float64(k)
            chosen = choices.actions.get(leaf.name) if self.is_now(leaf, k) else None
            if chosen is not None and not np.isnan(chosen).any():
                return chosen
            given = np.asarray(read(leaf), float)
            given = given[choices.rows] if given.ndim and choices.actions else given[()]
            return given if chosen is None else np.where(np.isnan(chosen), given, chosen)

        for action, rule in self._in_order(k, actions).items() if size else ():
            formula, has_row = self._compiled(action, rule, vocabulary)
            frame = Frame([column(leaf) for leaf in formula.inputs], len(choices.rows), random)
            picked, values, shares = _outcomes(formula, has_row, frame)
            require_category(formula, action, values)
            earlier = {name: chosen[picked] for name, chosen in choices.actions.items()}
            rows, chances = (choices.rows[picked], choices.chances[picked] * shares) if earlier else (picked, shares)
            choices = Choices(rows, {**earlier, action: values}, chances)
        return choices

    def _in_order(self, k: int, actions: Iterable[str]) -> Mapping[str, Expression]:
        """One joint action may read another, which is then chosen first."""
        rules = {action: rule for action in actions if (rule := self.at(action, k)) is not None}
        if len(rules) < 2:
            return rules
        reads = {
            action: [term.name for term in terms_in(rule) if term.name in rules and self.is_now(term, k)]
            for action, rule in rules.items()
        }
        try:
            return {action: rules[action] for action in TopologicalSorter(reads).static_order()}
        except CycleError as cycle:
            raise closes_a_cycle(self.policy, cycle.args[1]) from None

    def is_now(self, term: Term, k: int) -> bool:
        """Whether it is what this decision sets, if it is an action."""
        return not term.is_natural and (term.index is None or term.index.first.at(k, self.horizon) == k)

    def _compiled(
        self, action: str, rule: Expression, vocabulary: Vocabulary
    ) -> tuple[CompiledExpression, CompiledExpression | None]:
        """The rule and, for a table, whether it has a row."""
        # By identity, because hashing an expression walks all of it.
        if (key := (id(rule), action, vocabulary)) not in self._formulas:
            labelled = giving_labels(rule, action, vocabulary)
            formula = CompiledExpression(labelled, vocabulary, self.label, action in vocabulary.categories)
            has_row = CompiledExpression(listing(rule), vocabulary, self.label) if isinstance(rule, Table) else None
            self._formulas[key] = formula, has_row
        return self._formulas[key]


def or_else(rule: Expression, null: Expression) -> Expression:
    """The rule as one expression, with what `null` does wherever a table has no row."""
    return Operation("if", (listing(rule), rule, null)) if isinstance(rule, Table) else rule


def require_category(formula: CompiledExpression, name: str, values: Array) -> None:
    if name in formula.vocabulary.categories and not values.all():
        raise Error(
            f"{formula.label} copies a category from before step 1, where there is none",
            help=f"say how it starts: `{quoted(name)}[1] ~ ...`",
        )


def listing(table: Table) -> Table:
    """1 where the table has a row, and 0 elsewhere."""
    return replace(table, operator="listed")


def _outcomes(formula: CompiledExpression, has_row: CompiledExpression | None, frame: Frame) -> Law:
    """The law of the action in each row, or with a generator one draw from it."""
    if not has_row and not frame.random:
        return law(formula, frame)
    with strict():
        if has_row:
            values = np.full(frame.size, np.nan)
            if len(listed := np.flatnonzero(has_row(frame))):
                values[listed] = formula(frame.take(listed))
        else:
            values = formula(frame)
    return Law(np.arange(frame.size), values, np.ones(frame.size))


def in_decimals(rule: Expression) -> Expression:
    """A rule whose arithmetic gives the number that a person would: 2.49 - 0.5 is the price 1.99."""
    if not isinstance(rule, Operation) or rule.operator == "..":
        return rule
    if passed_on := PASSED_ON.get(rule.operator):
        first = passed_on.start or 0
        return replace(rule, operands=(*rule.operands[:first], *map(in_decimals, rule.operands[first:])))
    is_worked_out = rule.operator in ("+", "*", "^", "-", "min", "max", "clip", "abs")
    if is_worked_out and any(part.operator in ("+", "*", "^") for part in operations(rule)):
        return Operation("decimal", (rule,), rule.place)
    return rule


def only_leaves_to_null(term: Term, rules: Mapping[str, Expression]) -> bool:
    """Whether it is this decision's natural action, and no rule does more than take it as it is."""

    def uses(rule: Expression) -> bool:
        if isinstance(rule, Operation) and rule.operator == "if":
            return term in terms_in(rule.operands[0]) or any(map(uses, rule.operands[1:]))
        return rule != term and term in terms_in(rule)

    if not term.is_natural or term.name not in rules or (term.moves and term.offsets()[0]):
        return False
    return not any(uses(rule) if action == term.name else term in terms_in(rule) for action, rule in rules.items())


def leniently(condition: Expression) -> Expression:
    """Met by an action on its very limit too, although a rule's arithmetic is rounded and its own is not."""

    def rounded(part: Expression) -> Expression:
        if not isinstance(part, Operation):
            return part
        is_test = part.operator in ("<=", ">=", "==")
        return replace(part, operands=tuple(map(in_decimals if is_test else rounded, part.operands)))

    other = rounded(condition)
    return condition if other == condition else Operation("or", (condition, other))
