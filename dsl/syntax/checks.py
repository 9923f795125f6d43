"""`check`, `assert` and `paths`."""

from dataclasses import replace
from typing import Final

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Term
from ..frozen import Frozen
from .base import Statement, here, rule, span_of
from .declarations import StateUse
from .graphs import first_decision
from .terms import Signed, Terms, limit

WALKS: Final = {"~*~": "connecting", "~>": "directed", "<~>": "arc", "<~*~": "backdoor", "<~*~>": "confounding"}


class CheckState(Statement):
    """check S, check sharp S, check CRITERION S

    Checks a state against the paper's Assumptions 1 to 3, their sharp form, or one criterion: nested, memoryless,
    sharp memoryless, backdoor, unconfounded, immediate, ignorable, randomized, sufficient, transient or natural.
    With `assert` or `assert not` for `check`, the other answer makes the script exit with 1.

    Example:
        A[t] <-> B[t+1]
        check memoryless S[t] = <A[t-1]>
        assert not backdoor S
    """

    asserted: bool | None
    sharp: bool
    criterion: str | None
    state: StateUse


@rule
def check_state(asserted: bool | None, sharp: Token | None, word: Token | None, state: StateUse) -> CheckState:
    criterion = word.lower().replace("randomised", "randomized") if word else None
    if sharp and criterion not in (None, "memoryless"):
        fix = "its sharp form is `unconfounded`" if criterion == "backdoor" else "leave out `sharp`"
        raise Error(f"there is no check `sharp {criterion}`", span_of(sharp, word), fix)
    return CheckState(here(), asserted, bool(sharp), criterion, state)


class Under(Frozen):
    """The d-SWIG of a state or a policy."""

    subject: StateUse
    start: int


@rule
def under(_: Token, subject: StateUse, start: Signed | None) -> Under:
    return Under(subject, first_decision(start))


@rule
def ends(*members: Term) -> Terms:
    return members


@rule
def natural_term(_: Token, action: Term) -> Term:
    return replace(action, is_natural=True)


class CheckSeparation(Statement):
    """check X, W _||_ Y | Z, check natural(A[1]) _||_ Y | Z under S from 2

    Checks m-separation. With `t` in an index it asks about every step. `under` asks in the d-SWIG of a state or a
    policy, where `A[1]` is the half that the policy sets.

    Example:
        X[t] -> X[t+1]
        check X[t-1] _||_ X[t+1] | X[t]
    """

    asserted: bool | None
    left: Terms
    right: Terms
    given: Terms
    under: Under | None = None


@rule
def check_separation(
    asserted: bool | None, left: Terms, right: Terms, given: Terms, under: Under | None
) -> CheckSeparation:
    return CheckSeparation(here(), asserted, left, right, given, under)


@rule
def mode(verb: Token, negation: Token | None = None) -> bool | None:
    return None if verb.type == "CHECK" else not negation


@rule
def given(members: Terms = ()) -> Terms:
    return members


class Paths(Statement):
    """paths X ~*~ Y | Z under S limit 20

    Lists open paths, shortest first: any (`~*~`), directed (`~>`), confounding arcs (`<~>`), back-door (`<~*~`)
    or confounding (`<~*~>`). `under` lists those of the d-SWIG of a state or a policy.

    Example:
        age -> dose -> pain <- age
        paths dose <~*~ pain
    """

    left: Terms
    kind: str
    right: Terms
    given: Terms
    limit: int
    under: Under | None = None


@rule
def paths(left: Terms, walk: Token, right: Terms, given: Terms, under: Under | None, limit: int) -> Paths:
    return Paths(here(), left, WALKS[walk], right, given, limit, under)


@rule
def limited_paths(
    left: Terms, walk: Token, right: Terms, given: Terms, word: Token, count: Signed, under: Under
) -> Paths:
    return paths(left, walk, right, given, under, limit(word, count))
