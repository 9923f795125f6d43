"""Declarations that no later statement can make right. They fail on their own line, and not at the first query."""

from ...engine.errors import Error
from ...engine.model.builder import check_use
from ...engine.model.expressions import terms_in
from ...engine.model.template import latent_in_role
from ...engine.model.terms import Index, Step, Term, quoted
from ..saving import SIGNATURE
from ..syntax import Statement, declarations
from ..workspace import Workspace


def refuse_unworkable(statement: Statement, workspace: Workspace, is_action_final: bool) -> None:
    if statement.span.source.text.startswith(SIGNATURE):
        return  # What was saved opens whole, unfinished work included.
    match statement:
        case declarations.Reward(_, expression):
            for term in terms_in(expression):
                _require_usable(term, workspace, "part of the reward")
        case declarations.DefineState(_, use):
            now = use.name.index.first if use.name.index else Step("t", 0)
            for member in use.members or ():
                _require_usable(member, workspace, "in a state")
                if is_action_final:
                    _refuse_own_action(member, now, workspace)


def _require_usable(term: Term, workspace: Workspace, role: str) -> None:
    if first_use := workspace.variables.get(term.name):  # If not, its edges may yet come.
        check_use(term, first_use, ())
    if any(latent.name == term.name for latent in workspace.declared.model.latents):
        raise latent_in_role(term, role)


def _refuse_own_action(member: Term, now: Step, workspace: Workspace) -> None:
    actions = [action.name for action in workspace.declared.model.actions]
    if member.name not in (actions or ["A"]) or member.name not in workspace.variables:
        return
    fix = "leave it out"
    if member.index:
        first, last = member.index
        if last.anchor != now.anchor or last < now:
            return
        newest = now._replace(offset=now.offset - 1)
        if newest.anchor or newest.offset > 0:
            oldest = newest if first.anchor == now.anchor and first >= now else first
            fix = f"the latest that is known is `{Term(member.name, Index(oldest, newest))}`"
    elif now != Step("", 1) and any(use.index for use in workspace.variables.values()):
        return  # A single decision is known at the steps that follow it, and `state S[1]` may yet leave it out.
    if not actions:
        fix += f"; if {quoted(member.name)} is not the decision, declare the `action` first"
    why = "it comes later" if member.index and member.index.first > now else "it is the decision"
    raise Error(f"`{member}` is not yet known before decision {now}: {why}", member.place, fix)
