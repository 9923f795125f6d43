"""`group`. A statement has its groups replaced by their members before it runs."""

from dataclasses import fields, is_dataclass, replace
from typing import Any, TypeVar

from ...engine.errors import Error
from ...engine.model.expressions import Category, Expression, terms_in
from ...engine.model.groups import members_of, with_short_lists
from ...engine.model.terms import Term, quoted
from ..results import Result
from ..syntax import Statement, help
from ..syntax.discovery import Group
from ..workspace import Workspace, execute

Kind = TypeVar("Kind", bound=Statement)


@execute.register
def _group(statement: Group, workspace: Workspace) -> None:
    name, groups = statement.name, workspace.declared.model.groups
    if name.name in workspace.variables:
        raise Error(f"`{quoted(name.name)}` is a variable", name.place, "give the group another name")
    members: list[Term | Category] = []
    for member in statement.members:
        if isinstance(member, Term) and member.name == name.name and name.name not in groups:
            raise Error("a group cannot hold itself", member.place, "name its variables")
        members += groups.get(member.name, [replace(member, index=None)]) if isinstance(member, Term) else [member]
    workspace.declare(groups={**groups, name.name: tuple(members)})


def with_members(statement: Kind, workspace: Workspace) -> Kind:
    groups, variables = workspace.declared.model.groups, workspace.variables
    if not groups or isinstance(statement, Group | help.Help):
        return statement

    def members(term: Term) -> list[Term]:
        """A member that has no steps takes no index."""
        if term.name in variables:
            raise Error(f"`{quoted(term.name)}` is both a group and a variable", term.place, "rename the group")
        if not (found := members_of(groups[term.name], variables)):
            fix = "a pattern matches only the variables that exist, so `load ... all` comes first"
            raise Error(f"no variable matches the group `{quoted(term.name)}`", term.place, fix)
        timeless = {name for name, use in variables.items() if not use.index}
        return [
            replace(term, name=each.name, exact=each.exact, index=None if each.name in timeless else term.index)
            for each in found
        ]

    def expanded(node: Any) -> Any:
        if isinstance(node, Expression):
            for term in (term for term in terms_in(node) if term.name in groups):
                message = f"`{quoted(term.name)}` is a group, which can stand only in a list"
                raise Error(message, term.place, "name one of its members")
        elif type(node) is tuple:
            parts = (members(n) if isinstance(n, Term) and n.name in groups else [expanded(n)] for n in node)
            return tuple(each for part in parts for each in part)
        elif is_dataclass(node) and not isinstance(node, type):
            return replace(node, **{part.name: expanded(getattr(node, part.name)) for part in fields(node)})
        return node

    result: Kind = expanded(statement)
    return result


def with_groups(result: Result, workspace: Workspace) -> Result:
    return replace(result, groups=groups) if (groups := _resolved(workspace)) else result


def shorten(error: Error, workspace: Workspace) -> None:
    groups = _resolved(workspace)
    error.message = with_short_lists(error.message, groups)
    error.help = error.help and with_short_lists(error.help, groups)


def _resolved(workspace: Workspace) -> dict[str, tuple[str, ...]]:
    groups = workspace.declared.model.groups.items()
    return {name: tuple(term.name for term in members_of(members, workspace.variables)) for name, members in groups}
