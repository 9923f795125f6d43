"""`import`, `export` and `draw`."""

from dataclasses import dataclass

from lark import Token

from ...engine.model.terms import Term
from .base import Statement, here, rule
from .declarations import StateUse
from .graphs import first_decision
from .search import FindThreats, Words, find_threats
from .terms import Signed, name_of, single, unquoted


@dataclass(frozen=True, slots=True)
class Import(Statement):
    """import "graph.dagitty", import "graph.dagitty" A[1] = A1, A[2] = A2

    Adds another tool's model: a dagitty graph, an edge list (.csv, .tsv) or a graph-simulator model (.yaml).
    The path is relative to this script. Several exposures are one joint decision, unless they are renamed to steps
    of one action.

    Example:
        Z -> X, Y; X -> Y
        export "graph.dagitty"
        reset
        import "graph.dagitty"
        show graph
    """

    path: str
    renamings: tuple[tuple[str, Term], ...] = ()
    """A vertex as the file names it, and what it is in the model."""


@rule
def import_file(path: Token, *renamings: tuple[str, Term]) -> Import:
    return Import(here(), unquoted(path), renamings)


@rule
def renaming(term: Term, label: Token) -> tuple[str, Term]:
    return name_of(label), single(term, "a vertex has one step")


@dataclass(frozen=True, slots=True)
class Export(Statement):
    """export "graph.dagitty", export "graph.dagitty" horizon 3

    Writes the unrolled graph for dagitty, with its roles and positions.

    Example:
        L[t] -> A[t] -> L[t+1]
        export "graph.dagitty" horizon 2
    """

    path: str
    horizon: int | None


@rule
def export_file(path: Token, horizon: int | None) -> Export:
    return Export(here(), unquoted(path), horizon)


@dataclass(frozen=True, slots=True)
class Draw(Statement):
    """draw "out.svg", draw "out.pdf" state S horizon 4, draw "out.tex" swig S from 2, draw "out.png" projection

    Draws the graph, a d-SWIG or the latent projection, as .svg, .png, .pdf, .dot, .tex or .tikz.
    If the last check failed, its witness stands out. `draw "out.svg" threats S` adds the edges that would break S.

    Example:
        L[t] -> A[t] -> L[t+1]
        A[t] <-> L[t+1]
        check S[t] = <L[t]>
        draw "witness.svg"
    """

    path: str
    horizon: int | None
    state: StateUse | None = None
    start: int | None = None
    """For a d-SWIG, the first decision that the policy takes."""
    is_projection: bool = False
    threats: FindThreats | None = None


@rule
def draw_graph(path: Token, state: StateUse | None, horizon: int | None) -> Draw:
    return Draw(here(), unquoted(path), horizon, state)


@rule
def draw_swig(path: Token, state: StateUse, start: Signed | None, horizon: int | None) -> Draw:
    return Draw(here(), unquoted(path), horizon, state, first_decision(start))


@rule
def draw_projection(path: Token, horizon: int | None) -> Draw:
    return Draw(here(), unquoted(path), horizon, is_projection=True)


@rule
def draw_threats(path: Token, state: StateUse, words: Words, horizon: int | None) -> Draw:
    return Draw(here(), unquoted(path), horizon, threats=find_threats(state, words))
