"""The nuisance model of each node of a plan, made when it is first needed and shared by all policies."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ...expressions.compiling import finite_totals
from ..data.nodes import Node
from ..data.points import Points
from ..plan.plan import Plan
from ..targets.memory import Remembering, RememberingNode
from .protocol import Nuisance, Witness
from .tables import CellMeans

if TYPE_CHECKING:
    from .regression.features import Features
    from .regression.regressions import Regressions


class Models:
    def __init__(self, plan: Plan, witness: Witness | None = None) -> None:
        self.plan = plan
        self._witness = witness
        self._features: Features | None = None
        self._tables = cache(CellMeans)

    def of(self, node: Node, is_quick: bool = False) -> Nuisance:
        """For one series of outcomes, such as those of the steps that share the node."""
        if isinstance(node, RememberingNode):
            return Remembering(node, self.of(node.base, is_quick))
        return self._tables(node) if self.plan.method == "tables" else self._regressions.of(node, is_quick)

    def quick(self, node: Node) -> Nuisance:
        """For a side question, which a simpler regression will do for."""
        return self.of(node, is_quick=True)

    def features(self, points: Points) -> "Features":
        """Only the latest are kept, since they take more memory than the points do."""
        from .regression.features import Features

        if self._features is None or self._features.points is not points:
            self._features = Features(points, self.plan.categorical)
        return self._features

    @contextmanager
    def fitting(self) -> Iterator[None]:
        from .regression.threads import one_thread

        with finite_totals(), one_thread() if self.plan.method == "regression" else nullcontext():
            yield

    @cached_property
    def _regressions(self) -> "Regressions":
        from .regression.regressions import Regressions

        plan, study = self.plan, self.plan.study
        return Regressions(plan.nodes, plan.categorical, study.learners, plan.numeric, self._witness)
