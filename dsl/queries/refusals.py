"""Why `estimate` and `learn` refuse a state."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ...engine.criteria.checks import Finding
from ...engine.errors import Error
from ...engine.estimation.bounds.scope import state_for_bounds
from ...engine.estimation.plan.designing import Refused
from ...engine.estimation.plan.requirements import Informative, Invalid, Uncovered, Unfit
from ...engine.estimation.plan.state_search import Refusal
from ...engine.estimation.study import Estimand
from ...engine.identification.deciding.policies import is_identified
from ...engine.model.template import Template
from ...engine.model.terms import quoted
from ..syntax import Statement
from .bounds import instrument_offers
from .common import outcome, state_statement


@contextmanager
def explaining_refusals(statement: Statement, estimand: Estimand) -> Iterator[None]:
    try:
        yield
    except Refused as refused:
        refusal = refused.refusal
        error = _explained(refusal)
        if isinstance(refusal.flaw, Invalid) and (blank := refusal.requirements.unlogged_steps):
            error.help = (
                f"the propensity is blank on some rows of decision {min(blank)}, and cannot be fitted where the "
                f"logger read more than the state: fill it in, on lost rows too; or {error.help}"
            )
        may_bound = not (
            refusal.requirements.allows_confounding or refusal.requirements.within_support or estimand.among
        )
        if may_bound and not (refusal.better or isinstance(refusal.flaw, Informative)):
            error.help = f"{error.help}. {_bounds_instead(refusal, statement, estimand)}"
            if isinstance(refusal.flaw, Invalid) and not (estimand.options.propensity or estimand.options.anyway):
                error.help += "".join(f". {offer}" for offer in _instruments(refusal, statement))
        raise error from None


def _bounds_instead(refusal: Refusal, statement: Statement, estimand: Estimand) -> str:
    if isinstance(found := state_for_bounds(estimand, refusal), str):
        return found
    pasted = f"{statement.span.text} confounding 2"
    if refusal.was_given and refusal.state and found != refusal.state:
        pasted = f"{state_statement(replace(found, name=refusal.state.name))}; {pasted}"
    return f"Bounds are available: `{pasted}`"


def _instruments(refusal: Refusal, statement: Statement) -> tuple[str, ...]:
    needs, given = refusal.requirements, refusal.state if refusal.was_given else None
    if needs.natural_policies or any(policy.rules for policy in needs.partial_policies):
        return ()
    required = given or refusal.required
    logged = needs.template.hiding(needs.hidden - {term.name for term in required.terms})
    return instrument_offers(needs.selection.on(logged), required, statement.span.text)


def _explained(refusal: Refusal) -> Error:
    state = refusal.state
    flaw = refusal.flaw
    template = refusal.requirements.template
    check = "transient" if refusal.requirements.allows_confounding else "sharp"
    if isinstance(flaw, Unfit):
        if flaw.is_loan:
            return Error(flaw.reason, help="draw an edge from what is logged before the loss to the mark of loss")
        given = f", given `{state_statement(state)}`" if state and state.terms else ""
        return Error(f"{flaw.reason}{given}", help="`find instrument` lists those that the graph allows")
    if isinstance(flaw, Uncovered) and refusal.requirements.for_bounds:
        return _behaviour_unknown(template, flaw)
    if isinstance(flaw, Uncovered) and flaw.finding and refusal.requirements.among and not flaw.policy.natural_terms:
        return Error(
            f"`among` needs a state that shows what `null` does, for the value of `{quoted(flaw.policy.name)}`, "
            f"and none was found that passes `check natural`: {_reason(flaw.finding, template)}",
            help="log what the actions depend on; or estimate only policies that set every decision",
        )
    if isinstance(flaw, Uncovered):
        return _left_alone(template, flaw, refusal.requirements.within_support)
    absent = [name for name in sorted(refusal.requirements.hidden) if template.numbers[name] not in template.latents]
    lacking = f"; the logs have no column for {', '.join(map(quoted, absent))}" if absent else ""
    if refusal.requirements.for_bounds and not refusal.was_given:
        fault = f": `{state_statement(state)}` {_fault(flaw, check)}" if state and flaw else ""
        return Error(f"no state was found that bounds the value{fault}{lacking}", help="see `find transient state`")
    if not (state and flaw):
        message = f"no valid state was found, so the value is not shown to be identified{lacking}"
        return Error(message, help="see `find state`")
    if refusal.was_given:
        fix = f"`{state_statement(refusal.better)}` works" if refusal.better else "no state that works was found"
        message = f"the state `{quoted(state.name)}` {_fault(flaw, check)}"
        return Error(message, help=f"{fix}; or add `anyway` to study the bias")
    message = f"no state was found that identifies the value: `{state_statement(state)}` {_fault(flaw, check)}{lacking}"
    fix = "log what would block that path"
    if isinstance(flaw, Informative) and not flaw.failure.path.arrows:
        column = quoted(flaw.failure.path.vertices[0].name)
        fix = (
            "if one column tells both the outcome and who was lost, give `censored` a variable of its own, "
            f"with edges from its causes, and load with `lost = {column}, {column} = {column}`"
        )
    return Error(message, help=f"{fix}; or name a state and add `anyway` to study the bias")


def _fault(flaw: Invalid | Informative, check: str) -> str:
    if isinstance(flaw, Informative):
        path = flaw.failure.path
        if not path.arrows:
            return (
                f"needs {path.vertices[0]}, which `censored` reads: those who are lost have nobody to stand in for them"
            )
        return f"leaves `censored` linked to what it hides (open path: {path})"
    among = {"terminal": " among the episodes that `terminal` has not yet ended", "where": " within the subgroup"}
    return f"fails `check {check}`{among.get(flaw.among or '', '')}: {_reason(flaw.finding, flaw.template)}"


def _reason(finding: Finding, template: Template) -> str:
    verdict = outcome(finding, template)
    path = f" (open path: {' '.join(verdict['witness'])})" if verdict["witness"] else ""
    return f"{verdict['reason']}{path}"


def _behaviour_unknown(template: Template, flaw: Uncovered) -> Error:
    assert flaw.finding
    who = f"the policy `{quoted(flaw.policy.name)}`" if flaw.policy.rules else "a robust policy"
    return Error(
        f"{who} may leave decisions to `null`, and no transient state was found that shows what `null` does: "
        f"{_reason(flaw.finding, template)}",
        help="log what the actions depend on; or bound a policy that sets every decision",
    )


def _left_alone(template: Template, flaw: Uncovered, within_support: bool) -> Error:
    name = quoted(flaw.policy.name)
    if flaw.chained:
        first, later = map(quoted, flaw.chained)
        return Error(
            f"the policy `{name}` needs the natural value of {later}, which follows the {first} that it sets",
            help=f"write the two as one action at two steps; `identify {name}` says more",
        )
    if flaw.finding and within_support and not flaw.policy.natural_terms:
        return Error(
            "`within support` leaves decisions to `null`, and no state was found that shows what `null` does: "
            f"{_reason(flaw.finding, template)}",
            help="log what the actions depend on, or leave out `within support`",
        )
    if flaw.finding:
        return Error(
            f"the policy `{name}` reads a natural action, and no state was found that passes `check natural`: "
            f"{_reason(flaw.finding, template)}",
            help=f"log what the actions depend on; `find natural state` and `identify {name}` say more",
        )
    if not flaw.policy.rules:
        return Error(
            "no state was found that shows what `null` does, so its value cannot be carried across pooled steps",
            help="log what the actions depend on; or estimate it without `stationary`",
        )
    why = "the logs do not identify its value"
    fix = "set every decision"
    if is_identified(template, flaw.policy):
        fix = "name no state, and its formula is computed instead"
        why = "although its value is identified, no state was found that gives it by the g-formula"
    return Error(
        f"the policy `{name}` leaves some decisions to `null`, and {why}",
        help=f"{fix}; `identify {name}` says more",
    )
