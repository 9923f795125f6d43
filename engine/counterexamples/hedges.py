"""For a policy or an effect that is not identified: two models that the logs cannot tell apart."""

from dataclasses import replace
from typing import Final, NamedTuple

from ..identification.answers import Refutation, limited
from ..identification.deciding.policies import PolicyQuery
from ..identification.deciding.regimes import PolicyParents, UnidentifiedEarning
from ..identification.deciding.tian import Hedge
from ..identification.interventions import Intervention
from ..model.mechanisms import implied_edges
from ..model.model import Edge, Model
from ..model.template import Template
from ..model.terms import Term
from ..model.timeline import Timeline
from ..simulation.schedule import Schedule
from ..simulation.values import worth
from .examples import Example, NotFound
from .parity import Twins

_NO_HEDGE: Final = "there is no hedge, so no two models with the same logs differ in it"
_NEEDS_PAST: Final = "the hedge lies in the unlogged past, for which a script cannot give mechanisms of their own"


class Pair(NamedTuple):
    examples: tuple[Example, Example]
    values: tuple[float, float]
    keeps_reward: bool
    """Otherwise the reward is another function of what the hedge bears on."""


def against_policy(query: PolicyQuery) -> Pair | NotFound:
    """On the graph as drawn, in which no episode ends early. The models' policy reads no more than this one."""
    if query.reads_natural:
        return NotFound("none is built for a policy that reads a natural action")
    template = query.declared.with_start("fresh")
    declared = template.horizon
    fresh = PolicyQuery(template, query.subject)
    extent = fresh.problem.extent
    shorter = range(1, min(extent.margin, declared or extent.margin) + 1) if not extent.head or not declared else ()
    with limited() as budget:
        for horizon in dict.fromkeys([*shorter, *fresh.horizons_to_search()]):
            own = fresh.with_horizon(horizon)
            try:
                own.regime(horizon, budget)
            except UnidentifiedEarning as failure:
                process = own.problem.at(horizon)
                return _pair(process.timeline, own.choices(process), failure.hedge, failure.earning.reads)
    return NotFound("no hedge was found once the process starts fresh" if query.declared.is_running else _NO_HEDGE)


def against_effect(effect: Intervention) -> Pair | NotFound:
    """The treated become the actions, and the reward is a function of the outcomes."""
    if not isinstance(effect.identify(), Refutation):
        return NotFound(_NO_HEDGE)
    outcomes, treated, given = effect.terms
    if given:
        return NotFound(
            "none is built for a conditional effect; ask about the joint law of its outcomes and conditions"
        )
    fresh = Intervention(effect.template.with_start("fresh"), outcomes, treated, given)
    if not isinstance(answer := fresh.identify(), Refutation):
        return NotFound(_NEEDS_PAST)
    ends, setting, _ = fresh.sets(answer.horizon, answer.t or 1)
    timeline = fresh.sides.timeline(answer.horizon)
    template = timeline.template
    # Every vertex gets a number, so that other actions cannot change which of them exist.
    vertices = {vertex: template.vertex(vertex).term for vertex in timeline.vertices()}
    edges = [Edge.mention(term) for term in vertices.values()]
    for vertex, term in vertices.items():
        edges += (Edge.between(term, "->", vertices[child]) for child in timeline.neighbours(vertex, "->"))
        edges += (Edge.between(term, "<->", vertices[v]) for v in timeline.neighbours(vertex, "<->") if v > vertex)
    actions = tuple(map(Term, dict.fromkeys(vertices[vertex].name for vertex in sorted(setting))))
    horizon = max(vertex.step or 1 for vertex in map(template.vertex, vertices))
    numbered = Template(Model(tuple(edges), actions, template.model.latents, horizon=horizon))

    def renumbered(vertex: int) -> int:
        return numbered.number(template.vertex(vertex))

    choices = {action: (frozenset([action]), frozenset[int]()) for action in map(renumbered, setting)}
    return _pair(Timeline(numbered, horizon), choices, answer.hedge, frozenset(map(renumbered, ends)))


def _pair(timeline: Timeline, choices: PolicyParents, hedge: Hedge, outcomes: frozenset[int]) -> Pair | NotFound:
    twins, template = Twins(timeline, choices, hedge, outcomes), timeline.template
    own = template.model.reward
    for reward in filter(None, (own, twins.telling_reward())):
        paying = template.with_reward(reward)
        first, second = (Example.of(paying, twins.laws(is_first), twins.rules()) for is_first in (True, False))
        values = _value(first), _value(second)
        if abs(values[0] - values[1]) > 1e-9:
            return Pair((first, second), values, keeps_reward=reward is own or own is None)
    return NotFound("the two models that were built from the hedge have the same value")


def _value(example: Example) -> float:
    model = example.template.model
    edges = [edge for edge in model.edges if edge.arrow == "->"]
    for name in dict.fromkeys(rule.target.name for rule in example.mechanisms):
        edges += implied_edges([rule for rule in example.mechanisms if rule.target.name == name], model.params)
    latents = (*model.latents, *map(Term, example.hidden))
    whole = replace(model, edges=tuple(edges), latents=latents, mechanisms=example.mechanisms, allowed=None)
    return worth(Schedule(Template(whole), example.policy), lambda *_: None).value
