"""`discover` and `discovered`. The first imports NumPy when first run."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import exp
from typing import TYPE_CHECKING

from ...engine.errors import Error
from ...engine.logs.episodes import Logs
from ...engine.model.builder import GraphBuilder, check_use
from ...engine.model.expressions import terms_in
from ...engine.model.groups import abridged
from ...engine.model.model import Discovery, Edge, Model
from ...engine.model.template import Template
from ...engine.model.terms import quoted
from ...engine.walks.graph import reachable
from ..declaring.declarations import edges_of
from ..results import Result
from ..results import discovery as results
from ..results.help import Contents, Help
from ..results.logs import Loaded
from ..syntax import discovery as syntax
from ..text.spelling import mechanism_text, model_lines
from ..workspace import Snapshot, Workspace, execute
from .common import heading
from .testing import sampling_notes

if TYPE_CHECKING:
    from ...engine.discovery.discovery import Discovered
    from ...engine.discovery.graph import Link


@execute.register
def _discover(statement: syntax.Discover, workspace: Workspace) -> results.Discovery:
    from ...engine.discovery.discovery import Options, discover
    from ...engine.discovery.summaries import with_summaries
    from ..derived_logs import with_computed

    declared = workspace.declared
    without = [edge for chain in statement.without for edge in edges_of(chain, GraphBuilder())]
    options = Options(statement.before, statement.after, statement.depth, without)
    logs = _logs(statement, workspace)

    def learn(model: Model) -> "Discovered":
        return discover(model, with_computed(logs, Template(model)), declared.endings, options, workspace.progress)

    found, summaries = with_summaries(learn(workspace.model), learn)
    model, graph, blocks = found.model, found.graph, found.blocks
    links = [*graph.links, *_untested(model, graph.links)]
    drawn = Model(model.edges, latents=model.latents, params=model.params, mechanisms=model.mechanisms)
    result = results.Discovery(
        **heading(statement, (*_notes(found, workspace), *sampling_notes(found.sample))),
        edges=tuple(_as_tuple(link.edge) for link in links),
        evidence=tuple(map(_evidence, links)),
        statements=tuple(model_lines(replace(drawn, discovery=model.discovery), ())),
        summaries=tuple(map(mechanism_text, summaries)),
        depth=found.depth,
        memory_ends=not graph.lasting,
        lasting={effect.plain(): cause.plain() for effect, cause in graph.lasting.items()},
        suspects=tuple(term.plain() for term in graph.suspects),
        weakest=found.weakest,
        relevant=_relevant(Template(model)),
        before=tuple(term.name for term in (*blocks.baseline, *blocks.early)),
        after=tuple(term.name for term in (*blocks.late, *blocks.final)),
        episodes=len(found.sample.lengths),
    )
    workspace.restore(Snapshot(replace(declared, model=replace(model, edges=())), model.edges))
    return result


def _logs(statement: syntax.Discover, workspace: Workspace) -> Logs:
    """Rows that are not steps are cut into them by the order that this statement gives."""
    from ...engine.discovery.blocks import blocks_of
    from ...engine.logs.spells import Spells
    from ...engine.logs.stepping import in_steps

    logs, model = workspace.declared.logs, workspace.model
    if logs is None:
        raise Error("there are no logs to learn a graph from", help='`load "logs.csv" all`')
    if not isinstance(logs, Spells):
        return logs
    blocks = blocks_of(workspace.template, logs.names, statement.before, statement.after)
    ordering = (edge for outcome in blocks.late for edge in blocks.ordering(outcome))
    return in_steps(logs, Template(replace(model, edges=(*model.edges, *ordering))), workspace.declared.endings)


@execute.register
def _discovered(statement: syntax.Discovered, workspace: Workspace) -> None:
    old = workspace.declared.model.discovery or Discovery()
    for term in statement.suspects:
        check_use(term, workspace.variables.get(term.name), workspace.variables)
    suspects = tuple(dict.fromkeys((*old.suspects, *statement.suspects)))
    workspace.declare(discovery=Discovery(suspects, old.memory_ends and not statement.endless_memory))
    if statement.edges:
        graph = workspace.edit_graph()
        graph.add([edge._replace(is_learned=True) for edge in edges_of(statement.edges, graph)])


def with_provenance(result: Result, workspace: Workspace) -> Result:
    """Whatever rests on a learned graph says so."""
    found = workspace.declared.model.discovery
    if not found or isinstance(result, results.Discovery | Loaded | Help | Contents):
        return result
    notes = ["the graph was learned from logs, and takes for granted that there is no hidden confounding"]
    if not found.memory_ends:
        notes.append("its memory did not end, so every state forgets something, and this answer is approximate")
    return replace(result, notes=(*result.notes, *notes))


def _relevant(template: Template) -> tuple[str, ...]:
    model, parents = template.model, defaultdict(list)
    for edge in (edge for edge in model.edges if edge.pairings and edge.arrow == "->"):
        parents[edge.target.name].append(edge.source.name)
    rewarded = [term.name for term in terms_in(model.reward)] if model.reward else template.names
    found = set(reachable([*template.action_names, *rewarded], parents.__getitem__))
    return tuple(name for name in template.names if name in found)


def _untested(model: Model, links: list["Link"]) -> Iterator["Link"]:
    """The declared edges that the search did not condition on."""
    from ...engine.discovery.graph import Link

    seen = {_as_tuple(link.edge) for link in links}
    return (Link(edge, "declared", None) for edge in model.edges if edge.pairings and _as_tuple(edge) not in seen)


def _as_tuple(edge: Edge) -> tuple[str, str, str, int]:
    source, target = edge.source.index, edge.target.index
    is_timed = source and source.last.anchor and (not target or target.first.anchor == source.last.anchor)
    lag = (target.first.offset if target else 0) - source.last.offset if source and is_timed else 0
    return edge.source.name, edge.arrow, edge.target.name, lag


def _evidence(link: "Link") -> results.EdgeEvidence:
    edge, basis, evidence = link
    p, share = (exp(evidence.log_p), evidence.share) if evidence else (None, None)
    return results.EdgeEvidence(edge=str(edge), basis=basis, p=p, share=share)


def _notes(found: "Discovered", workspace: Workspace) -> Iterator[str]:
    sample, template = found.sample, workspace.template
    if template.assumes_action:
        yield "no action is declared, so A is the action"
    if not template.actions:
        yield "no action is declared, so the columns of a row are in no order"
    if found.depth and not template.model.start:
        yield "step 1 was taken for the true start; if the logs were cut from a longer run, write `start running` first"
    lists = {
        "these never vary, so they have no edges": [name for name, each in sample.variables.items() if each.count < 2],
        "these have blanks, so each test skipped the rows that lacked its variables": sorted(sample.with_blanks),
        "these have more parents than were sought, so some edges are missing": [
            term.name for term in found.graph.crowded
        ],
    }
    yield from (f"{remark}: {abridged(list(map(quoted, names)))}" for remark, names in lists.items() if names)
