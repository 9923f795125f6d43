"""Saved files whose values depend on the release that wrote them.

Release 0.3.0 changed the true values of four kinds of model, and went on writing format 1. So such a file opens
whole, and a statement that needs those values asks which were meant.
"""

import re
from collections.abc import Iterator
from itertools import count
from typing import Final, NamedTuple

from ..engine.errors import Error
from ..engine.model.endings import Ending, EndingCondition, Kind
from ..engine.model.expressions import Expression, Number, Operation, substitute, summands, terms_in, total
from ..engine.model.marks import marks
from ..engine.model.mechanisms import with_params
from ..engine.model.reward import Reward
from ..engine.model.template import Template
from ..engine.model.terms import Term, quoted
from ..engine.model.timeline import Timeline
from ..engine.model.unrolling import unroll
from .saving import FORMAT, header
from .syntax import Statement, formulas, learning, simulation, sweeps
from .text.source import Span
from .text.spelling import expression_text
from .workspace import Workspace

_NEW_IN_0_3: Final = re.compile(r"^(define|group|categorical|numeric|missing|discovered)( [^-<~]|$)", re.MULTILINE)
_SOME_HORIZON: Final = 100
"""For a model that declares none."""


class _Doubt(NamedTuple):
    term: Term
    change: str
    """What release 0.3.0 does, and earlier ones did not."""
    undoing: str


def refuse_ambiguous(statement: Statement, workspace: Workspace) -> None:
    if not _needs_true_values(statement):
        return
    kinds = (_without_action, _numbered_endings, _final_outcomes, _marks)
    for term, change, undoing in (doubt for kind in kinds for doubt in kind(workspace)):
        raise Error(
            f"this file does not say which release saved it, and its values depend on that: since 0.3.0, {change}",
            term.place,
            f"for the values of 0.2.0 and earlier, write {undoing} after opening it; "
            f"for those of 0.3.0, change its first line to `{header(FORMAT)}`",
        )


def _needs_true_values(statement: Statement) -> bool:
    """`save` does, since it would write that the present meanings hold."""
    if isinstance(statement, learning.Estimate | learning.EstimateEffect | learning.Sensitivity | learning.Learn):
        return statement.options.exactly
    return isinstance(
        statement,
        simulation.Value
        | simulation.Compare
        | simulation.Simulate
        | simulation.Save
        | sweeps.Sweep
        | formulas.Identify,
    )


def _undated_terms(expression: Expression | None, workspace: Workspace) -> list[Term]:
    """Its terms, if a file of format 1 declared it, and nothing in the file shows the release."""
    terms = list(terms_in(expression)) if expression and workspace.declared.model.mechanisms else []
    text = terms[0].place.source.text if terms and isinstance(terms[0].place, Span) else ""
    return terms if text.startswith(f"{header(1)}\n") and not _NEW_IN_0_3.search(text) else []


def _without_action(workspace: Workspace) -> Iterator[_Doubt]:
    moving = [term for term in _undated_terms(workspace.declared.model.reward, workspace) if term.moves]
    if moving and not workspace.template.actions:
        taken = {name.casefold() for name in (*workspace.variables, *workspace.declared.model.params)}
        idle = next(name for n in count() if (name := f"idle{n or ''}") not in taken)
        change = "a model with no action pays rows 1 to T, and no longer 2 to T + 1"
        yield _Doubt(moving[0], change, f"`{idle}[t] ~ 0; action {idle}`")


def _numbered_endings(workspace: Workspace) -> Iterator[_Doubt]:
    ending = _ending("terminal", workspace)
    if not (ending and not ending.parts and (terms := _undated_terms(ending.condition, workspace))):
        return
    condition = EndingCondition(ending, _timeline(workspace.template))
    if ending.condition and len(set(map(condition.earliest, condition.options))) > 1:
        change = "each side of an `or` ends an episode as soon as it is known"
        yield _Doubt(terms[0], change, f"`terminal none; terminal ({expression_text(ending.condition)}) != 0`")


def _final_outcomes(workspace: Workspace) -> Iterator[_Doubt]:
    model, ending = workspace.declared.model, _ending("terminal", workspace)
    if not (model.reward and ending and any(map(_is_final, _undated_terms(model.reward, workspace)))):
        return
    timeline = _timeline(workspace.template)
    ends_at_any_step = any(term.moves for term in terms_in(EndingCondition(ending, timeline).condition))

    def waited_for_the_horizon(part: Expression) -> bool:
        terms = terms_in(with_params(part, model.params))
        if not any(map(_is_final, terms)) or any(term.moves for term in terms):
            return False
        others = (vertex for term in terms if not _is_final(term) for vertex in timeline.select(term))
        return not ends_at_any_step or any(timeline.known(vertex) > 1 for vertex in others)

    def numbered(leaf: Expression) -> Expression:
        if isinstance(leaf, Term) and leaf.index and _is_final(leaf):
            return Term.at(leaf.name, "", leaf.index.first.at(0, timeline.horizon))
        return leaf

    if not (changed := list(filter(waited_for_the_horizon, summands(model.reward)))):
        return
    final = next(filter(_is_final, terms_in(changed[0])))
    parts = [substitute(part, numbered) if part in changed else part for part in summands(model.reward)]
    reward = Reward(workspace.template, model.reward)
    if ends_at_any_step and reward.rest and not reward.recurs:
        parts.append(Operation("*", (Number(0), final)))  # What is known from the start is paid with a final outcome.
    change = f"`{expression_text(changed[0])}` is paid to an episode that ends early"
    horizon = "" if model.horizon else f"horizon {timeline.horizon}; "
    yield _Doubt(final, change, f"`{horizon}reward {expression_text(total(parts))}`")


def _ending(kind: Kind, workspace: Workspace) -> Ending | None:
    return next((each for each in workspace.declared.endings if each.kind == kind and each.condition), None)


def _timeline(template: Template) -> Timeline:
    return unroll(template, template.horizon or _SOME_HORIZON)


def _is_final(term: Term) -> bool:
    return bool(term.index and term.index.mentions("T"))


def _marks(workspace: Workspace) -> Iterator[_Doubt]:
    declared = workspace.declared
    censored, terminal = _ending("censored", workspace), _ending("terminal", workspace)
    if not (terms := _undated_terms(censored.condition if censored else None, workspace)):
        return
    names = marks(workspace.template, declared.endings)
    rules = (*declared.model.mechanisms, *(rule for policy in declared.policies.values() for rule in policy.rules))
    readers = [rule.expression for rule in rules if rule.target.name not in names]
    readers += filter(None, (declared.model.reward, terminal.condition if terminal else None))
    read = {term.name for expression in readers for term in terms_in(expression)}
    for term in terms:
        if term.name in names and term.name in read:
            yield _Doubt(term, f"the mark of loss `{quoted(term.name)}` has no effects", "`censored none`")
