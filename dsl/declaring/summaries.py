"""`define`, and summaries that stand in other statements. Each of those becomes a variable named by its own text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ...engine.errors import Error
from ...engine.model.expressions import Expression, Operation, substitute, terms_in
from ...engine.model.mechanisms import shifted
from ...engine.model.summaries import definition, is_recursive, own_recursion, summaries_in, with_summaries
from ...engine.model.terms import Anchor, Index, Step, Term
from ..syntax import Statement
from ..syntax.base import find
from ..syntax.mechanisms import Define
from ..text.spelling import expression_text
from ..workspace import Workspace, execute
from .mechanisms import define_mechanisms


@execute.register
def _define(statement: Define, workspace: Workspace) -> None:
    with workspace.transaction(edges=True):
        _declare(statement.target, statement.expression, workspace)


@contextmanager
def summaries_named(statement: Statement, workspace: Workspace) -> Iterator[Statement]:
    """The statement with a variable for each summary. If it fails, those variables go too."""

    def named(node: Any) -> Any:
        if isinstance(node, Define) or not _has_summary(node):
            return node
        if isinstance(node, Expression):
            return with_summaries(node, lambda summary: _variable_for(summary, workspace))
        if is_dataclass(node) and not isinstance(node, type):
            return replace(node, **{part.name: named(getattr(node, part.name)) for part in fields(node)})
        return getattr(node, "_make", tuple)(map(named, node))

    if "(" not in statement.span.text or not _has_summary(statement):
        yield statement
        return
    with workspace.transaction(edges=True):
        yield named(statement)


def _has_summary(node: object) -> bool:
    return any(map(summaries_in, find(Operation, node)))


def _declare(target: Term, written: Expression, workspace: Workspace) -> None:
    """A variable can carry one recursion. Any other needs a variable of its own, and so does a range up to `T`."""
    own = own_recursion(target, written)

    def named(summary: Operation) -> Expression:
        is_own = own is not None and summary.place == own[0].place
        needs_one = (is_recursive(summary) and not is_own) or _ends_at_the_horizon(summary)
        return _variable_for(summary, workspace) if needs_one else summary

    is_running = workspace.declared.model.start == "running"
    define_mechanisms(workspace, [definition(target, with_summaries(written, named), is_running)])


def _variable_for(summary: Operation, workspace: Workspace) -> Expression:
    """A range of numbered steps needs none, and is written out."""
    anchor: Anchor = "T" if _ends_at_the_horizon(summary) else "t"
    if anchor == "T" and any(term.moves for term in terms_in(summary)):
        raise Error("a summary cannot read both `t` and `T`", summary.place, "end its ranges at one of them")
    moving = substitute(summary, _with_t_for_the_horizon)
    if not (offsets := [offset for term in terms_in(moving) for offset in term.offsets()]):
        return definition(Term(""), summary, is_running=False).expression
    lead = max(0, *offsets)
    written = shifted(moving, -lead)
    variable = replace(Term.at(expression_text(written), "t"), place=summary.place, exact=True)
    _declare(variable, written, workspace)
    step = Step(anchor, lead)
    return replace(variable, index=Index(step, step))


def _ends_at_the_horizon(summary: Operation) -> bool:
    return any(term.index and term.index.mentions("T") for term in terms_in(summary))


def _with_t_for_the_horizon(leaf: Expression) -> Expression:
    if not (isinstance(leaf, Term) and leaf.index):
        return leaf
    return replace(leaf, index=Index(*(Step("t", end.offset) if end.anchor else end for end in leaf.index)))
