"""Follows a policy through a confounded decision, by the kernel of `identification.kernels.front_door`.

Its blocks B_1..B_m respond in turn to the set action a and to the natural one a'. Each is one regression:

    G_j(s, B_<j, a, a') = E[G_{j+1} | s, B_<j, A = the action that B_j responds to]        G_{m+1} = R + V'
    V(s) = Σ_a g(a | s) Σ_a' P(a' | s) G_1(s, a, a')

So a block is a node like any other, visited once for each pair of actions. The influence function has one more term
than theirs, for P(a' | s). With two blocks it is that of Fulcher, Shpitser, Marealle and Tchetgen Tchetgen (2020).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Final

import numpy as np

from ...arrays import Array, grouped
from ...errors import Error
from ...model.terms import Term, quoted
from ..data.nodes import Node, Nodes
from ..data.points import Points
from ..hedges.requirements import MediatedStages
from ..ledger import Ledger
from ..nuisance.models import Models
from ..nuisance.protocol import Fit
from ..plan.plan import Plan
from ..sweep import Backed, Continuation
from ..targets.target import Target
from ..targets.visits import Visit
from .following import NodeValues, following

MAX_ACTIONS: Final = 20
"""The work grows as the square of their number."""


class FrontDoors:
    """It keeps the chain of each confounded decision, which all policies share."""

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.stages, MediatedStages)
        chained: dict[Node, list[Node]] = {}
        for steps, stage in plan.stages.spans[1:]:
            decision = plan.nodes.of(plan.nodes.number_of(stage))[0]
            if len(decision.rows) and len(blocks := plan.stages.mediation.blocks(steps.start)) > 1:
                columns = dict(zip(stage.before_reward.terms, decision.tally.rows.before_reward, strict=True))
                chained[decision] = _chained(decision, [{term: columns[term] for term in own} for own in blocks[:-1]])
        self.models = Models(replace(plan, nodes=_WithChains(plan.nodes, chained)))
        """Their regressions also know the mediators."""
        self.chains = {decision: Chain(decision, nodes, self.models) for decision, nodes in chained.items()}

    def backup(self, visit: Visit, continuation: Continuation) -> Backed:
        if not (chain := self.chains.get(visit.node)):
            return following(visit, continuation)
        inner = chain.inner_values(continuation)
        first = [
            following(chain.first_visit(visit.target, natural), inner.after_first(natural))
            for natural in range(chain.size)
        ]
        return _Mediated(chain, first, inner)


class Chain:
    """A decision as one node for each block. All have its rows, and a row leads to its next point with its option."""

    def __init__(self, decision: Node, nodes: Sequence[Node], models: Models) -> None:
        self.decision = decision
        self.nodes = nodes
        self.size = decision.options.size
        self._models = models
        # Each action that a block ignores gives another series of outcomes, with a model of its own.
        self.first_visit = cache(lambda target, _natural: Visit(nodes[0], target, models.of(nodes[0])))
        self._inner_visit = cache(self._visit_taking)

    def inner_values(self, continuation: Continuation) -> "InnerValues":
        """Those of each block but the first, from the last back."""
        inner = InnerValues(self.size, continuation)
        for position in range(len(self.nodes) - 1, 0, -1):
            # R + V' never depends on the action that the last block does not respond to.
            others = [continuation] if position == len(self.nodes) - 1 else map(inner.after_first, range(self.size))
            inner.prepend(
                [
                    [following(self._inner_visit(position, own, other), later) for own in range(self.size)]
                    for other, later in enumerate(others)
                ]
            )
        return inner

    @cached_property
    def behaviour(self) -> tuple[Array, Fit]:
        """P(a' | s), by point and option."""
        node = self.decision.without_options()
        taken = np.eye(self.size)[self.decision.option]
        visit = Visit(node, Target.as_logged(node), self._models.of(node))
        fit = visit.fit(taken, (np.zeros(self.size), np.ones(self.size)))
        chances = np.clip(fit.values, 0, 1) + 1e-12 * np.average(taken, axis=0, weights=node.weights)
        return chances / chances.sum(axis=1, keepdims=True), fit

    def _visit_taking(self, position: int, option: int, _other: int) -> Visit:
        node = self.nodes[position]
        size = node.points.size
        actions = [np.full(size, column[option]) for column in node.options.columns]
        entries = np.arange(size), np.full(size, option), np.ones(size), np.zeros(size, bool)
        return InnerVisit(node, Target(*entries, actions, reads_natural=False), self._models.of(node))


@dataclass(frozen=True, eq=False)
class InnerVisit(Visit):
    """Its action is no choice of the policy's."""


class InnerValues:
    """For each block so far, a fit for each other action and each own one. A block's own is the next one's other."""

    def __init__(self, size: int, continuation: Continuation) -> None:
        self._size = size
        self._continuation = continuation
        self._blocks: list[list[list[NodeValues]]] = []

    def prepend(self, block: list[list[NodeValues]]) -> None:
        self._blocks.insert(0, block)

    def after_first(self, own: int) -> Continuation:
        """What follows the block before the first of these, for one value of the action that it ignores."""
        block = self._blocks[0]
        values = np.stack([block[other % len(block)][own].values for other in range(self._size)], axis=1)
        return self._continuation._replace(later=values.reshape(-1, values.shape[2]))

    def forwards(self, flows: list[Array], ledger: Ledger) -> Array:
        """`flows` has, for each own action of the first of these blocks, the chance of each point and other action."""
        for block in self._blocks:
            arriving = np.stack(flows).reshape(self._size, -1, self._size)
            if len(block) == 1:
                arriving = arriving.sum(axis=2, keepdims=True)
            flows = [
                np.sum([fit.forwards(arriving[own, :, other], ledger) for own, fit in enumerate(fits)], axis=0)
                for other, fits in enumerate(block)
            ]
        return flows[0]


class _Mediated:
    def __init__(self, chain: Chain, first: Sequence[NodeValues], inner: InnerValues) -> None:
        self._chain = chain
        self._first = first
        self._inner = inner
        self._by_natural = np.stack([each.values for each in first], axis=1)
        self.values: Array = np.einsum("pn,pnc->pc", chain.behaviour[0], self._by_natural)

    def forwards(self, arriving: Array, ledger: Ledger) -> Array:
        node, (chances, fit) = self._chain.decision, self._chain.behaviour
        terms = fit.weights(arriving)[:, None] * (self._by_natural[node.point, node.option] - self.values[node.point])
        ledger.book_correction(node.weights @ terms)
        ledger.book_influence(node, terms * node.tilt[:, None])
        flows = [each.forwards(arriving * own, ledger) for each, own in zip(self._first, chances.T, strict=True)]
        return self._inner.forwards(flows, ledger)


class _WithChains(Nodes):
    def __init__(self, nodes: Nodes, chained: Mapping[Node, Sequence[Node]]) -> None:
        vars(self).update(vars(nodes))
        self._chained = chained

    @property
    def by_stage(self) -> Iterator[list[Node]]:
        return ([*own, *self._chained.get(own[0], ())[1:]] for own in super().by_stage)


def _chained(decision: Node, blocks: Sequence[Mapping[Term, Array]]) -> list[Node]:
    """`blocks` has the tally's columns for each block but the last."""
    options = decision.options
    if options.is_continuum or options.size > MAX_ACTIONS:
        message = f"a front door needs an action with at most {MAX_ACTIONS} values, and the logs have {options.size:,}"
        raise Error(message, help=f"group `{quoted(options.actions[0].name)}` into fewer levels in the logs")
    nodes = [decision]
    for block in blocks:
        later = _knowing(nodes[-1], {term: column[decision.rows] for term, column in block.items()})
        onward = later.point * options.size + decision.option
        nodes[-1:] = replace(nodes[-1], pays=np.zeros(len(onward), bool), following=onward), later
    return nodes


def _knowing(node: Node, known: dict[Term, Array]) -> Node:
    """The same rows, at points that also hold these variables. Listed rows each keep a point of their own."""
    points, is_listed = node.points, node.points.folds is not None
    point, examples = grouped([node.point, *(() if is_listed else known.values())], len(node.rows))
    earlier = node.point[examples]
    finer = Points(
        (*points.terms, *known),
        [*(column[earlier] for column in points.columns), *(column[examples] for column in known.values())],
        len(examples),
        np.arange(len(examples)),
        node.option[examples] if is_listed else None,
        None if points.folds is None else points.folds[earlier],
        [column[earlier] for column in points.carried],
    )
    return replace(node, points=finer, mass=np.bincount(point, node.weights, finer.size), point=point)
