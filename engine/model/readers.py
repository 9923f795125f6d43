"""What a policy may set and read."""

from ..errors import Error
from .expressions import terms_in
from .mechanisms import Policy, state_read_by, with_params
from .model import State
from .template import Template
from .terms import quoted


def state_of(template: Template, policy: Policy) -> State:
    """What a policy reads, less the actions of the same decision. It may set only actions, and read nothing hidden."""
    for rule in policy.rules:
        if template.variable(rule.target) not in template.actions:
            message = f"the policy `{quoted(policy.name)}` sets `{rule.target}`, which is not an action"
            raise Error(message, rule.target.place, f"if it is one, declare `action {quoted(rule.target.name)}`")
        for term in terms_in(with_params(rule.expression, template.model.params)):
            template.variable(term)
            template.require_observed(term, "read by a policy")
    actions = [template.names[action] for action in template.actions]
    return state_read_by(policy, template.model.params, actions, template.is_running)
