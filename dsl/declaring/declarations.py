"""Statements that change the model."""

from collections.abc import Iterator
from itertools import pairwise

from ...engine.model.builder import GraphBuilder
from ...engine.model.model import Edge
from ..syntax import declarations as syntax
from ..workspace import Workspace, execute


@execute.register
def _add_edges(statement: syntax.Edges, workspace: Workspace) -> None:
    graph = workspace.edit_graph()
    graph.add(list(edges_of(statement, graph)))


@execute.register
def _remove_edges(statement: syntax.Remove, workspace: Workspace) -> None:
    graph = workspace.edit_graph()
    graph.remove(list(edges_of(statement.edges, graph)))


@execute.register
def _variables(statement: syntax.Variables, workspace: Workspace) -> None:
    workspace.edit_graph().add([Edge.mention(term) for term in statement.terms])


@execute.register
def _actions(statement: syntax.Actions, workspace: Workspace) -> None:
    workspace.declare(actions=statement.names)


@execute.register
def _latents(statement: syntax.Latents, workspace: Workspace) -> None:
    workspace.declare(latents=tuple(dict.fromkeys((*workspace.declared.model.latents, *statement.names))))


@execute.register
def _reward(statement: syntax.Reward, workspace: Workspace) -> None:
    workspace.declare(reward=statement.expression)


@execute.register
def _discount(statement: syntax.Discount, workspace: Workspace) -> None:
    workspace.declare(discount=statement.factor)


@execute.register
def _horizon(statement: syntax.Horizon, workspace: Workspace) -> None:
    workspace.declare(horizon=statement.steps)


@execute.register
def _state(statement: syntax.DefineState, workspace: Workspace) -> None:
    workspace.state(statement.state)


@execute.register
def _reset(_: syntax.Reset, workspace: Workspace) -> None:
    workspace.reset()


def edges_of(chain: syntax.Edges, graph: GraphBuilder) -> Iterator[Edge]:
    for (lefts, rights), arrow in zip(pairwise(chain.groups), chain.arrows, strict=True):
        graph.reserve(len(lefts) * len(rights))
        for left in lefts:
            # A list that is joined to itself, as in `labs[t] <-> labs[t]`, has an edge for each pair.
            is_clique = arrow == "<->" and lefts[1:] and lefts == rights
            for right in rights[rights.index(left) + 1 :] if is_clique else rights:
                place = chain.span if len(chain.arrows) == 1 else left.place.to(right.place)  # type: ignore[union-attr]
                yield (
                    Edge.between(right, "->", left, place) if arrow == "<-" else Edge.between(left, arrow, right, place)
                )
