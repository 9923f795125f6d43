"""What a policy may set and read."""

from ..errors import Error
from .expressions import Expression, Time, leaves, terms_in
from .extent import Extent
from .mechanisms import Policy, shifted, state_read_by, with_params
from .model import State
from .template import Template, extent_of
from .terms import Step, Term, quoted


def state_of(template: Template, policy: Policy) -> State:
    """What a policy reads, less the actions of the same decision. It may set only actions, and read nothing hidden."""
    for rule in policy.rules:
        if template.variable(rule.target) not in template.actions:
            message = f"the policy `{quoted(policy.name)}` sets `{rule.target}`, which is not an action"
            raise Error(message, rule.target.place, f"if it is one, declare `action {quoted(rule.target.name)}`")
        for term in terms_in(with_params(rule.expression, template.model.params)):
            template.variable(term)
            template.require_observed(term, "read by a policy")
            if term.is_natural and _comes_later(term, rule.step):
                message = f"`{term}` is not yet known when the policy sets `{rule.target}`: it comes later"
                raise Error(message, term.place, "read that of the same step, or of an earlier one")
    actions = template.action_names
    return state_read_by(policy, template.model.params, actions, template.is_running)


def natural_extent(policy: Policy) -> Extent:
    """What the natural values that a policy reads add to the extent of its state."""
    terms = policy.natural_terms
    lag = max((-offset for term in terms for offset in term.offsets()), default=0)
    return Extent(lag) | extent_of(term.index for term in terms if term.index)


def _comes_later(term: Term, step: Step | None) -> bool:
    """Whether it can lie after the step of a rule, which is None for one that holds at every step."""
    if term.index is None:
        return False
    own = term.index.first
    decision = step or Step("", 1)
    if own.anchor == "t":
        return own.offset > 0
    return own > decision if own.anchor == decision.anchor else bool(own.anchor)


def allowed_at_decision(template: Template) -> Expression | None:
    """What `allow` asks, with `t` for the decision."""
    if template.model.allowed is None:
        return None
    condition = with_params(template.model.allowed, template.model.params)
    actions = [term for term in terms_in(condition) if template.variable(term) in template.actions]
    if not actions:
        place = next((term.place for term in terms_in(condition)), None)
        raise Error("`allow` reads no action", place, "say which actions are possible, as in `allow A[t] <= stock[t]`")
    return shifted(condition, -max((offset for term in actions for offset in term.offsets()), default=0))


def is_allowed_by_time(template: Template) -> bool:
    allowed = template.model.allowed
    return bool(allowed and Time() in leaves(allowed))


def allowed_state(template: Template) -> State:
    """What `allow` reads, less the actions of the decision itself."""
    condition = allowed_at_decision(template)
    members = []
    for term in dict.fromkeys(terms_in(condition)) if condition else ():
        template.require_observed(term, "read by `allow`")
        if template.variable(term) not in template.actions or (term.moves and term.offsets()[0] < 0):
            members.append(term)
    return State("S", tuple(members))
