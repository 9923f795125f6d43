"""`find separator`, `find adjustment` and `find independencies`. They import SciPy when first run."""

from collections.abc import Iterator
from time import monotonic
from typing import TypeVar

from ...engine.criteria.separation import Sides
from ...engine.criteria.unrolled import horizon_to_show
from ...engine.model.terms import Term
from ...engine.model.timeline import Timeline
from ...engine.model.unrolling import unroll
from ...engine.progress import Progress
from ...engine.walks.kinds import CONNECTING
from ..results import search as results
from ..syntax import search as syntax
from ..workspace import Workspace, execute
from .common import heading

Item = TypeVar("Item")


@execute.register
def _find_sets(statement: syntax.FindSets, workspace: Workspace) -> results.Sets:
    from ...engine.search.optimal import optimal_adjustment
    from ...engine.search.separators import Request, Separators

    template, options = workspace.template, statement.options
    sides = Sides(template, statement.left, statement.right, options.required).disjoint()
    for term in options.required:
        template.require_observed(term, "conditioned on")
    moment = sides.moment(CONNECTING)
    question, right = sides.question(CONNECTING, *moment)
    timeline = sides.timeline(moment.horizon)
    t = moment.t + sides.shift
    forbidden = {vertex for term in options.forbidden for vertex in _vertices(timeline, term, t)}
    request = Request(timeline, set(question.sources), right, set(question.given), forbidden)
    search = Separators(request, statement.adjusting)

    notes = [f"no such set can hold {template.vertex(vertex)}" for vertex in search.spoilers]
    if template.is_running:
        notes.append(f"a set may reach back to step {timeline.first_named}")
    sets: list[list[int]] = []
    more = interrupted = False
    proved = None
    if statement.aim == "minimal":
        sets, more, interrupted = _collect(search.minimal(), options.limit, workspace.progress)
    elif statement.aim == "smallest" and (smallest := search.smallest()):
        sets = [smallest[0]]
        more = not smallest[1]
    elif statement.aim == "optimal" and (optimal := optimal_adjustment(request)):
        sets = [optimal.members]
        proved = optimal.is_proved
        if not proved:
            notes.append("this O-set is not proved optimal: the best set can depend on how strong hidden causes are")
    return results.Sets(
        **heading(statement, tuple(notes)),
        sets=tuple(_labels(timeline, members) for members in sorted(sets, key=len)),
        more=more,
        interrupted=interrupted,
        proved=proved,
        kind=f"{statement.aim} {'adjustment set' if statement.adjusting else 'separator'}",
        horizon=None if template.is_static else moment.horizon,
        t=t if sides.moves else None,
    )


@execute.register
def _find_independencies(statement: syntax.FindIndependencies, workspace: Workspace) -> results.Independencies:
    from ...engine.search.independencies import implied_independencies

    template = workspace.template
    timeline = unroll(template, horizon_to_show(template))
    found, more, interrupted = _collect(implied_independencies(timeline), statement.limit, workspace.progress)
    return results.Independencies(
        **heading(statement),
        independencies=tuple(
            results.Independence(
                left=str(template.vertex(a)), right=str(template.vertex(b)), given=_labels(timeline, z)
            )
            for a, b, z in found
        ),
        more=more,
        interrupted=interrupted,
        horizon=None if template.is_static else timeline.horizon,
    )


def _collect(items: Iterator[Item], limit: int, progress: Progress) -> tuple[list[Item], bool, bool]:
    """Up to `limit` items, whether there are more, and whether Ctrl-C ended the search."""
    found: list[Item] = []
    reported = monotonic()
    try:
        for item in items:
            if len(found) == limit:
                return found, True, False
            found.append(item)
            if monotonic() > reported + 0.2:
                reported = monotonic()
                progress(f"searching: {len(found)} found", None)
    except KeyboardInterrupt:
        return found, True, True
    return found, False, False


def _vertices(timeline: Timeline, term: Term, t: int) -> list[int]:
    """A bare name stands for all its steps."""
    template = timeline.template
    if term.index:
        template.variable(term)
        return list(timeline.select(term, t))
    return list(timeline.copies(template.declared(term), range(timeline.first, timeline.horizon + 2)))


def _labels(timeline: Timeline, vertices: list[int]) -> tuple[str, ...]:
    return tuple(str(timeline.template.vertex(vertex)) for vertex in vertices)
