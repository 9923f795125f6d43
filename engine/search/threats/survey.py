"""Finds the threats to a state."""

from dataclasses import dataclass
from typing import NamedTuple

from ...criteria.checks import Finding
from ...criteria.conditions import SHARP
from ...criteria.judge import Judge
from ...criteria.selection import Selection
from ...errors import Error
from ...model.model import State
from ...model.terms import quoted
from ...model.timeline import Timeline
from ...progress import Progress
from .amending import Amendable
from .edges import MissingEdge, missing_edges
from .exposure import Exposure
from .remedies import Remedies, Remedy
from .revealing import BrokenIndependence, broken_independencies


class Threat(NamedTuple):
    edge: MissingEdge
    finding: Finding
    remedy: Remedy
    breaks: BrokenIndependence | None
    """An independence that the graph implies for the logs, and that this edge would break."""


@dataclass(frozen=True)
class Breaches:
    """The missing edges with which `check sharp` would fail."""

    findings: dict[MissingEdge, Finding]
    tried: int
    undecided: list[MissingEdge]
    """Those that break the state at no horizon that could be checked, with no proof for the rest."""
    window: Timeline
    """Enough steps to show every edge at the start, at the end and in between."""
    model: Amendable
    drawn: Amendable
    """The same without what the endings add. `window` is one of its timelines."""


def breaches(selection: Selection, state: State, depth: int, progress: Progress) -> Breaches:
    template = selection.declared
    if not Judge(selection, state).meets(SHARP).holds:
        name = quoted(state.name)
        raise Error(f"`{name}` already fails in the graph as drawn", help=f"see why with `check sharp {name}`")
    exposure = Exposure(Amendable(Selection(template, selection.endings, with_flags=True)), state, depth)
    margin = exposure.problem.extent.margin
    is_whole = template.horizon and (template.horizon <= margin or not template.periodic)
    window = exposure.problem.at(template.horizon if is_whole and template.horizon else margin).timeline
    drawn = exposure.model
    if drawn.template is not template:
        drawn = Amendable(Selection(template))
        window = drawn.unroll(template, window.horizon, 1 - window.first_named)
    candidates = missing_edges(window, depth)
    findings, undecided = {}, []
    for done, edge in enumerate(candidates):
        progress("trying missing edges", done / len(candidates))
        if not (finding := exposure.finding(edge)).holds:
            findings[edge] = finding
        elif not finding.complete:
            undecided.append(edge)
    return Breaches(findings, len(candidates), undecided, window, exposure.model, drawn)


def threats(found: Breaches, state: State, depth: int, limit: int, progress: Progress) -> list[Threat]:
    """The first `limit` breaches, each with its remedy and its trace in the logs."""
    failures = {edge: finding.failure for edge, finding in list(found.findings.items())[:limit] if finding.failure}
    search = Remedies(found.model, state, depth)
    remedies = {}
    # Short paths have small remedies, which are then at hand for the longer ones.
    for done, edge in enumerate(sorted(failures, key=lambda edge: len(failures[edge].path.arrows))):
        progress("finding states that survive", done / len(failures))
        remedies[edge] = search.remedy(edge, failures[edge])
    broken = broken_independencies(found.drawn, found.window, list(failures))
    return [Threat(edge, found.findings[edge], remedies[edge], broken.get(edge)) for edge in failures]
