"""The regressions of all the nodes of one sample. It is the only way into this folder."""

from collections.abc import Collection
from concurrent.futures import Executor

from ...data.nodes import Node, Nodes, Points
from ..learners import Learners
from ..protocol import Nuisance
from .continuum import Continuum
from .features import Features
from .nuisance import Regression


class Regressions:
    """`texts` are the variables whose values are names, and not quantities."""

    def __init__(self, nodes: Nodes, texts: Collection[str], learners: Learners, executor: Executor | None) -> None:
        self._texts = frozenset(texts)
        self._learners = learners
        self._features: dict[Points, Features] = {}
        self._fitted: dict[Node, Regression | Continuum] = {}

    def of(self, node: Node, is_quick: bool = False) -> Nuisance:
        """For one series of outcomes, such as those of the steps that share the node. A side question `is_quick`."""
        if node not in self._fitted:
            if node.options.is_continuum:
                self._fitted[node] = Continuum(node, self._texts, self._learners)
            else:
                self._fitted[node] = Regression(node, self.features(node.points), self._learners)
        return self._fitted[node].anew(not is_quick)

    def features(self, points: Points) -> Features:
        if points not in self._features:
            self._features[points] = Features(points, self._texts)
        return self._features[points]
