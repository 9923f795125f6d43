"""What the state must hold, and what the logs must show, for the policies to be followed in them."""

from ...criteria.process import Problem
from ...errors import Error
from ...logs.stages import Stages
from ...model.mechanisms import NULL, Policy
from ...model.model import State
from ...model.readers import allowed_state, state_of
from ...model.terms import quoted
from ...model.unrolling import unroll
from ...policies.rules import Rules
from ...simulation.logs import SimulatedLogs
from ..study import Estimand, Study


def required_state(estimand: Estimand) -> State:
    required = State("S")
    for _, state in _readers(estimand):
        required = required.joined(state)
    return required


def require_held(estimand: Estimand, stages: Stages) -> None:
    held = stages.process
    name = quoted(held.problem.state.name)
    for reader, read in _readers(estimand):
        problem = Problem(held.problem.template, read)
        process = problem.at(held.horizon)
        for k in sorted((problem.extent | held.problem.extent).special_steps(held.horizon)):
            for term in process.members(k) if process.actions(k) else ():
                if not held.state(k).issuperset(process.timeline.select(term, k)):
                    message = f"{reader} reads `{term}`, which the state `{name}` does not hold"
                    raise Error(message, help=f"add it to `{name}`, or leave out `using {name}`")


def _readers(estimand: Estimand) -> list[tuple[str, State]]:
    template, policies = estimand.study.template, estimand.policies or ()
    readers = [(f"the policy `{quoted(policy.name)}`", state_of(template, policy)) for policy in policies]
    if estimand.policies != (NULL,):
        readers.append(("`allow`", allowed_state(template)))
    return [*readers, ("the rule", estimand.reads)]


def logs_follow_null(study: Study) -> bool:
    """At every decision."""
    return not (isinstance(study.logs, SimulatedLogs) and study.logs.schedule.policy.rules)


def require_logged_null(study: Study, policy: Policy) -> None:
    """Logs that were simulated under a policy do not show what `null` does at the decisions that it set."""
    logs, template = study.logs, study.template
    if not (isinstance(logs, SimulatedLogs) and (origin := logs.schedule.policy).rules):
        return
    assert template.horizon
    own = Rules(policy, template, template.horizon)
    theirs = Rules(origin, template, logs.schedule.horizon)
    timeline = unroll(template, template.horizon)
    read = {term.name for term in policy.natural_terms}
    named = own.numbered_steps | theirs.numbered_steps
    for k in sorted(template.extent.special_steps(template.horizon) | named | {step + 1 for step in named}):
        for name in (template.vertex(action).name for action in timeline.actions(k)):
            if k <= template.horizon and theirs.at(name, k) is not None and (own.at(name, k) is None or name in read):
                raise Error(
                    f"these logs were simulated under `{quoted(origin.name)}`, "
                    f"so they do not show what `null` does with `{quoted(name)}` at decision {k}",
                    help="simulate without `under`, or estimate a policy that neither reads nor keeps to `null`",
                )
