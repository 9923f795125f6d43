"""Why an estimate holds: the check of its state and the formula that it computes, on its own model."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from ...engine.errors import Error
from ...engine.model.mechanisms import Policy
from ...engine.model.terms import quoted
from ..results import Result
from ..results.checks import Check
from ..results.formulas import Identification
from ..results.learning import FromState, Instrument, Sensitivity
from ..session import Session
from ..syntax import Script
from ..syntax.base import find
from ..syntax.declarations import StateUse
from ..text.parser import parse
from ..workspace import Snapshot


class Question(NamedTuple):
    """All that the grounds depend on, beside the model. Estimates that share it share them."""

    state: tuple[str, ...]
    horizon: int
    criteria: tuple[str, ...]
    """The state may meet any of them. There are none if the estimate goes through no state."""
    subjects: tuple[str, ...]
    """What to `identify`."""


class Grounds(NamedTuple):
    state: tuple[str, ...]
    check: Check | None
    """None unless it holds: a policy may need less of a state than a criterion asks for every policy."""
    formulas: tuple[Identification | str, ...]
    """Or why one cannot be written."""


def question_of(result: FromState, policies: list[Policy]) -> Question | None:
    method, effect = getattr(result, "method", None), getattr(result, "effect", None)
    named = tuple(f"policy {quoted(policy.name)}" for policy in policies if policy.rules)
    if method == "formula":
        return Question((), result.horizon, (), (effect,) if effect else named)
    if method == "mean" or not result.state:
        return None
    if result.confounding or isinstance(result, Sensitivity) or instrument_of(result):
        return Question(result.state, result.horizon, ("transient",), ())
    if any(policy.natural_terms for policy in policies):
        return Question(result.state, result.horizon, ("natural",), named)
    # A state that is only transient serves at a front door.
    criteria = ("sharp",) if result.biased else ("sharp", "transient")
    return Question(result.state, result.horizon, criteria, (_name(result.state),))


def instrument_of(result: FromState) -> Instrument | None:
    return next((row.instrument for row in (result, *getattr(result, "rows", ())) if row.instrument), None)


def grounds_of(question: Question, snapshot: Snapshot) -> Grounds:
    """For every horizon if that can be shown, since the formula is then the shortest."""
    if "unseen" in snapshot.declared.model.missing.values():
        return Grounds(question.state, None, ())  # The estimate is then on another graph than `check` reads.
    session = with_state(snapshot, question.state)
    if not question.criteria:
        return Grounds((), None, tuple(_formulas(question, session)))
    horizons = [None] if session.workspace.template.is_static else [None, question.horizon]
    for criterion, horizon in product(question.criteria, horizons):
        session.workspace.declare(horizon=horizon)
        check = ask(f"check {criterion} {_name(question.state)}", session)
        if isinstance(check, Check) and check.holds and check.complete:
            return Grounds(question.state, check, tuple(_formulas(question, session)))
    return Grounds(question.state, None, ())


def with_state(snapshot: Snapshot, definitions: tuple[str, ...]) -> Session:
    """A session of its own, in which this is the only state."""
    session = Session(files=False)
    session.workspace.restore(replace(snapshot, declared=replace(snapshot.declared, states={})))
    session.run("\n".join(f"state {each}" for each in definitions))
    return session


def ask(query: str | Script, session: Session) -> Result | Error:
    """Nobody wrote this query, so its refusal is an answer, and must not cost them the report."""
    try:
        return session.run(query)[-1]
    except Error as error:
        return error


def _formulas(question: Question, session: Session) -> Iterator[Identification | str]:
    for subject in question.subjects:
        formula = ask(f"identify {subject}", session)
        if isinstance(formula, Error):
            yield formula.message
        elif isinstance(formula, Identification) and formula.identified:
            yield replace(formula, joint_formula=None, joint_latex=None)


def _name(definitions: tuple[str, ...]) -> str:
    return quoted(next(find(StateUse, parse(f"state {definitions[0]}"))).name.name)
