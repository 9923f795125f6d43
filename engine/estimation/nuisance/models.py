"""The nuisance model of each node, made when it is first needed and shared by all policies."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, cached_property
from typing import TYPE_CHECKING

from ...expressions.compiling import finite_totals
from ...logs.stages import Stage
from ..data.nodes import Node, Nodes, Points
from ..data.rewards import reward_ranges
from ..data.sample import Sample
from ..data.tallies import Tally
from ..study import NuisanceMethod
from ..targets.memory import Remembering, RememberingNode
from .protocol import Nuisance
from .tables import CellMeans

if TYPE_CHECKING:
    from ..plan.design import Design
    from .regression.features import Features
    from .regression.regressions import Regressions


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

    def of(self, node: Node, boosts: bool = True) -> Nuisance:
        """For one series of outcomes, such as those of the steps that share the node."""
        if isinstance(node, RememberingNode):
            return Remembering(node, self.of(node.base, boosts))
        return self._tables(node) if self.method == "tables" else self._regressions.of(node, not boosts)

    def quick(self, node: Node) -> Nuisance:
        """For a side question: a regression without its trees."""
        return self.of(node, boosts=False)

    def features(self, points: Points) -> "Features":
        return self._regressions.features(points)

    @contextmanager
    def fitting(self) -> Iterator[None]:
        from .regression.threads import one_thread

        with finite_totals(), one_thread() if self.method == "regression" else nullcontext():
            yield

    @cached_property
    def _regressions(self) -> "Regressions":
        from .regression.regressions import Regressions

        design, study = self.design, self.design.study
        products = design.adjustment.needs_trajectories
        return Regressions(self.nodes, design.vocabulary.categories, study.learners, study.executor, products)
