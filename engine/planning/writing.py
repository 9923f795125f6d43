"""A learner's choices as a policy that a script can hold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..estimation.data.nodes import Node
from ..expressions.vocabulary import Vocabulary
from ..logs.stages import Decision, Stages
from ..model.expressions import Expression, Table, literal, substitute, terms_in
from ..model.mechanisms import Policy
from ..model.model import Mechanism
from ..model.terms import Term


class Choice(NamedTuple):
    """The rule for each action of a node, at these decisions."""

    steps: range
    node: Node
    expressions: Sequence[Expression]


def tables(
    node: Node, members: Sequence[int], points: Array, options: Array, vocabulary: Vocabulary
) -> list[Expression]:
    """For each action, the rule that takes these options at these points, and reads the members at these positions."""
    is_set = ~np.isnan(node.options.columns[0][options]) if node.options.actions else np.ones(len(options), bool)
    if not is_set.any():
        return list(map(left_to_null, node.options.actions))
    points, options = points[is_set], options[is_set]
    terms = tuple(node.points.terms[n] for n in members)
    keys = [vocabulary.values(node.points.terms[n].name, node.points.columns[n][points]) for n in members]
    rules: list[Expression] = []
    for action, column in zip(node.options.actions, node.options.columns, strict=True):
        values = vocabulary.values(action.name, column[options])
        rules.append(
            Table("table", terms, None, tuple(zip(*keys, values, strict=True))) if keys else literal(values[0])
        )
    return rules


def left_to_null(action: Term) -> Term:
    return replace(action, is_natural=True)


def as_policy(name: str, stages: Stages, choices: Iterable[Choice]) -> Policy:
    """The choice that most decisions share is the general rule, and the others override it."""
    steps: dict[tuple[Mechanism, ...], list[range]] = {}
    for run, node, expressions in choices:
        rules = tuple(map(Mechanism, node.options.actions, expressions))
        steps.setdefault(rules, []).append(run)
    if not steps and stages.order.timeline.template.model.allowed:
        raise Error("`allow` leaves no action whose outcome the logs show", help="widen it, after `allow any`")
    if not steps:
        raise Error("the logs show the outcome of no decision", help="check what `terminal` and `censored` say")
    counts = Counter({rules: sum(map(len, runs)) for rules, runs in steps.items()})
    general = next((rules for rules, count in counts.most_common(1) if count > 1 and _suits_every_step(rules)), ())
    numbered = {k: rules for rules, runs in steps.items() if rules is not general for run in runs for k in run}
    if not general:
        # Decisions later than any in the logs keep the last rule, if they see the same variables.
        last = max(numbered)
        later = (
            k for k in range(last + 1, stages.horizon + 1) if _sees_alike(stages[k].decision, stages[last].decision)
        )
        numbered |= dict.fromkeys(later, numbered[last])
    return Policy(name, (*general, *_numbered(numbered)))


def _suits_every_step(rules: Sequence[Mechanism]) -> bool:
    return all(term.moves or not term.index for rule in rules for term in terms_in(rule.expression))


def _sees_alike(one: Decision, other: Decision) -> bool:
    return (one.members, one.actions) == (other.members, other.actions)


def _numbered(rules: Mapping[int, Sequence[Mechanism]]) -> Iterator[Mechanism]:
    return (_at(rule, k) for k in sorted(rules) for rule in rules[k])


def _at(rule: Mechanism, k: int) -> Mechanism:
    if rule.target.index:
        return Mechanism(Term.at(rule.target.name, "", k), rule.expression)

    def numbered(leaf: Expression) -> Expression:
        return leaf.at_step(k) if isinstance(leaf, Term) else leaf

    return Mechanism(rule.target, substitute(rule.expression, numbered))
