"""A learner's choices as a policy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..arrays import Array
from ..errors import Error
from ..expressions.vocabulary import Vocabulary
from ..model.expressions import Category, Expression, Number, Table, substitute
from ..model.mechanisms import Policy
from ..model.model import Mechanism
from ..model.terms import Term
from .layout import Kind, Layout
from .tabular import Cells


def as_policy(
    name: str, layout: Layout, tables: Mapping[Kind, Cells], plan: Iterable[tuple[range, Array]], vocabulary: Vocabulary
) -> Policy:
    """The choice that most decisions share is the general rule, and the others override it."""
    steps: dict[tuple[Kind, bytes], list[range]] = {}
    for run, chosen in plan:
        if len(chosen):
            steps.setdefault((layout.kind(run.start), chosen.astype(np.intp).tobytes()), []).append(run)
    counts = Counter({choice: sum(map(len, runs)) for choice, runs in steps.items()})
    # A general rule must make sense at every step: it is for indexed actions, and reads no numbered step.
    commonest = [
        choice
        for choice, count in counts.most_common(1)
        if count > 1 and all(term.moves or not term.index for term in choice[0].members)
    ]
    general: list[Mechanism] = []
    overrides: dict[int, list[Mechanism]] = {}
    for (kind, packed), runs in steps.items():
        rules = list(_rules(kind, tables[kind], np.frombuffer(packed, np.intp), vocabulary))
        if (kind, packed) in commonest:
            general = rules
        else:
            overrides.update((k, rules) for run in runs for k in run)
    return Policy(name, (*general, *_numbered(overrides))) if general else step_by_step(name, layout, overrides)


def step_by_step(name: str, layout: Layout, rules: Mapping[int, list[Mechanism]]) -> Policy:
    """Decisions later than any in the logs keep the last rule, if they see the same variables."""
    if not rules:
        raise Error("the logs show the outcome of no decision", help="check what `terminal` and `censored` say")
    last = max(rules)
    later = (k for k in range(last + 1, layout.horizon + 1) if layout.kind(k)[:2] == layout.kind(last)[:2])
    return Policy(name, tuple(_numbered({**rules, **dict.fromkeys(later, rules[last])})))


def _numbered(rules: Mapping[int, list[Mechanism]]) -> Iterator[Mechanism]:
    return (_at(rule, k) for k in sorted(rules) for rule in rules[k])


def _rules(kind: Kind, cells: Cells, chosen: Array, vocabulary: Vocabulary) -> Iterator[Mechanism]:
    keys = [vocabulary.values(term.name, column) for term, column in zip(kind.members, cells.states, strict=True)]
    for action, column in zip(kind.actions, cells.actions, strict=True):
        values = vocabulary.values(action.name, column[chosen])
        if keys:
            yield Mechanism(action, Table("table", kind.members, None, tuple(zip(*keys, values, strict=True))))
        else:
            yield Mechanism(action, Category(values[0]) if isinstance(values[0], str) else Number(values[0]))


def _at(rule: Mechanism, k: int) -> Mechanism:
    if rule.target.index:
        return Mechanism(Term.at(rule.target.name, "", k), rule.expression)

    def numbered(leaf: Expression) -> Expression:
        return Term.at(leaf.name, "", k + leaf.offsets()[0]) if isinstance(leaf, Term) and leaf.moves else leaf

    return Mechanism(rule.target, substitute(rule.expression, numbered))
