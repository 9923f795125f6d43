"""A regression graph (Cox and Wermuth), from ordered blocks and a test of independence.

A variable's parents are the fewest variables of earlier blocks that screen off the rest of them. Two variables of one
block are joined by `<->` if they still depend on each other. No edge is left to orient.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import log
from typing import Final, Literal, NamedTuple

from scipy.special import ndtri_exp

from ..errors import Error
from ..independence.claims import DEPTH, Terms
from ..independence.dependence import Evidence
from ..model.model import Edge
from ..model.terms import Term
from ..progress import Progress
from . import memory
from .blocks import Blocks
from .knowledge import Knowledge
from .search import LEVEL, Parents, Test, lag, parents_of
from .suspects import suspects

_MOST_PARENTS: Final = 30
_ALL_PARENTS: Final = 1_200
_FEWEST_SOUGHT: Final = 8
_MANY: Final = 6
"""Siblings. A hidden cause of many columns joins them all, and if it lasts each is a parent of the others."""
_ALL_IN_A_CROWD: Final = 300
"""Parents, once `_MANY` variables have shown such a cause. Seeking all its stand-ins would take hours."""
_FEWEST_PAIRS: Final = 10
"""Even in a small block, a `<->` needs the evidence that it would among this many."""
_WORTH_A_TEST: Final = log(0.01)


class Link(NamedTuple):
    edge: Edge
    basis: Literal["logs", "declared", "order"]
    evidence: Evidence | None


@dataclass
class LearnedGraph:
    links: list[Link] = field(default_factory=list)
    lasting: dict[Term, Term] = field(default_factory=dict)
    """For each variable whose memory does not end, an old step that shows it."""
    crowded: list[Term] = field(default_factory=list)
    """The variables that have more parents than were sought."""
    suspects: Terms = ()
    """What may be a cause of the action and of an outcome, on evidence too faint for an edge."""


def learn_graph(
    test: Test, blocks: Blocks, known: Knowledge, depth: int, oldest: int, progress: Progress
) -> LearnedGraph:
    """Edges reach back `depth` steps. The logs reach back `oldest`, and some of those steps show if memory ends."""
    graph, found = LearnedGraph(), dict[Term, Parents]()
    count, in_a_crowd = len(list(chain(*blocks))), 0
    older = range(depth + 1, min(oldest, max(DEPTH, depth + DEPTH // 2)) + 1)
    for block in map(known.in_order, blocks):
        for place, effect in enumerate(block):
            progress("finding causes", len(found) / count)
            candidates = known.allowed(blocks.candidates(effect, range(depth + 1)), effect)
            is_central = effect in blocks.actions or effect.name in known.rewarded
            most = _MOST_PARENTS if is_central else _most_parents(count, in_a_crowd)
            summaries = tuple(term for term in candidates if term.name in known.defined)
            found[effect] = own = parents_of(
                test, effect, candidates, declared := known.parents(effect), most, summaries
            )
            parents = tuple(own.evidence)
            for cause in sorted(parents, key=lambda term: own.evidence[term].log_p):
                basis: Literal["declared", "logs"] = "declared" if cause in declared else "logs"
                graph.links.append(Link(blocks.edge(cause, effect), basis, own.evidence[cause]))
            if effect in (*blocks.late, *blocks.final):
                graph.links += _ordering(blocks, known, effect, parents)
            siblings = tuple(other for other in block[:place] if known.may_join(other, effect))
            joined = list(_joined(test, effect, siblings, found, LEVEL / max(len(block) - 1, _FEWEST_PAIRS)))
            graph.links += joined
            in_a_crowd += len(joined) >= _MANY and len(parents) >= _FEWEST_SOUGHT
            # A search that was cut short says nothing of the step before its oldest parent.
            unsought = 1 + max(map(lag, parents), default=0)
            beyond = known.allowed(
                blocks.candidates(effect, older if own.is_complete else range(unsought, min(unsought, oldest) + 1)),
                effect,
            )
            old = memory.older_cause(test, effect, parents, beyond, memory.LEVEL / count)
            if old := old or memory.fading_cause(own.evidence):
                graph.lasting[effect] = old
            if not own.is_complete:
                graph.crowded.append(effect)
    graph.suspects = suspects(blocks, found, known.rewarded)
    return graph


def _most_parents(count: int, in_a_crowd: int) -> int:
    if in_a_crowd >= _MANY:
        return min(_MOST_PARENTS, max(2, _ALL_IN_A_CROWD // count))
    return min(_MOST_PARENTS, max(_FEWEST_SOUGHT, _ALL_PARENTS // count))


def _ordering(blocks: Blocks, known: Knowledge, effect: Term, parents: Sequence[Term]) -> list[Link]:
    """Only an edge from the action keeps an outcome out of the state of its own decision."""
    edges = blocks.ordering(effect)
    if known.follows_action(effect) or any(edge.source in parents for edge in edges):
        return []
    if not (allowed := [edge for edge in edges if known.allowed((edge.source,), effect)]):
        message = f"`{effect}` comes after the decision, and a graph can say so only by the edge `{edges[0]}`"
        raise Error(message, help="take that edge out of `without`")
    return [Link(edge, "order", None) for edge in allowed]


def _joined(test: Test, effect: Term, siblings: Terms, found: Mapping[Term, Parents], level: float) -> Iterator[Link]:
    """With no edge, a variable is independent of a sibling given its own parents, and given those of both.

    The first needs no regression of its own. The second has more power, where the sibling's parents explain much of it.
    Among many siblings the faintest come first, and once the test has confirmed a run of them the screen is believed.
    """
    own = tuple(found[effect].evidence)
    rough = dict(zip(siblings, test.screen(siblings, effect, own), strict=True))
    plain = sorted((term for term in siblings if rough[term] < log(level)), key=rough.__getitem__, reverse=True)
    are_many, run, evidence = len(plain) > 2 * _MANY, 0, Evidence()
    for sibling in plain if are_many else (term for term in siblings if rough[term] < _WORTH_A_TEST):
        if are_many and run >= _MANY:
            evidence = evidence._replace(
                log_p=rough[sibling], share=min(1, ndtri_exp(rough[sibling]) ** 2 / evidence.rows)
            )
        else:
            both = tuple(dict.fromkeys((*own, *found[sibling].evidence)))
            evidence = test(sibling, effect, own if are_many or rough[sibling] < 2 * log(level) else both, level)
        if run := (run + 1) * (evidence.log_p <= log(level)):
            adjusted = evidence._replace(log_p=evidence.log_p + log(LEVEL / level))
            yield Link(Edge.between(sibling, "<->", effect), "logs", adjusted)
