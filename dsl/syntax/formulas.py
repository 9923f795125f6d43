"""`identify`, `verify` and `covariance`."""

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Term
from ..frozen import Frozen
from .base import Statement, here, rule, span_of
from .declarations import StateUse
from .mechanisms import bare
from .terms import Terms, single, unquoted


class PolicyUse(Frozen):
    """`policy g`, for a policy that shares its name with a state."""

    name: Term


@rule
def policy_use(name: Term) -> PolicyUse:
    return PolicyUse(bare(name, "a policy"))


class Effect(Frozen):
    """`P(outcomes | do(treated), given)`."""

    outcomes: Terms
    treated: Terms
    given: Terms

    def __str__(self) -> str:
        outcomes, treated, given = (", ".join(map(str, side)) for side in (self.outcomes, self.treated, self.given))
        conditions = ", ".join(filter(None, [treated and f"do({treated})", given]))
        return f"P({outcomes} | {conditions})" if conditions else f"P({outcomes})"


@rule
def effect(letter: Token, outcomes: Terms, *conditions: Term | Terms) -> Effect:
    if letter not in ("P", "p", "Pr"):
        raise Error(f"`{letter}(...)` is not a probability", span_of(letter), "write it like `P(Y | do(X), Z)`")
    treated = tuple(term for condition in conditions if isinstance(condition, tuple) for term in condition)
    return Effect(outcomes, treated, tuple(term for term in conditions if isinstance(term, Term)))


@rule
def intervention(word: Token, treated: Terms) -> Terms:
    if word.lower() != "do":
        fix = f"write `do(...)` for what is set, or `{word}[t]` for a time index"
        raise Error(f"`{word}(...)` cannot stand here", span_of(word), fix)
    return treated


Subject = StateUse | PolicyUse | Effect


class Identify(Statement):
    """identify S, identify g, identify P(Y | do(X), Z)

    Gives a formula in the law of the logs, or a hedge that proves there is none: for the value of any policy that
    reads a state, for the value of one policy, or for an effect. After a state or a policy, `as bellman`,
    `as recursion` (Theorem 7), `as weights` or `as influence` asks for that form, and `explain` for the derivation.

    Example:
        A[t-1], B[t] -> A[t] -> B[t+1]
        reward A[t-1] * B[t]
        identify S[t] = <A[t-1]>
        identify S as bellman
        identify S explain
        identify P(B[3] | do(A[2]))
    """

    subject: Subject
    form: str = "sum"
    explain: bool = False

    @property
    def state(self) -> StateUse | None:
        return self.subject if isinstance(self.subject, StateUse) else None


@rule
def identify(subject: Subject, form: Token | None, explain: Token | None) -> Identify:
    if explain and isinstance(subject, Effect):
        raise Error("a derivation is for the value of a policy", span_of(explain), "leave out `explain`")
    return Identify(here(), subject, _form(subject, form), explain is not None)


@rule
def identify_explained(subject: Subject, explain: Token, form: Token) -> Identify:
    return identify(subject, form, explain)


def _form(subject: Subject, form: Token | None) -> str:
    if form and form.lower() != "sum" and isinstance(subject, Effect):
        raise Error("this form is for the value of a policy", span_of(form), f"leave out `as {form}`")
    return form.lower() if form else "sum"


class Verify(Statement):
    """verify S, verify g, verify P(Y | do(X), Z)

    Draws random models that fit the graph, hidden causes included, and compares the formula with the exact truth.
    For a state that fails, or an effect that has no formula, it shows how far off the naive formula can be.
    `as bellman`, `as weights` or `as influence` checks that form.

    Example:
        A[t-1], B[t] -> A[t] -> B[t+1]
        reward A[t-1] * B[t]
        verify S[t] = <A[t-1]>
        A[t] <-> B[t+1]
        verify S
    """

    subject: Subject
    form: str = "sum"


@rule
def verify(subject: Subject, form: Token | None) -> Verify:
    if form and form.lower() == "recursion":
        raise Error("`verify` checks a value, and this form is a joint law", span_of(form), "write `as bellman`")
    return Verify(here(), subject, _form(subject, form))


class ShowCounterexample(Statement):
    """show counterexample S, or of g or P(Y | do(X)); then to "wrong.cg"

    For a state that fails its check, writes a small model of this graph in which that state gives the wrong value.
    For a policy or an effect with a hedge, it writes two models with the same logs and different values.

    Example:
        X -> Y; X <-> Y
        show counterexample P(Y | do(X))
    """

    subject: Subject
    path: str | None = None


@rule
def show_counterexample(subject: Subject, _: Token | None, path: Token | None) -> ShowCounterexample:
    return ShowCounterexample(here(), subject, unquoted(path) if path else None)


class Covariance(Statement):
    """covariance X, Y

    Gives a covariance in the graph's linear model, by the trek rule.

    Example:
        Z -> X -> Y <- Z
        covariance X, Y
    """

    left: Term
    right: Term


@rule
def covariance(*ends: Term) -> Covariance:
    return Covariance(here(), *(single(end, "a covariance is between two vertices") for end in ends))
