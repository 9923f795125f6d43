"""The graph of logs in which some values were seen by nobody."""

from collections.abc import Collection
from dataclasses import replace
from math import floor

from .model import Edge, Model
from .template import Template
from .terms import Term


def with_true_values(model: Model, names: Collection[str]) -> Model:
    """Each of these variables is then what was seen, and gets a latent twin for its true value.

    The twin has the same edges, but none into an action. So what it does where it was blank is a hidden cause, and a
    state may have to remember more.
    """
    if not names:
        return model
    template = Template(model)
    twins = {name: _unused(f"true {name}", template) for name in names}
    actions = template.action_names

    def twin(term: Term) -> Term:
        return replace(term, name=twins.get(term.name, term.name))

    edges: list[Edge] = []
    for edge in (edge for edge in model.edges if edge.pairings):
        sources = (
            [edge.source] if edge.target.name in actions and edge.arrow == "->" else [edge.source, twin(edge.source)]
        )
        pairs = dict.fromkeys((source, target) for source in sources for target in (edge.target, twin(edge.target)))
        edges += (edge._replace(source=source, target=target, is_implied=False) for source, target in list(pairs)[1:])
    mentions = (term for edge in model.edges for term in (edge.source, edge.target) if term.name in twins)
    shown = (Term.at(term.name, "t") if term.moves else term for term in mentions)
    edges += (Edge.between(twin(term), "->", term) for term in dict.fromkeys(shown))
    return replace(model, edges=(*model.edges, *edges), latents=(*model.latents, *map(Term, twins.values())))


def blank_code(low: float, high: float, is_whole: bool) -> float:
    """A number below all that were seen, and near enough to them not to stretch a regression's scale."""
    below = low - ((high - low) / 4 or 1) if low <= high else 0.0
    return float(floor(below) if is_whole else below)


def _unused(name: str, template: Template) -> str:
    return _unused(f"{name}_", template) if name in template.numbers else name
