"""`find` for separators, adjustment sets, instruments and independencies. They import SciPy when first run."""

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
    search = Separators(request, "direct" if statement.direct else "total" if statement.adjusting else None)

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
        proved = optimal.doubt is None
        if not proved:
            notes.append(f"this O-set is not proved optimal: {optimal.doubt}")
    noun = "direct " * statement.direct + ("adjustment set" if statement.adjusting else "separator")
    return results.Sets(
        **heading(statement, tuple(notes)),
        sets=tuple(_labels(timeline, members) for members in sorted(sets, key=len)),
        more=more,
        interrupted=interrupted,
        proved=proved,
        kind=f"{statement.aim} {noun}",
        horizon=None if template.is_static else moment.horizon,
        t=t if sides.moves else None,
    )


@execute.register
def _find_instruments(statement: syntax.FindInstruments, workspace: Workspace) -> results.Instruments:
    from ...engine.search.instruments import Instruments

    template, options = workspace.template, statement.options
    sides = Sides(template, [statement.exposure], statement.outcomes, options.required).disjoint()
    for term in options.required:
        template.require_observed(term, "conditioned on")
    search = Instruments(sides, options.forbidden)
    found, more, interrupted = _collect(iter(search), options.limit, workspace.progress)
    notes = []
    if names := ", ".join(map(str, search.unsettled)):
        notes.append(f"the search reached its limit of work, so a set, or a smaller one, may be missing for {names}")
    if search.is_relative:
        notes.append(f"this looks back to lag {search.depth}, and what it lists is an instrument at every step")
    is_timeless = template.is_static or search.is_relative
    return results.Instruments(
        **heading(statement, tuple(notes)),
        instruments=tuple(
            results.Instrument(name=each.name.plain(), given=tuple(term.plain() for term in each.given))
            for each in sorted(found, key=lambda each: (len(each.given), each.name.name))
        ),
        more=more,
        complete=not (search.unsettled or interrupted),
        interrupted=interrupted,
        horizon=None if is_timeless else search.moment.horizon,
        t=search.moment.t + sides.shift if sides.moves and not is_timeless else None,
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
