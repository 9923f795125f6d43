"""Policies on their way into Python, and out of it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...engine.errors import Error
from ...engine.model.expressions import Function, Time
from ...engine.model.mechanisms import Policy
from ...engine.model.model import Mechanism
from ...engine.model.readers import state_of
from ...engine.model.terms import Term, quoted
from ..declaring.mechanisms import define_policy
from ..syntax.mechanisms import policy_name
from ..text.parser import parse_term
from ..workspace import Workspace

if TYPE_CHECKING:
    from ...engine.policies.scoring import Scorer


def scorer(workspace: Workspace, policy: Policy) -> "Scorer":
    from ...engine.estimation.holdout.split import Provenance
    from ...engine.expressions.vocabulary import Vocabulary
    from ...engine.policies.scoring import Scorer

    template, logs = workspace.template, workspace.declared.logs
    provenance = Provenance.parse(policy.provenance or "")
    horizon = template.model.horizon or (provenance.horizon if provenance else template.horizon)
    categories = logs.categories if logs else Vocabulary.inferred(template.model.mechanisms).categories
    return Scorer(policy, template, horizon, categories)


def define_function(
    workspace: Workspace, name: str, call: Callable[[Any, int], Any], reads: Sequence[str], action: str | None
) -> None:
    template = workspace.template
    actions = template.action_names
    if not callable(call):
        raise Error(
            f"a policy needs a function, and this is a {type(call).__name__}", help="pass `lambda frame, t: ...`"
        )
    if not actions:
        raise Error("the model has no action", help="write the graph, and `action A`, before defining a policy")
    if (action := action or (None if actions[1:] else actions[0])) not in actions:
        raise Error(f"say which action the function sets: {' or '.join(map(quoted, actions))}", help="pass `action=`")
    assert action
    titles = tuple(dict.fromkeys(reads))
    terms = tuple(template.at_this_step(_read(title, template.names)) for title in titles)
    function = Function("function", (*terms, Time()), call=call, titles=titles, action=action)
    earlier = workspace.declared.policies.get(policy_name(Term(name)).name)
    others = [rule for rule in earlier.rules if rule.target.name != action] if earlier and earlier.has_functions else []
    policy = Policy(name, (*others, Mechanism(template.at_this_step(Term(action)), function)))
    state_of(template, policy)
    define_policy(workspace, policy)


def _read(title: str, names: Sequence[str]) -> Term:
    if title not in names and title.startswith("natural(") and title.endswith(")"):
        return replace(parse_term(title.removeprefix("natural(").removesuffix(")"), names), is_natural=True)
    return parse_term(title, names)
