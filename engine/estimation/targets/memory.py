"""A policy that remembers natural actions, as one with a grace period does.

Its memory m is no part of the logs, where each action is its own natural value. With a `natural` state, m bears on
nothing but the policy's later choices, so every logged row can serve every memory. With m' the memory after a⁻:

    Q(s, a, m') = E[R + V'(S', m') | s, a]        V(s, a⁻, m) = Σ_a g(a | s, a⁻, m) Q(s, a, m')

So a node's points are copied for each m, and its rows for each pair of m and m'. The node's own model fits each copy.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...arrays import Array
from ...errors import Error
from ...model.expressions import terms_in
from ...model.mechanisms import Policy
from ...model.terms import Term, quoted
from ...model.timeline import Timeline
from ..data.nodes import OVER, Node, Nodes
from ..data.points import Points
from ..data.sample import require_room
from ..thresholds import MAX_MEMORIES

if TYPE_CHECKING:
    from ..nuisance.protocol import Fit, Limits, Nuisance
    from .target import Target


class MemoryCopy(NamedTuple):
    """The points with one memory, of which those in `among` go on with one next memory."""

    memory: int
    following: int
    among: Array


@dataclass(frozen=True, eq=False)
class RememberingNode(Node):
    base: Node
    copies: Sequence[MemoryCopy]

    def add_by_row(self, totals: Array, amounts: Array) -> None:
        shape = len(self.copies), len(self.base.rows), amounts.shape[1]
        self.base.add_by_row(totals, amounts.reshape(shape).sum(axis=0))


class Memory:
    """The natural actions of earlier decisions that a policy will still read."""

    def __init__(self, policy: Policy, timeline: Timeline, nodes: Nodes) -> None:
        self._policy = policy
        self._timeline = timeline
        self._nodes = nodes
        read = policy.natural_terms
        self._fixed: dict[Term, int] = {}
        """Each with the last decision that reads it."""
        for rule in policy.rules:
            last = rule.step.at(0, timeline.horizon) if rule.step else timeline.horizon
            if not rule.target.index:
                last = max(map(timeline.step, timeline.select(rule.target)))
            for term in (term for term in terms_in(rule.expression) if term.is_natural and not term.moves):
                self._fixed[term] = max(last, self._fixed.get(term, 0))
        lags = ((term.name, lag) for term in read if term.moves for lag in range(1, 1 - term.offsets()[0]))
        self._lagged = [replace(Term.at(name, "t", -lag), is_natural=True) for name, lag in dict.fromkeys(lags)]

    def changes(self, starts: Sequence[int]) -> set[int]:
        """The decisions at which it may change shape, given those at which the stages do."""
        if not (self._fixed or self._lagged):
            return set()
        timeline = self._timeline
        fixed = [timeline.step(vertex) for term in self._fixed for vertex in timeline.select(term)]
        fixed += self._fixed.values()
        near = range(len(self._lagged) + 2)
        return {timeline.horizon, *(k + after for k in (*starts, *fixed) for after in near)}

    def is_used(self, k: int) -> bool:
        return bool(self._held(k) or self._held(k + 1))

    def added_to(self, nodes: Sequence[Node], k: int) -> list[Node]:
        """The nodes of stage k, whose decision sees the natural action, with the memory."""
        held = self._held(k)
        later = self._held(k + 1)
        sizes = [*(node.points.size for node in nodes[1:]), self._nodes.following_size(nodes[0].number)]
        remembering: list[Node] = []
        for node, size in zip(nodes, sizes, strict=True):
            after = later if node.role == "decision" else held
            copies = list(self._copies(node, held, after))
            require_room(len(copies) * (len(node.rows) + node.points.size) * (len(node.points.terms) + 5))
            remembering.append(_copied(node, list(held.values()), self._memories(held), copies, size))
            held = after
        return remembering

    def _held(self, k: int) -> dict[int, Term]:
        """Each action that is remembered at decision k. Before step 1 there is none, or else the state holds it."""
        timeline = self._timeline
        fixed = (term for term, last in self._fixed.items() if k <= last)
        terms = (*self._lagged, *fixed) if k <= timeline.horizon else ()
        return {vertex: term for term in terms for vertex in timeline.select(term, k) if 0 < timeline.step(vertex) < k}

    def _memories(self, held: Mapping[int, Term]) -> list[tuple[float, ...]]:
        levels = [self._nodes.levels(term.name) for term in held.values()]
        if prod(map(len, levels)) > MAX_MEMORIES:
            raise Error(
                f"the natural actions that the policy `{quoted(self._policy.name)}` remembers "
                f"have more than {MAX_MEMORIES} combinations, the limit",
                help="let it look back fewer steps, or group the actions into fewer levels",
            )
        return list(product(*levels))

    def _copies(self, node: Node, held: Mapping[int, Term], after: Mapping[int, Term]) -> Iterator[MemoryCopy]:
        size, natural = node.points.size, node.points.natural
        numbers = {memory: number for number, memory in enumerate(self._memories(after))}
        columns = {term.name: column for term, column in zip(node.options.actions, node.options.columns, strict=True)}
        for number, memory in enumerate(self._memories(held)):
            known = dict(zip(held, memory, strict=True))
            following = [
                numbers[tuple(known[v] if v in known else columns[term.name][option] for v, term in after.items())]
                for option in range(node.options.size)
            ]
            by_point = np.array(following, int)[np.zeros(size, int) if natural is None else natural]
            yield from (MemoryCopy(number, each, by_point == each) for each in np.unique(by_point).tolist())


def _copied(
    node: Node,
    terms: Sequence[Term],
    memories: Sequence[tuple[float, ...]],
    copies: Sequence[MemoryCopy],
    next_size: int,
) -> RememberingNode:
    own = node.points
    count = len(memories)

    def by_row(column: Array) -> Array:
        return np.tile(column, len(copies))

    def by_point(column: Array) -> Array:
        return np.tile(column, count)

    points = Points(
        (*own.terms, *terms),
        [*map(by_point, own.columns), *(np.repeat(values, own.size) for values in zip(*memories, strict=True))],
        count * own.size,
        by_point(own.state) + np.repeat(np.arange(count) * own.size, own.size),
        None if own.natural is None else by_point(own.natural),
        None if own.folds is None else by_point(own.folds),
    )
    start = np.repeat(np.array([copy.memory for copy in copies], int) * own.size, len(node.rows))
    next_start = np.repeat(np.array([copy.following for copy in copies], int) * next_size, len(node.rows))
    following = by_row(node.following)
    return RememberingNode(
        role=node.role,
        number=node.number,
        tally=node.tally,
        points=points,
        options=node.options,
        mass=by_point(node.mass),
        rows=by_row(node.rows),
        point=start + by_row(node.point),
        option=by_row(node.option),
        tilt=by_row(node.tilt),
        pays=by_row(node.pays),
        following=np.where(following == OVER, OVER, next_start + following),
        base=node,
        copies=copies,
    )


class Remembering:
    """The nuisance model of a `RememberingNode`, from that of its base."""

    def __init__(self, node: RememberingNode, base: "Nuisance") -> None:
        self.node = node
        self.base = base

    def supports(self, point: Array, option: Array, actions: Sequence[Array] = ()) -> Array:
        return self.base.supports(point % self.node.base.points.size, option, actions)

    def fit(self, outcomes: Array, target: "Target", limits: "Limits") -> "RememberingFit":
        node, size = self.node, self.node.base.points.size
        memory, point = np.divmod(target.point, size)
        target = replace(target, point=point)
        values = np.zeros((node.points.size, outcomes.shape[1]))
        parts = []
        for number, copy in enumerate(node.copies):
            rows = slice(number * len(node.base.rows), (number + 1) * len(node.base.rows))
            points = slice(copy.memory * size, (copy.memory + 1) * size)
            fit = self.base.fit(outcomes[rows], target.only((memory == copy.memory) & copy.among[point]), limits)
            values[points] += fit.values
            parts.append(_Part(fit, rows, points))
        return RememberingFit(values, parts)

    def propensities(self) -> Array:
        return np.tile(self.base.propensities(), len(self.node.copies))

    def action_values(self, outcomes: Array, limits: "Limits") -> Array:
        raise TypeError("a learned policy has no memory of natural actions")


class _Part(NamedTuple):
    fit: "Fit"
    rows: slice
    points: slice


@dataclass
class RememberingFit:
    values: Array
    parts: Sequence[_Part]

    @property
    def inflation(self) -> Array:
        return np.concatenate([np.zeros(0), *(part.fit.inflation for part in self.parts)])

    def residuals(self, outcomes: Array) -> Array:
        return np.concatenate([outcomes[:0], *(fit.residuals(outcomes[rows]) for fit, rows, _ in self.parts)])

    def weights(self, arriving: Array) -> Array:
        return np.concatenate([np.zeros(0), *(fit.weights(arriving[points]) for fit, _, points in self.parts)])

    def unshown_variance(self, arriving: Array, weights: Array, outcomes: Array) -> Array | float:
        """The copies share their rows, so their errors are taken to add up."""
        variances = (fit.unshown_variance(arriving[at], weights[rows], outcomes[rows]) for fit, rows, at in self.parts)
        return np.asarray(sum(map(np.sqrt, variances)) ** 2)

    def drift(self, arriving: Array) -> Array | float:
        return sum(fit.drift(arriving[points]) for fit, _, points in self.parts)
