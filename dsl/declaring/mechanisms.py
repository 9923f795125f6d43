"""Statements that say how variables are drawn. Mechanisms and edges describe one graph."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from ...engine.errors import Error, closest
from ...engine.model.expressions import terms_in
from ...engine.model.mechanisms import NULL, Policy, implied_edges
from ...engine.model.model import Mechanism, State
from ...engine.model.summaries import Definition, definition
from ...engine.model.terms import Term, quoted
from ..syntax import mechanisms as syntax
from ..syntax.declarations import StateUse
from ..workspace import Workspace, execute


@execute.register
def _param(statement: syntax.Param, workspace: Workspace) -> None:
    name, model = statement.name.name, workspace.declared.model
    with workspace.transaction(edges=True):
        workspace.declare(params={**model.params, name: statement.value})
        # Until now, a mechanism that mentions this name took it for a variable.
        readers = [rule for rule in model.mechanisms if Term(name) in terms_in(rule.expression)]
        _redraw(workspace, dict.fromkeys(rule.target.name for rule in readers), readers)
        if workspace.edit_graph().has_variable(name):
            raise Error(
                f"`{statement.name}` is already a variable", statement.name.place, "give the param another name"
            )


@execute.register
def _mechanism(statement: syntax.DefineMechanism, workspace: Workspace) -> None:
    define_mechanisms(workspace, [statement.mechanism])


def define_mechanisms(workspace: Workspace, rules: Iterable[Mechanism]) -> None:
    new = {rule.target: rule for rule in rules}
    with workspace.transaction(edges=True):
        names = dict.fromkeys(target.name for target in new)
        old = workspace.declared.model.mechanisms
        kept = [rule for rule in old if rule.target.name not in names or rule.target not in new]
        workspace.declare(mechanisms=(*kept, *new.values()))
        _redraw(workspace, names, old)


@execute.register
def _policy(statement: syntax.DefinePolicy, workspace: Workspace) -> None:
    define_policy(workspace, Policy(statement.name.name, statement.rules))


def define_policy(workspace: Workspace, policy: Policy) -> None:
    workspace.declared = replace(workspace.declared, policies={**workspace.declared.policies, policy.name: policy})


def named_policy(workspace: Workspace, name: Term) -> Policy:
    policies = {NULL.name: NULL, **workspace.declared.policies}
    if name.name not in policies:
        guess = closest(name.name, policies)
        fix = f"did you mean `{quoted(guess)}`?" if guess else f"define it: `policy {name}: A[t] ~ ...`"
        raise Error(f"there is no policy `{name}`", name.place, fix)
    return policies[name.name]


def state_or_policy(workspace: Workspace, use: StateUse) -> State | Policy:
    """Where both have the name, the state."""
    name, declared = use.name.name, workspace.declared
    if use.members is not None or name in declared.states or use.name.index:
        return workspace.state(use)
    if name in declared.policies or name == NULL.name:
        return named_policy(workspace, use.name)
    guess = closest(name, [*declared.states, *declared.policies])
    fix = f"did you mean `{quoted(guess)}`?" if guess else f"define it: `state {quoted(name)}[t] = <...>`"
    raise Error(f"there is no state or policy `{quoted(name)}`", use.name.place, fix)


@execute.register
def _stationary(_: syntax.Stationary, workspace: Workspace) -> None:
    workspace.declare(stationary=True)


@execute.register
def _start(statement: syntax.DeclareStart, workspace: Workspace) -> None:
    workspace.declare(start=statement.start)
    # Only a fresh start has steps for a summary to leave out.
    rules = (rule for rule in workspace.declared.model.mechanisms if isinstance(rule, Definition))
    if anew := [definition(rule.target, rule.written, statement.start == "running") for rule in rules]:
        define_mechanisms(workspace, anew)


def _redraw(workspace: Workspace, names: Collection[str], old: Iterable[Mechanism]) -> None:
    """Make the implied edges into these variables those of their present mechanisms, and not of the `old` ones."""
    model = workspace.declared.model
    graph = workspace.edit_graph()
    graph.forget_implied({rule.target.name for rule in old if rule.target.name in names})
    rules: dict[str, list[Mechanism]] = {name: [] for name in names}
    for rule in model.mechanisms:
        if rule.target.name in rules:
            rules[rule.target.name].append(rule)
    for own in rules.values():
        graph.add(list(implied_edges(own, model.params)))
    graph.settle()
