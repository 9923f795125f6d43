"""The nuisance model of each node, made when it is first needed and shared by all policies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import TYPE_CHECKING

from ..expressions.compiling import finite_totals
from ..logs.stages import Stage
from .memory import Remembering, RememberingNode
from .nodes import Node, Nodes, Points
from .rewards import reward_ranges
from .sample import Sample
from .sequential import Nuisance
from .study import NuisanceMethod
from .tabular import CellMeans
from .tallies import Tally

if TYPE_CHECKING:
    from .design import Design
    from .regression.continuum import Continuum
    from .regression.features import Features
    from .regression.nuisance import Regression


class Models:
    """`sample` is None for endless logs."""

    def __init__(
        self, design: "Design", stages: Sequence[Stage], tallies: Sequence[Tally], sample: Sample | None
    ) -> None:
        self.design = design
        self.sample = sample
        self.nodes = Nodes(stages, tallies, design.question.reads_between_actions)
        self.ranges = reward_ranges(stages, tallies, can_end=any(e.kind == "terminal" for e in design.study.endings))
        self.method: NuisanceMethod = "regression" if sample and not sample.merges else "tables"
        self._tables = cache(CellMeans)
        self._regressions = cache(self._regression)
        self._features: dict[Points, Features] = {}

    def of(self, node: Node, boosts: bool = True) -> Nuisance:
        """For one series of outcomes, such as those of the steps that share the node."""
        if isinstance(node, RememberingNode):
            return Remembering(node, self.of(node.base, boosts))
        return self._tables(node) if self.method == "tables" else self._regressions(node).anew(boosts)

    def quick(self, node: Node) -> Nuisance:
        """For a side question: a regression without its trees."""
        return self.of(node, boosts=False)

    def features(self, points: Points) -> "Features":
        from .regression.features import Features

        if points not in self._features:
            self._features[points] = Features(points, self.design.vocabulary.categories)
        return self._features[points]

    @contextmanager
    def fitting(self) -> Iterator[None]:
        from .regression.threads import one_thread

        with finite_totals(), one_thread() if self.method == "regression" else nullcontext():
            yield

    def _regression(self, node: Node) -> "Regression | Continuum":
        from .regression.continuum import Continuum
        from .regression.nuisance import Regression
        from .regression.trajectory import TrajectoryWeighted

        if node.options.is_continuum:
            return Continuum(node, frozenset(self.design.vocabulary.categories), self.design.study.learners)
        kind = TrajectoryWeighted if self.design.adjustment.needs_trajectories else Regression
        return kind(node, self.features(node.points), self.design.study.learners)
