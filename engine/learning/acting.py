"""A policy as a Python function of one row."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from math import isfinite
from numbers import Real
from typing import Any

import numpy as np

from ..errors import Error
from ..expressions.compiling import Formula, Frame, inputs_of, strict
from ..expressions.vocabulary import Value, Vocabulary
from ..model.expressions import Category, Table, Time, leaves, terms_in
from ..model.mechanisms import Policy, rule_at, with_params
from ..model.model import Mechanism
from ..model.template import Template
from ..model.terms import Term, Vertex, quoted


class Decider:
    """Call it with a row, such as `h({"L": 0.3, "A[t-1]": 1}, t=2)`, for the action. A bare name is the current step.

    Joint actions come as a dict. None is a decision that the policy leaves to `null`.
    """

    def __init__(self, policy: Policy, template: Template) -> None:
        self.name, self._horizon = policy.name, template.horizon or 0
        self._rules = [replace(r, expression=with_params(r.expression, template.model.params)) for r in policy.rules]
        self._actions = [template.names[action] for action in template.actions]

    def __call__(self, row: Mapping[str, Any], t: int | None = None) -> Value | dict[str, Value | None] | None:
        if t is None:
            steps = {rule.step and rule.step.at(0, self._horizon) for rule in self._rules}
            if len(steps) > 1 or any(Time() in leaves(rule.expression) for rule in self._rules):
                raise Error(f"the policy `{quoted(self.name)}` depends on the step", help="say which, as in `t=1`")
            t = next(iter(steps), None)
        elif t < 1:
            raise Error("decisions are numbered from 1", help="the first is `t=1`")
        rules = {name: rule_at(self._rules, name, t or 0, self._horizon) for name in self._actions}
        chosen: dict[str, Value | None] = dict.fromkeys(rules)
        # One joint action may read another, which is then chosen first.
        reads = {name: self._actions_read(rule, t) - {name} for name, rule in rules.items() if rule}
        try:
            order = list(TopologicalSorter(reads).static_order())
        except CycleError:
            raise Error(f"the actions of the policy `{quoted(self.name)}` read each other") from None
        for name in order:
            if rule := rules[name]:
                chosen[name] = self._choice(rule, row, t)
                row = {**row, name: chosen[name]}
        return chosen if len(chosen) > 1 else next(iter(chosen.values()), None)

    def __repr__(self) -> str:
        return f"<policy {quoted(self.name)}>"

    def _actions_read(self, rule: Mechanism, t: int | None) -> set[str]:
        actions = (term for term in terms_in(rule.expression) if term.name in self._actions)
        return {
            term.name for term in actions if not term.index or term.index.first.at(t or 0, self._horizon) == (t or 0)
        }

    def _choice(self, rule: Mechanism, row: Mapping[str, Any], t: int | None) -> Value | None:
        expression = rule.expression
        cells = {leaf: self._cell(leaf, row, t) if isinstance(leaf, Term) else t or 0 for leaf in inputs_of(expression)}
        if isinstance(expression, Table):
            key = tuple(cells[term] for term in expression.operands if isinstance(term, Term))
            if any(isinstance(a, str) != isinstance(b, str) for a, b in zip(key, expression.rows[0], strict=False)):
                raise Error(f"the row has {key}, and the policy's states look like {expression.rows[0][:-1]}")
            return next((own[-1] for own in expression.rows if own[:-1] == key), None)
        words = {leaf.name: (cell,) for leaf, cell in cells.items() if isinstance(leaf, Term) and isinstance(cell, str)}
        vocabulary = Vocabulary(words, [expression, *(Category(v) for v in cells.values() if isinstance(v, str))])
        is_text = vocabulary.gives_text(expression)
        formula = Formula(expression, vocabulary, f"the policy `{quoted(self.name)}`", is_text)
        columns = [np.float64(vocabulary.code(cells[leaf])) for leaf in formula.inputs]
        with strict():
            code = formula(Frame(columns, 1, np.random.default_rng()))[0]
        return vocabulary.words[int(code) - 1] if is_text else vocabulary.value("", code)

    def _cell(self, term: Term, row: Mapping[str, Any], t: int | None) -> Value:
        names = [term.plain()]
        if term.index:
            step = term.index.first.at(t or 0, self._horizon)
            if t and step < 1:
                return 0
            names += [str(Vertex(term.name, step))] * bool(t) + [term.name] * (step == (t or 0))
        name = next((name for name in names if name in row), None)
        if name is None:
            raise Error(f"the policy `{quoted(self.name)}` reads `{term.plain()}`, which the row does not have")
        cell = row[name]
        if not (isinstance(cell, str) or (isinstance(cell, Real | np.bool_) and isfinite(cell))):
            raise Error(f"`{name}` is {cell!r} in the row", help="give a number or a category")
        return cell if isinstance(cell, str) else float(cell)
