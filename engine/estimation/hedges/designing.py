"""Which way past a hedge a question takes, and through which state."""

from dataclasses import fields, replace
from typing import Any

from ...errors import Error
from ...model.expressions import Number, terms_in
from ...model.model import State
from ...model.terms import quoted
from ..plan.readers import required_state
from ..plan.requirements import Adjustment, Flaw, Informative, Requirements, Unfit
from ..plan.state_search import Refusal
from ..plan.summary import continuous_among
from ..study import Estimand
from .requirements import BehindFrontDoor, PastHedge, WithInstrument

Way = tuple[PastHedge, Adjustment]


def behind_front_door(estimand: Estimand, refusal: Refusal) -> Way | Refusal:
    """Where no state is valid. The refusal stands, unless it is only a loan that fails here."""
    requirements, options = refusal.requirements, estimand.options
    if options.confounding or options.propensity or _leaves_something(requirements):
        return refusal
    found = _first(estimand, BehindFrontDoor(**_fields(requirements)))
    if not isinstance(found, Refusal):
        return found
    is_loan = isinstance(found.flaw, Informative) or (isinstance(found.flaw, Unfit) and found.flaw.is_loan)
    return found if is_loan and not isinstance(refusal.flaw, Informative) else refusal


def with_instrument(estimand: Estimand, requirements: Requirements) -> Way | Refusal:
    instrument, logs, template = estimand.options.instrument, estimand.study.logs, requirements.template
    assert instrument
    if _leaves_something(requirements):
        message = "an instrument gives the value of a policy that sets every decision and reads no natural action"
        raise Error(message, help="set every action; or bound this policy with `confounding`")
    if any(term.name == instrument.name for term in required_state(estimand).terms):
        message = f"the policy, its rule or `allow` reads `{quoted(instrument.name)}`, so that is no instrument"
        raise Error(message, instrument.place, "name another, or read something else")
    paid = {term.name for term in terms_in(template.model.reward or Number(0))}
    is_discrete = not (logs and _continuous(estimand, paid))
    for_bounds = not estimand.options.additive
    own = WithInstrument(
        **_fields(replace(requirements, for_bounds=for_bounds)), instrument=instrument, is_discrete=is_discrete
    )
    found = _first(estimand, own)
    if for_bounds and not isinstance(found, Refusal):
        names = {*paid, *template.action_names, *(term.name for term in found[1].state.terms)}
        if name := _continuous(estimand, names):
            message = f"the bounds from an instrument are for discrete logs, and `{quoted(name)}` is continuous"
            raise Error(message, help="group it into levels in the logs, or add `additive` if that holds")
    return found


def _first(estimand: Estimand, requirements: PastHedge) -> Way | Refusal:
    """By preference a state that makes the steps alike. A refusal tells of the state that came nearest to serving."""
    required, given = required_state(estimand), estimand.options.state
    misses: list[tuple[State | None, Flaw | None]] = []
    unpooled: list[Adjustment] = []
    for state in [given] if given else requirements.candidates(required):
        if not isinstance(found := requirements.adjustment(state), Adjustment):
            misses.append((state, found))
        elif found.pooled or not requirements.may_pool:
            return requirements, found
        else:
            unpooled.append(found)
    if unpooled:
        return requirements, unpooled[0]
    loans = (miss for miss in misses if isinstance(miss[1], Informative) or getattr(miss[1], "is_loan", False))
    return Refusal(requirements, required, *next(loans, misses[0] if misses else (None, None)), was_given=bool(given))


def _leaves_something(requirements: Requirements) -> bool:
    return bool(requirements.natural_policies) or any(policy.rules for policy in requirements.partial_policies)


def _continuous(estimand: Estimand, names: set[str]) -> str | None:
    logs = estimand.study.logs
    return continuous_among(logs, logged) if logs and (logged := names.intersection(logs.names)) else None


def _fields(requirements: Requirements) -> dict[str, Any]:
    return {each.name: getattr(requirements, each.name) for each in fields(Requirements)}
