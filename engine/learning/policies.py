"""Policies and tables: what a policy does in each cell, and a choice of cells as a policy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..errors import Error
from ..model.expressions import Category, Expression, Number, Table, Time, leaves, substitute, terms_in
from ..model.mechanisms import Policy, with_params
from ..model.model import Mechanism
from ..model.terms import Term, quoted
from ..simulation.categories import Vocabulary
from ..simulation.draws import NotFinite
from ..simulation.evaluation import Formula, Frame, strict
from ..simulation.grouping import Array, grouped, positions
from ..simulation.laws import law
from ..simulation.schedule import RuleBook
from .layout import Kind, Layout
from .tabular import Cells


class Choices:
    """A policy at each decision of a layout."""

    def __init__(self, layout: Layout, policy: Policy) -> None:
        self.layout, self.policy = layout, policy
        params = layout.template.model.params
        rules = [Mechanism(rule.target, with_params(rule.expression, params)) for rule in policy.rules]
        self._book = RuleBook(rules, layout.horizon)
        named = (rule.step.at(0, layout.horizon) for rule in rules if rule.step)
        edges = {span.steps.start for span in layout.spans()} | {k + n for k in named for n in (0, 1)}
        if any(Time() in leaves(rule.expression) for rule in rules):
            edges.update(range(1, layout.horizon + 1))
        self.starts = sorted(k for k in edges if 1 <= k <= layout.horizon)
        """The decisions at which the layout or the policy may differ from the one before."""
        for k in self.starts:
            self._require_held(k)

    def rules(self, k: int) -> list[Expression | None]:
        """For each action of the decision. None is left to `null`."""
        rules = (self._book.at(action.name, k) for action in self.layout.kind(k).actions)
        return [rule.expression if rule else None for rule in rules]

    def left_to_null(self) -> list[int]:
        """The action vertices that it does not set, among those at `starts`."""
        pairs = (zip(self.layout.timeline.actions(k), self.rules(k), strict=True) for k in self.starts)
        return [vertex for pair in pairs for vertex, rule in pair if rule is None]

    def chances(self, k: int, cells: Cells, vocabulary: Vocabulary) -> Array:
        """The chance that it takes each cell's action in that cell's state. `null` does as the tables show."""
        chances, left = np.ones(len(cells.state)), []
        for action, rule, taken in zip(self.layout.kind(k).actions, self.rules(k), cells.actions, strict=True):
            if rule is None:
                left.append(taken)
            else:
                chances *= self._chances_of(action, rule, taken, k, cells, vocabulary)
        if left:
            ids = grouped([cells.state, *left], len(chances)).ids
            chances *= np.bincount(ids, cells.weights)[ids] / np.bincount(cells.state, cells.weights)[cells.state]
        return chances

    def _chances_of(
        self, action: Term, rule: Expression, taken: Array, k: int, cells: Cells, vocabulary: Vocabulary
    ) -> Array:
        label, timeline = f"the policy `{quoted(self.policy.name)}`", self.layout.timeline
        members = (timeline.select(member, k)[0] for member in self.layout.kind(k).members)
        held = dict(zip(members, cells.states, strict=True))

        def frame_for(formula: Formula) -> Frame:
            columns = [
                next((held[vertex].astype(float) for vertex in timeline.select(leaf, k)), np.float64(0))
                if isinstance(leaf, Term)
                else np.float64(k)
                for leaf in formula.inputs
            ]
            return Frame(columns, cells.size)

        formula, covered = Formula(rule, vocabulary, label, action.name in vocabulary.categories), np.arange(cells.size)
        if isinstance(rule, Table):
            # What `null` does where a table has no row is not identified by the state, so those states get no cell.
            listed = Formula(replace(rule, operator="listed"), vocabulary, label)
            with strict():
                covered = np.flatnonzero(listed(frame_for(listed)))
        try:
            rows, values, chances = law(formula, frame_for(formula).take(covered))
        except NotFinite as obstacle:
            raise Error(f"a table needs a few actions that recur, but {obstacle}") from None
        found = positions([cells.state, taken], [covered[rows], values], (len(taken), len(rows)))
        return np.append(chances, 0)[found]

    def _require_held(self, k: int) -> None:
        state, timeline = self.layout.process.state(k), self.layout.timeline
        for term in (term for rule in self.rules(k) if rule for term in terms_in(rule)):
            if not state.issuperset(timeline.select(term, k)):
                name = quoted(self.layout.problem.state.name)
                raise Error(
                    f"the policy `{quoted(self.policy.name)}` reads `{term}`, which the state `{name}` does not hold",
                    help=f"add it to `{name}`, or leave out `using {name}`",
                )


def as_policy(
    name: str, layout: Layout, tables: Mapping[Kind, Cells], plan: Iterable[tuple[range, Array]], vocabulary: Vocabulary
) -> Policy:
    """The choice that most decisions share is the general rule, and the others override it."""
    steps: dict[tuple[Kind, bytes], list[range]] = {}
    for run, chosen in plan:
        steps.setdefault((layout.kind(run.start), chosen.astype(np.intp).tobytes()), []).append(run)
    counts = Counter({choice: sum(map(len, runs)) for choice, runs in steps.items()})
    commonest, count = counts.most_common(1)[0]
    # A general rule must make sense at every step: it is for indexed actions, and reads no numbered step.
    is_general = count > 1 and all(term.moves or not term.index for term in commonest[0].members)
    general, overrides = [], []
    for (kind, packed), runs in steps.items():
        rules = list(_rules(kind, tables[kind], np.frombuffer(packed, np.intp), vocabulary))
        if is_general and (kind, packed) == commonest:
            general = rules
        else:
            overrides += [(k, _at(rule, k)) for run in runs for k in run for rule in rules]
    return Policy(name, (*general, *(rule for _, rule in sorted(overrides, key=lambda pair: pair[0]))))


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
