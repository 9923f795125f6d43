"""A model on the user's graph, with a mechanism for each vertex at one horizon."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from ..model.endings import Ending
from ..model.expressions import Expression, Number, Operation
from ..model.mechanisms import Policy
from ..model.model import Mechanism
from ..model.template import Template
from ..model.terms import Term, Vertex


class NotFound(NamedTuple):
    reason: str


@dataclass(frozen=True)
class Example:
    template: Template
    """The graph, the reward and the horizon. Each of its bidirected edges is left out, or has a cause in `hidden`."""
    mechanisms: tuple[Mechanism, ...]
    hidden: tuple[str, ...]
    policy: Policy
    endings: tuple[Ending, ...] = ()

    @classmethod
    def of(
        cls,
        template: Template,
        laws: Mapping[Vertex, Expression],
        rules: Mapping[Vertex, Expression],
        endings: Iterable[Ending] = (),
    ) -> "Example":
        """A vertex that `laws` lacks is a fair coin. One that the graph lacks is a hidden cause."""
        hidden = tuple(vertex.name for vertex in laws if vertex.name not in template.numbers)
        recurring = [Term.at(template.names[variable], "t") for variable in sorted(template.periodic)]
        own = (
            Mechanism(vertex.term, law)
            for vertex, law in laws.items()
            if law != coin() or template.numbers.get(vertex.name) not in template.periodic
        )
        mechanisms = (*(Mechanism(term, coin()) for term in recurring), *own)
        policy = Policy("g", tuple(Mechanism(vertex.term, rule) for vertex, rule in rules.items()))
        return cls(template, mechanisms, hidden, policy, tuple(endings))


def coin(chance: float = 0.5) -> Expression:
    return Operation("bernoulli", (Number(chance),))


class HiddenCauses(dict[Hashable, Vertex]):
    """Gives each bidirected edge a cause with a new name."""

    def __init__(self, template: Template) -> None:
        taken = {name.lower() for name in (*template.names, *template.model.params)}
        self._names: Iterator[str] = (name for n in count(1) if (name := f"U{n}").lower() not in taken)

    def __missing__(self, edge: Hashable) -> Vertex:
        return self.setdefault(edge, Vertex(next(self._names)))
