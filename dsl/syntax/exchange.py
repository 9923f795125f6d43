"""`import`, `export`, `draw` and `label`."""

from dataclasses import field, replace

from lark import Token

from ...engine.errors import Error
from ...engine.model.labels import Notation
from ...engine.model.terms import Index, Step, Term
from .base import Statement, here, rule, span_of
from .declarations import StateUse
from .graphs import first_decision
from .mechanisms import bare
from .search import FindThreats, Words, find_threats
from .terms import Signed, name_of, single, unquoted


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


class Label(Statement):
    r"""label Dhat '\hat{D}'

    Says how a variable or a param is typeset in pictures and in LaTeX. The label is plain text, or TeX with Greek
    letters, accents, `\mathrm`, `\text`, and a closing `^` and `_`.

    Example:
        Dhat[t] -> A1[t]
        label Dhat '\hat{D}'; label A1 'A^1'
    """

    name: Term
    tex: str


@rule
def label(name: Term, text: Token) -> Label:
    tex = unquoted(text)
    try:
        Notation.parse(tex)
    except Error as error:
        error.place = span_of(text)
        raise
    return Label(here(), bare(name, "a labelled variable"), tex)


class Draw(Statement):
    """draw "out.svg", draw "out.pdf" state S horizon 4, draw "out.tex" swig S from 2, draw "out.png" projection

    Draws the graph, a d-SWIG or the latent projection, as .svg, .png, .pdf, .dot, .tex or .tikz.
    If the last check failed, its witness stands out. `draw "out.svg" threats S` adds the edges that would break S.
    In place of `horizon`, `steps t-1..t+1` shows the steps around any decision t.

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
    steps: Index | None = field(default=None, kw_only=True)
    is_projection: bool = False
    threats: FindThreats | None = None


@rule
def window(word: Token, first: Step, last: Step) -> Index:
    if not (first.anchor == last.anchor == "t" and first.offset <= 0 <= last.offset):
        raise Error("these steps must lie around `t`", span_of(word), "write, say, `steps t-1..t+1`")
    return Index(first, last)


@rule
def draw_graph(path: Token, state: StateUse | None, extent: int | Index | None) -> Draw:
    return replace(_drawing(path, extent), state=state)


@rule
def draw_swig(path: Token, state: StateUse, start: Signed | None, extent: int | Index | None) -> Draw:
    if start and start.value != 1 and isinstance(extent, Index):
        raise Error("steps around `t` have no number to start from", start.span, "leave out `from`")
    return replace(_drawing(path, extent), state=state, start=first_decision(start))


@rule
def draw_projection(path: Token, extent: int | Index | None) -> Draw:
    return replace(_drawing(path, extent), is_projection=True)


@rule
def draw_threats(path: Token, state: StateUse, words: Words, horizon: int | None) -> Draw:
    return Draw(here(), unquoted(path), horizon, threats=find_threats(state, words))


def _drawing(path: Token, extent: int | Index | None) -> Draw:
    if isinstance(extent, Index):
        return Draw(here(), unquoted(path), None, steps=extent)
    return Draw(here(), unquoted(path), extent)
