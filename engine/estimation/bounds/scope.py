"""Whether bounds could answer a question whose value was refused."""

from dataclasses import replace

from ...model.model import State
from ..plan.requirements import Adjustment
from ..plan.state_search import Refusal, StateSearch
from ..plan.summary import continuous_action
from ..study import Estimand


def state_for_bounds(estimand: Estimand, refusal: Refusal) -> State | str:
    """A state that gives them, by preference the one that was given; or else a sentence that says why there is none."""
    requirements = replace(refusal.requirements, for_bounds=True)
    if continuous_action(estimand.study):
        return "Bounds under `confounding` are not computed for a continuous action"
    if estimand.options.propensity:
        return "Bounds under `confounding` are not computed with `propensity`"
    is_split = requirements.template.actions[1:] and any(policy.rules for policy in requirements.partial_policies)
    if requirements.natural_policies or is_split:
        return "Bounds under `confounding` need a policy that, in each state, sets all of a decision or none"
    if refusal.was_given and refusal.state and isinstance(requirements.adjustment(refusal.state), Adjustment):
        return refusal.state
    found = StateSearch(requirements, refusal.required).first("sharp")
    if isinstance(found, Adjustment):
        return found.state
    return "No state was found that gives bounds under `confounding` either"
