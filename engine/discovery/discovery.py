"""From logs and a model to the same model with the edges that the logs show."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from math import log
from typing import NamedTuple

from ..errors import Error
from ..estimation.data.cohort import Share
from ..independence.claims import DEPTH
from ..independence.dependence import weakest_seen
from ..independence.sample import Sample, followed
from ..logs.episodes import Logs
from ..model.endings import Ending
from ..model.model import Discovery, Edge, Model
from ..model.template import Template
from ..model.terms import Term
from ..progress import Progress
from .blocks import Blocks, blocks_of
from .graph import LearnedGraph, learn_graph
from .knowledge import Knowledge
from .logged import LoggedTest
from .search import LEVEL


class Options(NamedTuple):
    before: Sequence[Term] = ()
    after: Sequence[Term] = ()
    depth: int | None = None
    without: Sequence[Edge] = ()
    share: Share | None = None
    stretch: int | None = None
    """With `share`, the part of the logs to read, as in an `Estimand`."""


class Discovered(NamedTuple):
    model: Model
    graph: LearnedGraph
    blocks: Blocks
    sample: Sample
    depth: int

    @property
    def weakest(self) -> float:
        """About the least partial correlation, at a short lag, that gets an edge."""
        count = len(self.sample.variables)
        rows = len(self.sample.steps) - len(self.sample.lengths) * bool(self.depth)
        return weakest_seen(self.sample, rows, LEVEL / count / (2 + log(self.depth) if self.depth else 1))


def discover(model: Model, logs: Logs, endings: tuple[Ending, ...], options: Options, progress: Progress) -> Discovered:
    """Edges that were learned before are forgotten first."""
    edges = (each for edge in model.edges for each in _unlearned(edge))
    template = Template(model := replace(model, edges=tuple(edges), discovery=None))
    blocks = blocks_of(template, logs.names, options.before, options.after)
    known = Knowledge(template, logs.names, options.without)

    progress("reading the logs", None)
    ordering = (edge for outcome in (*blocks.late, *blocks.final) for edge in blocks.ordering(outcome))
    horizon = None if model.stationary and not blocks.final else model.horizon
    followup = followed(Template(replace(model, edges=(*model.edges, *ordering), horizon=horizon)), logs, endings)
    names = [term.name for term in chain(*blocks)]
    sample = Sample(
        followup, names, pools=model.stationary, may_be_blank=names, share=options.share, stretch=options.stretch
    )
    if not options.share:
        _require_units(sample, model)

    oldest = sample.longest - 1 if blocks.recurring else 0
    depth = min(oldest, DEPTH if options.depth is None else options.depth)
    graph = learn_graph(LoggedTest(sample, blocks, template.is_running), blocks, known, depth, oldest, progress)
    learned = (link.edge._replace(is_learned=True) for link in graph.links if link.basis != "declared")
    discovery = Discovery(graph.suspects, not graph.lasting, depth, tuple(options.without))
    return Discovered(replace(model, edges=(*model.edges, *learned), discovery=discovery), graph, blocks, sample, depth)


def _unlearned(edge: Edge) -> list[Edge]:
    """The variables of a learned edge stay."""
    if not edge.is_learned:
        return [edge]
    return [Edge.mention(Term.at(end.name, "t") if end.index else end) for end in (edge.source, edge.target)]


def _require_units(sample: Sample, model: Model) -> None:
    """With too few, an empty graph would only mean that nothing could be seen."""
    if sample.has_few_units:
        kind = "clusters" if sample.is_clustered else "episodes"
        fix = "log more" if model.stationary else "log more; or if all steps work alike, write `stationary`"
        count = int(sample.units.max(initial=-1)) + 1
        raise Error(f"these logs have too few independent {kind} to learn a graph from: {count}", help=fix)
