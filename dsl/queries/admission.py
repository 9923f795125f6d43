"""Which state `estimate` and `learn` use, or why they refuse."""

from dataclasses import replace

from ...engine.errors import Error
from ...engine.identification.policies import is_identified
from ...engine.learning.validity import Flaw, Grounds, Informative, Invalid, Uncovered, joined
from ...engine.model.model import State
from ...engine.model.terms import quoted
from .common import outcome, state_statement


def admitted(
    grounds: Grounds, given: State | None, required: State, anyway: bool
) -> tuple[State, bool, tuple[str, ...]]:
    """The state to use, whether the answer will be biased, and notes."""
    flaw = grounds.flaw(given) if given else None
    if given and not flaw:
        return given, False, ()
    if given and anyway and (not isinstance(flaw, Uncovered) and grounds.is_identified_if_partial()):
        return given, True, ()
    is_too_small = bool(given and isinstance(flaw, Uncovered))
    better = grounds.find(joined(given, required) if given and is_too_small else required)
    better = better and replace(better, name=(given or required).name)
    if better and (not given or is_too_small):
        return better, False, ("the state was enlarged, to show what `null` would do",) * is_too_small
    if not grounds.is_identified_if_partial() or is_too_small:
        raise _left_alone(grounds)
    fix = f"`{state_statement(better)}` works" if better else "no state that works was found"
    if given and flaw:
        raise Error(
            f"the state `{quoted(given.name)}` {_fault(flaw)}", help=f"{fix}; or add `anyway` to study the bias"
        )
    if nearest := grounds.nearest_miss:
        if isinstance(nearest[1], Uncovered):
            raise _left_alone(grounds)
        message = f"no state was found that identifies the value: `{state_statement(nearest[0])}` {_fault(nearest[1])}"
        raise Error(message, help="log the variables on that path; or name a state and add `anyway` to study the bias")
    raise Error("no valid state was found, so the value is not shown to be identified", help="see `find state`")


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
