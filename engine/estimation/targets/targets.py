"""What the policy that is being valued does at each decision."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ...arrays import Array
from ...criteria.joint import split_of
from ...criteria.splits import ByRules
from ...errors import Error
from ...expressions.draws import NotFinite
from ...expressions.vocabulary import Vocabulary
from ...logs.stages import Stages
from ...model.definitions import odd_steps
from ...model.expressions import Expression, Table, terms_in
from ...model.mechanisms import Policy, with_params
from ...model.readers import is_allowed_by_time
from ...model.terms import Term
from ...policies.rules import Choices, Read, Rules, only_leaves_to_null
from ..data.nodes import Node, Nodes
from .memory import Memory, RememberingNode
from .reach import reached
from .target import Target
from .thinning import may_be_large, thinned


class Targets:
    """A policy at each decision. `sees_null` says whether the state shows what `null` does where a table has no row."""

    may_leave_any = False
    """Whether a decision may be left to `null` although its rule does not say so."""

    def __init__(
        self, policy: Policy, stages: Stages, nodes: Nodes, vocabulary: Vocabulary, sees_null: bool = True
    ) -> None:
        self.stages = stages
        self.nodes = nodes
        self.vocabulary = vocabulary.extended(rule.expression for rule in policy.rules)
        self.rules = Rules(policy, stages.order.timeline.template, stages.horizon)
        self.sees_null = sees_null
        self._numbers = {span.steps.start: nodes.number_of(span.stage) for span in stages.spans}
        self._spans = list(self._numbers)
        changes = {k + after for k in self.rules.numbered_steps for after in (0, 1)}
        self._memory = Memory(policy, stages.process.timeline, nodes)
        changes |= self._memory.changes(self._spans)
        read = (term for rule in policy.rules for term in terms_in(rule.expression))
        if numbered := [term.index.last.offset for term in read if term.index and term.is_fixed]:
            # A state may hold such a term by its lag, which is another member at each step.
            changes.update(range(min(numbered), max(numbered) + stages.depth + 2))
        params = stages.order.timeline.template.model.params
        odd = [k for rule in policy.rules for k in odd_steps(with_params(rule.expression, params))]
        changes.update(k + after for k in odd if k is not None for after in (0, 1))
        every = range(stages.horizon + 1) if None in odd else ()
        self._starts = sorted(k for k in {*self._spans, *changes, *every} if 0 <= k <= stages.horizon)
        self._known: dict[int, list[tuple[Node, Target]]] = {}
        self._as_logged: dict[Node, Target] = {}

    def at(self, k: int) -> list[tuple[Node, Target]]:
        """The nodes of stage k, in order. The list is the same one for a run of decisions that are alike."""
        position = bisect_right(self._starts, k) - 1
        start = self._starts[position]
        for each in self._starts[len(self._known) : position + 1]:
            own = self._targets(each)
            own = own if self.nodes.for_tables else self._with_reach(each, own)
            self._known[each] = self.at(each - 1) if each and self._repeats(own, self.at(each - 1)) else own
        return self._known[start]

    def _repeats(self, own: list[tuple[Node, Target]], earlier: list[tuple[Node, Target]]) -> bool:
        """A rule may read `t` and yet do the same, as most Python functions do. `allow` is checked once for a run."""
        if len(own) != len(earlier) or is_allowed_by_time(self.stages.order.timeline.template):
            return False
        pairs = zip(own, earlier, strict=True)
        return all(node is other and target.is_like(old) for (node, target), (other, old) in pairs)

    def distinct(self) -> Iterator[tuple[Node, Target]]:
        """Each node, with each target that it has at some decision."""
        return (pair for k in self._starts for pair in self.at(k))

    @cached_property
    def lacks_rows(self) -> bool:
        """Whether a table may have no row for some logged state."""
        if not self.rules.policy.has_tables:
            return False
        if self.rules.policy.natural_terms:
            return True  # Its state is `natural`, so it costs nothing to allow for that.
        return any(self._lacks_row(k, self.nodes.of(self.number_at(k))[0]) for k in self._starts)

    def _lacks_row(self, k: int, node: Node) -> bool:
        tables = [term.name for term in node.options.actions if isinstance(self.rules.at(term.name, k), Table)]
        chosen = self._choices(k, node).actions if tables else {}
        return any(np.isnan(chosen.get(name, 0)).any() for name in tables)

    def number_at(self, k: int) -> int:
        return self._numbers[self._spans[bisect_right(self._spans, k) - 1]]

    def _targets(self, k: int) -> list[tuple[Node, Target]]:
        nodes = self._nodes_of(self.number_at(k))
        rules = self._rules_at(k, nodes[0]).values()
        is_listed = any(isinstance(rule, Table) for rule in rules)
        needs_natural = any(map(_needs_natural, rules)) or (self.may_leave_any and any(rules))
        remembers = self._memory.is_used(k)
        if needs_natural or remembers or (is_listed and self.sees_null and self.lacks_rows):
            nodes = self.nodes.with_natural_action(nodes)
        if remembers:
            nodes = self._memory.added_to(nodes, k)
        elif any(rules) and not all(rules):
            nodes = [self._without_followers(k, node) if node.role == "decision" else node for node in nodes]
        return [
            (node, self._listed_or_drawn(k, node) if node.role == "decision" and any(rules) else self._logged(node))
            for node in nodes
        ]

    def _with_reach(self, k: int, own: list[tuple[Node, Target]]) -> list[tuple[Node, Target]]:
        """Tells each target where the earlier ones lead. Steps that share their rows may be anywhere at the start."""
        stage, timeline = self.stages[k], self.stages.process.timeline
        found: list[tuple[Node, Target]] = []
        for node, target in own:
            if found:
                is_reached = _reached(*found[-1], node, None)
            elif k > 1 and stage.following != stage.decision != self.stages[k - 1].decision:
                before = self.stages[k - 1].decision
                held = {vertex for term in node.points.terms for vertex in timeline.select_halves(term, k)}
                terms = (*before.members, *before.actions)
                keeps_all = all(held.issuperset(timeline.select_halves(term, k - 1)) for term in terms)
                actions = self.stages.order.timeline.template.action_names
                shown = [
                    c for term, c in zip(node.points.terms, node.points.columns, strict=True) if term.name in actions
                ]
                is_reached = _reached(*self.at(k - 1)[-1], node, None if keeps_all else shown)
            else:
                is_reached = None
            found.append((node, target if is_reached is None else replace(target, is_reached=is_reached)))
        return found

    def _nodes_of(self, number: int) -> list[Node]:
        """Inverse propensities would hide what `null` does with an action that the policy never sets."""
        is_set = {rule.target.name for rule in self.rules.policy.rules}
        sets_all = is_set.issuperset(self.stages.order.timeline.template.action_names)
        return self.nodes.of(number) if sets_all else self.nodes.untilted(number)

    def _without_followers(self, k: int, node: Node) -> Node:
        """A joint action that is left to `null`, and follows one that is set, is part of what that leads to."""
        followers = split_of(ByRules(self.stages.order.timeline, self.rules.policy), k).following
        kept = [action for action in node.options.actions if action.name not in followers]
        return node.keeping(kept) if followers else node

    def _logged(self, node: Node) -> Target:
        if node not in self._as_logged:
            self._as_logged[node] = Target.as_logged(node)
        return self._as_logged[node]

    def _listed_or_drawn(self, k: int, node: Node) -> Target:
        if self.nodes.for_tables or isinstance(node, RememberingNode) or not may_be_large(node):
            return self._target(k, node)
        return thinned(node, partial(self._target, k))

    def _target(self, k: int, node: Node) -> Target:
        rows, chosen, chances = self._choices(k, node)
        set_to = [chosen.get(action.name, np.broadcast_to(np.nan, len(rows))) for action in node.options.actions]
        actions = []
        for action, own, natural in zip(node.options.actions, set_to, Target.as_logged(node).actions, strict=True):
            is_left = (self.sees_null or self.rules.at(action.name, k) is None) and np.isnan(own).any()
            actions.append(np.where(np.isnan(own), natural[rows], own) if is_left else own)
        is_natural = np.asarray(np.isnan(set_to).all(axis=0))
        rules = self._rules_at(k, node)
        # A table does too, where it has no row.
        reads_natural = any(_needs_natural(rule) or isinstance(rule, Table) for rule in rules.values())
        option = node.options.find(actions, len(rows))
        moves = isinstance(node, RememberingNode) or _shifts(rules)
        return Target(rows, option, chances, is_natural, actions, moves_actions=moves, reads_natural=reads_natural)

    def _rules_at(self, k: int, node: Node) -> dict[str, Expression | None]:
        return {action.name: self.rules.at(action.name, k) for action in node.options.actions}

    def _supposing(self, k: int, node: Node, natural: int) -> Array:
        """The policy's chances by point and option, if `null` would take this option everywhere."""
        points = replace(node.points, natural=np.full(node.points.size, natural))
        return self._target(k, replace(node, points=points)).by_option(node)

    def _choices(self, k: int, node: Node) -> Choices:
        points, actions = node.points, node.options.actions
        columns = dict(zip(points.terms, points.columns, strict=True))
        for action, natural in zip(actions, Target.as_logged(node).actions, strict=True):
            columns[action] = columns[replace(action, is_natural=True)] = np.nan_to_num(natural)
        try:
            names = [action.name for action in actions]
            return self.rules.chances(k, names, reader(self.stages, k, columns), points.size, self.vocabulary)
        except NotFinite as obstacle:
            fix = "write its action as a rule, a shift of `natural(...)`, or a draw among a few values"
            raise Error(f"an estimate needs few possible actions in each state, but {obstacle}", help=fix) from None


def _reached(earlier: Node, target: Target, node: Node, shown: list[Array] | None) -> Array | None:
    if shown == [] or isinstance(node, RememberingNode) or isinstance(earlier, RememberingNode):
        return None
    shares = target.shares(earlier)
    return reached(earlier, target.reached_rows(earlier) if shares is None else shares, node, shown)


def _needs_natural(rule: Expression | None) -> bool:
    return rule is None or any(term.is_natural for term in terms_in(rule))


def _shifts(rules: Mapping[str, Expression | None]) -> bool:
    """Whether a rule does more with a natural action than take it as it is."""
    own = {action: rule for action, rule in rules.items() if rule is not None}
    naturals = (term for rule in own.values() for term in terms_in(rule) if term.is_natural)
    return not all(only_leaves_to_null(term, own) for term in naturals)


def reader(stages: Stages, k: int, columns: Mapping[Term, Array]) -> Read:
    """Gives the column of a variable as decision k sees it, however its step is written."""
    timeline = stages.process.timeline
    held = {vertex: column for term, column in columns.items() for vertex in timeline.select_halves(term, k)}
    return lambda term: next((held[vertex] for vertex in timeline.select_halves(term, k)), 0.0)
