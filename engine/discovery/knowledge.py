"""What the user has said of the edges: those that are declared, and those that cannot be."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..independence.claims import Terms
from ..model.definitions import defined_throughout
from ..model.expressions import Number, terms_in
from ..model.model import Edge
from ..model.template import Template
from ..model.terms import Term
from ..walks.graph import reachable
from .blocks import within_a_step
from .search import lag


class Knowledge:
    """In an edge of `without`, a variable that is written with no index stands for all its steps."""

    def __init__(self, template: Template, logged: Collection[str], without: Sequence[Edge]) -> None:
        usable = set(template.observed_names).intersection(logged)
        self.defined = defined_throughout(template.model)
        """The variables whose causes need no search."""
        self._parents: dict[str, list[Term]] = defaultdict(list)
        self._joined = set[frozenset[str]]()
        self._banned: dict[str, set[tuple[str, int | None]]] = defaultdict(set)
        for edge in (edge for edge in template.model.edges if edge.pairings and edge.source.name in usable):
            if edge.arrow == "->":
                self._parents[edge.target.name] += _causes(edge)
            elif edge.source.index == edge.target.index:
                self._joined.add(frozenset((edge.source.name, edge.target.name)))
        for edge in without:
            template.declared(edge.source)
            template.declared(edge.target)
            if edge.arrow == "<->":
                self._joined.add(frozenset((edge.source.name, edge.target.name)))
            elif edge.source.moves and edge.target.moves:
                self._banned[edge.target.name].update((term.name, lag(term)) for term in _causes(edge))
            else:
                self._banned[edge.target.name].add((edge.source.name, None))
        children, self._earlier = within_a_step(template)
        self._following = set(reachable(template.action_names, children.__getitem__))
        self.rewarded = {term.name for term in terms_in(template.model.reward or Number(0))}

    def parents(self, effect: Term) -> Terms:
        return tuple(dict.fromkeys(self._parents[effect.name]))

    def allowed(self, causes: Terms, effect: Term) -> Terms:
        """A defined variable counts only at its latest step: with a few lags, any older one would do too."""
        if self.defined:
            latest = {term.name: term for term in reversed(causes) if term.name in self.defined}
            causes = tuple(term for term in causes if latest.get(term.name, term) == term)
        if not (banned := self._banned[effect.name]):
            return causes
        return tuple(term for term in causes if banned.isdisjoint({(term.name, None), (term.name, lag(term))}))

    def may_join(self, earlier: Term, later: Term) -> bool:
        return earlier not in self.parents(later) and frozenset((earlier.name, later.name)) not in self._joined

    def follows_action(self, effect: Term) -> bool:
        return effect.name in self._following

    def in_order(self, block: Terms) -> Terms:
        """Those that are not defined, each after its declared ancestors."""
        block = tuple(term for term in block if term.name not in self.defined)
        terms = {term.name: term for term in block}
        ancestors = {name: terms.keys() & reachable([name], self._earlier.__getitem__) for name in terms}
        return tuple(sorted(block, key=lambda term: len(ancestors[term.name])))


def _causes(edge: Edge) -> Iterator[Term]:
    """The steps of its source, seen from its target. None, if the edge differs from one step to the next."""
    source, target = edge.source, edge.target
    if not target.index and (not source.index or source.index.first == source.index.last) and not source.moves:
        yield source
    elif len(target.offsets()) == 2 and not edge.removed:
        if not source.index:
            yield source
        elif len(source.offsets()) == 2:
            (first, last), (earliest, latest) = source.offsets(), target.offsets()
            yield from (Term.at(source.name, "t", offset) for offset in range(first - latest, last - earliest + 1))
