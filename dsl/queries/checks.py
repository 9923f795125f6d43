"""`check`, `assert` and `paths`."""

from collections.abc import Callable
from functools import partial
from typing import Final

from ...engine.criteria.conditions import SHARP, THEOREM
from ...engine.criteria.judge import Judge, with_censoring
from ...engine.criteria.selection import Selection
from ...engine.criteria.separation import Sides, paths, separation
from ...engine.criteria.swig import Under
from ...engine.model.model import State
from ...engine.search.repair import smallest_repair
from ...engine.walks import kinds
from ..declaring.mechanisms import state_or_policy
from ..results import checks as results
from ..syntax import checks as syntax
from ..workspace import Workspace, execute
from .common import Heading, OutcomeFields, heading, outcome, state_statement, under_way, verdict_notes

_SHARPER: Final = dict(zip(THEOREM, SHARP, strict=True))


class _CriterionFields(Heading, OutcomeFields):
    asserted: bool | None
    is_timed: bool
    sharp_holds: bool | None
    find_repair: Callable[[], results.Repair | None] | None


@execute.register
def _check_state(statement: syntax.CheckState, workspace: Workspace) -> results.CriterionCheck:
    template = workspace.template
    state = workspace.state(statement.state)
    selection = under_way(workspace)
    checker = Judge(selection, state)
    if statement.criterion:
        names: tuple[str, ...] = (f"sharp {statement.criterion}" if statement.sharp else statement.criterion,)
    else:
        names = with_censoring(selection, SHARP if statement.sharp else THEOREM)
    finding = checker.criteria(names)
    sharp_holds = None
    sharper = tuple(_SHARPER.get(name, name) for name in names)
    if not finding.holds and sharper != names:
        sharp = checker.criteria(sharper)
        sharp_holds = sharp.holds if sharp.complete else None
    fields: _CriterionFields = {
        **heading(statement, verdict_notes(selection)),
        **outcome(finding, template),
        "asserted": statement.asserted,
        "is_timed": not template.is_static,
        "sharp_holds": sharp_holds,
        "find_repair": None if finding.holds else partial(_repair, selection, state, names),
    }
    if statement.criterion:
        return results.CriterionCheck(**fields)
    parts = {name: results.Outcome(**outcome(checker.criterion(name), template)) for name in names}
    return results.StateCheck(**fields, parts=parts)


def _repair(selection: Selection, state: State, criteria: tuple[str, ...]) -> results.Repair | None:
    if repair := smallest_repair(selection, state, criteria):
        add, drop = (tuple(term.plain() for term in terms) for terms in (repair.added, repair.dropped))
        return results.Repair(add=add, drop=drop, statement=state_statement(repair.state), state=repair.state)
    return None


@execute.register
def _check_separation(statement: syntax.CheckSeparation, workspace: Workspace) -> results.Check:
    template = workspace.template
    verdict = separation(_sides(statement, workspace))
    return results.Check(
        **heading(statement),
        **outcome(verdict, template),
        asserted=statement.asserted,
        is_timed=not template.is_static,
    )


@execute.register
def _paths(statement: syntax.Paths, workspace: Workspace) -> results.Paths:
    template, kind = workspace.template, kinds.BY_NAME[statement.kind]
    # An endless past may hold endless paths, so it is unrolled far enough to fill the list with one loop.
    depth = statement.limit * template.past.depth if template.is_running else 0
    sides = _sides(statement, workspace, depth)
    moment = sides.moment(kind)
    found, more = paths(sides, kind, moment, statement.limit)
    notes = [f"paths were followed back to step {sides.timeline(moment.horizon).first}"] if template.is_running else []
    return results.Paths(
        **heading(statement, tuple(notes)),
        paths=tuple(tuple(path.words()) for path in found),
        more=more,
        horizon=None if template.is_static else moment.horizon,
        t=moment.t + sides.shift if sides.moves else None,
    )


def _sides(statement: syntax.CheckSeparation | syntax.Paths, workspace: Workspace, depth: int = 0) -> Sides:
    template, swig = workspace.template, statement.under
    under = Under(template, state_or_policy(workspace, swig.subject), swig.start) if swig else None
    return Sides(template, statement.left, statement.right, statement.given, depth, under).disjoint()
