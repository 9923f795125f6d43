"""A graph as another tool describes it, and how that joins a model."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from typing import Final, Literal

from ...engine.errors import Error, Place, closest
from ...engine.model.builder import MAX_EDGES
from ...engine.model.expressions import Operation
from ...engine.model.model import Edge, State
from ...engine.model.terms import Index, Term
from ...engine.walks.graph import Arrow
from ..syntax.declarations import Variables
from ..text.parser import parse
from ..workspace import Workspace

Mark = Literal["action", "reward", "latent", "adjusted"]

ADJUSTED: Final = "adjusted"
"""The name of the state that holds the vertices with that mark."""

_INDEXED: Final = re.compile(r"(.*\S)\[([-+. 0-9tT]+)\]")


class Sketch:
    """Vertices are known by their labels, such as `Sex` or `A[1]`, until the whole graph has been read."""

    def __init__(self) -> None:
        self.vertices: dict[str, Place | None] = {}
        self.edges: list[tuple[str, Literal["->", "<->"], str, Place | None]] = []
        self.marks: dict[Mark, dict[str, Place | None]] = {"action": {}, "reward": {}, "latent": {}, "adjusted": {}}
        self.positions: dict[str, tuple[float, float]] = {}

    def vertex(self, text: str, place: Place | None = None) -> str:
        """Add a vertex, if it is new, and return its label."""
        label = unicodedata.normalize("NFC", text)
        if label not in self.vertices:
            if not label.strip() or any(unicodedata.category(c) in ("Cc", "Cs") for c in label):
                raise Error(f"the name {label!r} is blank or holds a control character", place, "write plain text")
            self.vertices[label] = place
        return label

    def edge(self, left: str, arrow: Arrow, right: str, place: Place | None = None) -> None:
        if len(self.edges) >= MAX_EDGES:
            raise Error(f"a model may have at most {MAX_EDGES:,} edges", place)
        self.edges.append((right, "->", left, place) if arrow == "<-" else (left, arrow, right, place))

    def add_to(self, workspace: Workspace, renamings: Sequence[tuple[str, Term]] = ()) -> None:
        """As in a script, edges and latents add up, and the actions and the reward replace earlier ones."""
        terms = self._renamed(self._terms(), renamings)
        positions = {terms[label].plain(): position for label, position in self.positions.items()}
        marked = {
            mark: tuple(replace(terms[label], place=place) for label, place in labels.items())
            for mark, labels in self.marks.items()
        }
        self._check_roles(terms)
        edges = [Edge.between(terms[u], arrow, terms[v], place) for u, arrow, v, place in self.edges]
        joined = {label for source, _, target, _ in self.edges for label in (source, target)}
        edges += (Edge.mention(term) for label, term in terms.items() if label not in joined)
        with workspace.transaction(edges=True):
            graph = workspace.edit_graph()
            graph.reserve(len(edges))
            graph.add(edges)
            workspace.settle()
            workspace.declare(latents=_variables((*workspace.declared.model.latents, *marked["latent"])))
            if actions := marked["action"]:
                workspace.declare(actions=_variables(actions))
            if rewards := marked["reward"]:
                workspace.declare(reward=Operation("+", rewards) if rewards[1:] else rewards[0])
            declared = workspace.declared
            states = {ADJUSTED: State(ADJUSTED, marked["adjusted"])} if marked["adjusted"] else {}
            workspace.declared = replace(
                declared, states=declared.states | states, positions=declared.positions | positions
            )

    def _terms(self) -> dict[str, Term]:
        # Our steps start at 1, so in a graph that counts from 0 the brackets are only part of the names.
        has_steps = not any(label.endswith("[0]") for label in self.vertices)
        index_of: Callable[[str], Index | None] = cache(_index)
        terms = {}
        for label, place in self.vertices.items():
            parts = _INDEXED.fullmatch(label) if has_steps else None
            index = index_of(parts[2]) if parts else None
            terms[label] = Term(parts[1] if parts and index else label, index, place, exact=True)
        return terms

    def _renamed(self, terms: dict[str, Term], renamings: Sequence[tuple[str, Term]]) -> dict[str, Term]:
        renamed: dict[str, Term] = {}
        for label, term in renamings:
            if label not in terms:
                guess = closest(label, terms)
                raise Error(f"the file has no vertex `{label}`", term.place, guess and f"did you mean `{guess}`?")
            if renamed.setdefault(label, term) != term:
                raise Error(f"`{label}` is given two names", term.place, "keep one of them")
        for label, term in renamed.items():
            if twin := next(
                (other for other, own in (terms | renamed).items() if own == term and other != label), None
            ):
                raise Error(f"`{label}` and `{twin}` would both be `{term}`", term.place, "give each its own name")
        return terms | renamed

    def _check_roles(self, terms: dict[str, Term]) -> None:
        for label, place in self.marks["latent"].items():
            if label in self.marks["action"] or label in self.marks["reward"]:
                raise Error(f"`{label}` is latent, so it cannot be an action or a reward", place, "remove one mark")
        for mark, role in (("action", "an action"), ("latent", "latent")):
            labels = self.marks[mark]  # type: ignore[index]
            examples = {terms[label].name: label for label in labels}
            for label, term in terms.items():
                if term.name in examples and label not in labels and not term.moves:
                    raise Error(
                        f"`{examples[term.name]}` is {role} and `{label}` is not, but they are steps of one variable",
                        term.place,
                        "mark both, or give them different names",
                    )


def _index(text: str) -> Index | None:
    try:
        (statement,) = parse(f"variable x[{text}]").statements
    except Error:
        return None
    assert isinstance(statement, Variables)
    return statement.terms[0].index


def _variables(terms: tuple[Term, ...]) -> tuple[Term, ...]:
    return tuple(dict.fromkeys(replace(term, index=None) for term in terms))
