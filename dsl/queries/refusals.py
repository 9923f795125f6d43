"""Why `estimate` and `learn` refuse a state."""

from ...engine.errors import Error
from ...engine.identification.policies import is_identified
from ...engine.learning.admission import Refused
from ...engine.learning.validity import Flaw, Grounds, Informative, Invalid, Uncovered
from ...engine.model.terms import quoted
from .common import outcome, state_statement


def refusal(refused: Refused, grounds: Grounds, was_given: bool) -> Error:
    state, flaw, better = refused.state, refused.flaw, refused.better
    if isinstance(flaw, Uncovered):
        return _left_alone(grounds)
    if not (state and flaw):
        return Error("no valid state was found, so the value is not shown to be identified", help="see `find state`")
    if was_given:
        fix = f"`{state_statement(better)}` works" if better else "no state that works was found"
        return Error(
            f"the state `{quoted(state.name)}` {_fault(flaw)}", help=f"{fix}; or add `anyway` to study the bias"
        )
    message = f"no state was found that identifies the value: `{state_statement(state)}` {_fault(flaw)}"
    return Error(message, help="log the variables on that path; or name a state and add `anyway` to study the bias")


def _fault(flaw: Flaw) -> str:
    if isinstance(flaw, Informative):
        return f"leaves `censored` linked to what it hides (open path: {' '.join(flaw.path)})"
    assert isinstance(flaw, Invalid)
    verdict = outcome(flaw.finding, flaw.template)
    path = f" (open path: {' '.join(verdict['witness'])})" if verdict["witness"] else ""
    among = " among the episodes that `terminal` has not yet ended" * flaw.among_survivors
    return f"fails `check sharp`{among}: {verdict['reason']}{path}"


def _left_alone(grounds: Grounds) -> Error:
    assert grounds.policy
    name = quoted(grounds.policy.name)
    verdict = "the logs do not identify its value"
    if is_identified(grounds.template, grounds.policy):
        verdict = "although its value is identified, no state was found that gives it by the g-formula"
    return Error(
        f"the policy `{name}` leaves some decisions to `null`, and {verdict}",
        help=f"set every decision; `identify {name}` says more",
    )
