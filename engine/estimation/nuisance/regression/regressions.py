"""The regressions of all the nodes of one sample."""

from collections.abc import Collection
from functools import cached_property

from ...data.nodes import Node, Nodes
from ..learners import Learners
from ..protocol import Witness
from .behaviour import Behaviour
from .features import Features
from .nuisance import NodeModels, Regression


class Regressions:
    """`texts` are the variables whose values are names. `quantities` are never taken for names."""

    def __init__(
        self,
        nodes: Nodes,
        texts: Collection[str],
        learners: Learners,
        quantities: Collection[str] = (),
        witness: Witness | None = None,
    ) -> None:
        self._nodes = nodes
        self._texts = frozenset(texts)
        self._quantities = frozenset(quantities)
        self._learners = learners
        self._witness = witness
        self._models: dict[Node, NodeModels] = {}

    def of(self, node: Node, is_quick: bool = False) -> Regression:
        """For one series of outcomes, such as those of the steps that share the node. A side question `is_quick`."""
        if node not in self._models:
            features = Features(node.points, self._texts)
            self._models[node] = NodeModels(node, self._behaviour, self._learners, features, self._witness)
        return Regression(self._models[node], is_quick)

    @cached_property
    def _behaviour(self) -> Behaviour:
        return Behaviour(self._nodes, self._texts, self._quantities)
