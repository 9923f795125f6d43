"""`identify`, `verify` and `covariance`. They import sympy when first run."""

from dataclasses import replace
from typing import TYPE_CHECKING

from ...engine.criteria.selection import Selection
from ...engine.criteria.separation import Sides
from ...engine.model.model import Model, State
from ...engine.model.template import Template
from ...engine.model.terms import quoted
from ...engine.walks.kinds import CONNECTING
from ..declaring.mechanisms import named_policy, state_or_policy
from ..results import formulas as results
from ..syntax import formulas as syntax
from ..workspace import Workspace, execute
from .bounds import RECURSION, RECURSION_LATEX, effect_offers, instrument_offers, transient_state
from .common import assumptions, heading, outcome, state_statement

if TYPE_CHECKING:
    from ...engine.identification.answers import Formula, Refutation
    from ...engine.identification.deciding.policies import PolicyQuery
    from ...engine.identification.interventions import Intervention


@execute.register
def _identify(statement: syntax.Identify, workspace: Workspace) -> results.Identification:
    from ...engine.identification import ladder
    from ...engine.identification.answers import Refutation
    from ...engine.identification.deciding.policies import PolicyQuery

    template = workspace.template
    subject, notes = subject_of(statement.subject, workspace)
    answer = ladder.identify(subject, statement.form) if isinstance(subject, PolicyQuery) else subject.identify()  # type: ignore[arg-type]
    notes += _missing_rows(subject, not isinstance(answer, Refutation) and answer.fills_in)
    failure = outcome(answer.failed, template) if answer.failed and not answer.failed.holds else None
    result = results.Identification(
        **heading(statement, notes),
        identified=False,
        by="id",
        scope=template.horizon or "all",
        t=answer.t,
        is_timed=not template.is_static,
        effect=_effect_text(statement.subject),
        reason=failure["reason"] if failure else None,
        witness=failure["witness"] if failure else None,
        given=failure["given"] if failure else None,
    )
    if isinstance(answer, Refutation):
        result = _with_hedge(result, answer, subject, template)
        return replace(result, notes=(*result.notes, *_instruments(subject)))
    result = _with_formula(result, answer, subject, statement.form, template.model)
    if statement.explain and isinstance(subject, PolicyQuery):
        return _with_derivation(result, answer, subject, template.model)
    return result


def _with_hedge(
    result: results.Identification, answer: "Refutation", subject: "PolicyQuery | Intervention", template: Template
) -> results.Identification:
    from ...engine.identification.deciding.policies import PolicyQuery

    horizon = None if template.is_static else answer.horizon
    result = replace(result, hedge=results.Hedge(**vars(answer.hedge), outcomes=answer.outcomes, horizon=horizon))
    if not (isinstance(subject, PolicyQuery) and subject.sets_everything) or subject.reads_natural or subject.endings:
        return result
    read = subject.problem.state
    if state := transient_state(Selection(template), replace(read, name="S") if subject.policy else read):
        return replace(result, bounds_formula=RECURSION, bounds_latex=RECURSION_LATEX, state=state_statement(state))
    return replace(result, notes=(*result.notes, "no transient state was found, so `confounding` gives no bounds"))


def _instruments(subject: "PolicyQuery | Intervention") -> tuple[str, ...]:
    from ...engine.identification.deciding.policies import PolicyQuery

    if not isinstance(subject, PolicyQuery):
        return effect_offers(subject.template, *subject.terms[:2])
    if subject.reads_natural or not subject.sets_everything:
        return ()
    name = quoted(subject.policy.name) if subject.policy else "g"
    return instrument_offers(subject.selection, subject.problem.state, f"estimate {name}")


def _with_formula(
    result: results.Identification, answer: "Formula", subject: "PolicyQuery | Intervention", wanted: str, model: Model
) -> results.Identification:
    from ...engine.identification.deciding.policies import PolicyQuery
    from ...engine.identification.formulas.printing import as_latex, as_text
    from ...engine.identification.nodes import Variable

    notes = result.notes + _other_form(subject, wanted, answer.form)
    if isinstance(subject, PolicyQuery) and subject.loses and answer.expr.has(Variable(subject.events.unpaid)):
        notes += (f"{subject.events.unpaid}[t+1] is 1 if the episode has been lost before the reward of decision t",)
    if answer.is_efficient is False:
        notes += ("the state forgets rewards that tell of what comes later, so this is not proved efficient",)
    return replace(
        result,
        notes=notes,
        expr=answer.expr,
        formula=as_text(answer.expr),
        latex=as_latex(answer.expr, model),
        joint_expr=answer.joint,
        joint_formula=None if answer.joint is None else as_text(answer.joint),
        joint_latex=None if answer.joint is None else as_latex(answer.joint, model),
        identified=True,
        by=answer.by,
        scope=answer.scope or "all",
        complete=answer.complete,
        searched=answer.searched,
        form=answer.form,
        positivity=answer.positivity,
        spare=answer.spare,
        state=state_statement(answer.state) if answer.state else None,
        joint=answer.is_joint,
        efficient=answer.is_efficient,
        subject=subject,
    )


def _with_derivation(
    result: results.Identification, answer: "Formula", query: "PolicyQuery", model: Model
) -> results.Identification:
    from ...engine.identification.formulas.derivations import derivation
    from .derivations import derivation_latex, derivation_steps

    lines, shortest = derivation(query, answer)
    notes = result.notes
    if shortest > 1:
        notes += (f"the derivation is for horizons from {shortest} on; declare a shorter one to see its own",)
    return replace(
        result, notes=notes, derivation=derivation_steps(lines, model), derivation_latex=derivation_latex(lines, model)
    )


@execute.register
def _verify(statement: syntax.Verify, workspace: Workspace) -> results.Verification:
    from ...engine.identification.verification import verify

    subject, notes = subject_of(statement.subject, workspace)
    found = verify(subject, workspace.progress, statement.form)  # type: ignore[arg-type]
    notes += _missing_rows(subject, found.fills_in)
    notes += _other_form(subject, statement.form, found.form) if found.errors else ()
    if found.varying:
        notes += (f"the model is wide, so each random one lets {found.varying} variables vary and holds the rest at 1",)
    return results.Verification(
        **heading(statement, notes),
        error=max(found.naive_errors or found.errors),
        naive=bool(found.naive_errors),
        identified=bool(found.errors),
        by=found.by,
        form=found.form,
        identified_error=max(found.errors, default=None),
        models=len(found.naive_errors or found.errors),
        horizons=() if workspace.template.is_static else found.horizons,
        effect=_effect_text(statement.subject),
    )


@execute.register
def _covariance(statement: syntax.Covariance, workspace: Workspace) -> results.Covariance:
    from ...engine.identification.formulas.printing import as_latex, as_text
    from ...engine.identification.treks import covariance

    template = workspace.template
    sides = Sides(template, [statement.left], [statement.right], [])
    moment = sides.moment(CONNECTING, apart=False)
    timeline = sides.timeline(moment.horizon)
    t = moment.t + sides.shift
    (left,), (right,) = timeline.select(statement.left, t), timeline.select(statement.right, t)
    expr = covariance(timeline, left, right)
    return results.Covariance(
        **heading(statement),
        expr=expr,
        formula=as_text(expr),
        latex=as_latex(expr, template.model),
        horizon=None if template.is_static else moment.horizon,
        t=t if sides.moves else None,
    )


def subject_of(subject: syntax.Subject, workspace: Workspace) -> "tuple[PolicyQuery | Intervention, tuple[str, ...]]":
    """What a query is about, and the notes on what that assumes."""
    from ...engine.identification.deciding.policies import PolicyQuery
    from ...engine.identification.interventions import Intervention

    template = workspace.template
    if isinstance(subject, syntax.Effect):
        caveat = (
            ["this is for the graph as drawn, in which no episode ends early"] if workspace.declared.endings else []
        )
        return Intervention(template, subject.outcomes, subject.treated, subject.given), tuple(caveat)
    named = (
        named_policy(workspace, subject.name)
        if isinstance(subject, syntax.PolicyUse)
        else state_or_policy(workspace, subject)
    )
    notes = assumptions(template)
    if isinstance(named, State) and named.name in workspace.declared.policies:
        notes += (f"this is about the state; for the policy of the same name, write `policy {quoted(named.name)}`",)
    query = PolicyQuery(template, named, workspace.declared.endings)
    if query.ends:
        notes += (f"{query.events.ended}[t] is 1 if the episode has ended before decision t",)
    if query.loses:
        notes += (
            f"{query.events.lost}[t] is 1 if the episode has been lost before decision t; V(g) is with nobody lost",
        )
    for ending in (ending for ending in workspace.declared.endings if not ending.condition):
        if ending.kind == "censored":
            notes += ("P is the law that the logs would have if no rows just stopped; `estimate` adjusts for that",)
        else:
            notes += ("this is for episodes that last T steps: only a `terminal` with a condition enters a formula",)
    return query, notes


def _other_form(subject: "PolicyQuery | Intervention", wanted: str, given: str) -> tuple[str, ...]:
    from ...engine.identification.deciding.policies import PolicyQuery

    if wanted == given:
        return ()
    if isinstance(subject, PolicyQuery) and subject.reads_natural:
        return (f"`as {wanted}` is not written for a policy that reads a natural action, so this is the sum",)
    ending = {"bellman": "", "weights": ", with no `censored`"}.get(wanted, ", with no `terminal` or `censored`")
    return (f"`as {wanted}` needs a valid state and a policy that sets every action{ending}, so this is the sum",)


def _missing_rows(subject: "PolicyQuery | Intervention", are_filled: bool) -> tuple[str, ...]:
    from ...engine.identification.deciding.policies import PolicyQuery

    if are_filled:
        return ("where the policy's table has no row, g is the logged law of the action in that state",)
    if isinstance(subject, PolicyQuery) and subject.policy and subject.policy.has_tables:
        return ("this takes the policy's table to have a row for each state that it reaches",)
    return ()


def _effect_text(subject: syntax.Subject) -> str | None:
    return str(subject) if isinstance(subject, syntax.Effect) else None
