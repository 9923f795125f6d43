"""`find` and `why`."""

from typing import Any, Final

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Term
from ..frozen import Frozen
from .base import Statement, here, rule, span_of
from .declarations import StateUse
from .terms import DEFAULT_LIMIT, MAX_LIMIT, Terms, single

MAX_DEPTH: Final = 1_000

Words = dict[str, tuple[Token, Any]]


class Options(Frozen):
    depth: int | None
    required: Terms
    forbidden: Terms
    limit: int


@rule
def find_options(*parts: Any) -> Words:
    words: Words = {}
    for word, value in zip(parts[::2], parts[1::2], strict=True):
        if (key := word.lower()) in words:
            raise Error(f"`{key}` is given twice", span_of(word), "give it once, with a list if it takes names")
        words[key] = word, value
    return words


def _options(words: Words, allowed: tuple[str, ...], limit: int = DEFAULT_LIMIT) -> Options:
    for key, (word, _) in words.items():
        if key not in allowed:
            raise Error(f"`{key}` does not apply here", span_of(word), f"this takes {', '.join(allowed)}")
    values = {key: value for key, (_, value) in words.items()}
    return Options(
        values["depth"].whole("a depth", MAX_DEPTH, least=0) if "depth" in values else None,
        values.get("with", ()),
        values.get("without", ()),
        values["limit"].whole("a limit", MAX_LIMIT) if "limit" in values else limit,
    )


def _aim(word: Token | None, can_be_optimal: bool = False) -> str:
    if word and word.lower() == "optimal" and not can_be_optimal:
        raise Error("only an adjustment set can be optimal", span_of(word), "write `smallest`")
    return word.lower() if word else "minimal"


@rule
def goal(word: Token | None) -> str:
    return word.lower() if word else "valid"


class FindState(Statement):
    """find state, find sharp state, find sufficient state; then depth 2, with L[t], without C, limit 20

    Lists the minimal states that pass, smallest first, or says why there are none. `depth` is the largest lag.
    `find transient state` is for bounds, and `find natural state` for a policy that reads `natural(A[t])`.
    `find smallest state` searches for longer, to prove that one is the smallest.

    Example:
        A[t-1], A[t] -> B[t+1]
        reward B[t]
        find state
    """

    aim: str
    goal: str
    options: Options


@rule
def find_state(aim: Token | None, goal: str, words: Words) -> FindState:
    options = _options(words, ("depth", "with", "without", "limit"), 1 if aim else DEFAULT_LIMIT)
    return FindState(here(), _aim(aim), goal, options)


class FindSets(Statement):
    """find separator X, Y; find adjustment X -> Y; then with Z, without W, limit 20

    Lists the minimal sets that m-separate, or that adjust for confounding. Before the noun, `smallest` gives one of
    least size, and `optimal` the adjustment set of least variance. Several ends: `find separator X, W _||_ Y`.
    `find direct adjustment X -> Y` blocks every path but the edge, and so the paths through mediators too.

    Example:
        age -> diet -> dose -> pain <- age
        find adjustment dose -> pain
        find optimal adjustment dose -> pain
    """

    aim: str
    adjusting: bool
    left: Terms
    right: Terms
    options: Options
    direct: bool = False


@rule
def find_separator(aim: Token | None, left: Terms, right: Terms | None, words: Words) -> FindSets:
    if right is None:
        if len(left) != 2:
            raise Error("a separator lies between two sides", here(), "write `X, Y`, or for lists `X, W _||_ Y, Z`")
        left, right = left[:1], left[1:]
    return FindSets(here(), _aim(aim), False, left, right, _options(words, ("with", "without", "limit")))


@rule
def find_adjustment(
    aim: Token | None, direct: Token | None, left: Terms, arrow: Token, right: Terms, words: Words
) -> FindSets:
    _require_effect(arrow, "adjustment")
    if direct and _aim(aim, True) == "optimal":
        raise Error("an optimal set is for the total effect", span_of(direct), "write `smallest`")
    options = _options(words, ("with", "without", "limit"))
    return FindSets(here(), _aim(aim, True), True, left, right, options, direct is not None)


def _require_effect(arrow: Token, subject: str) -> None:
    if arrow not in ("->", "→"):
        message = f"{subject} is for the effect of exposures on outcomes"
        raise Error(message, span_of(arrow), "write `exposure -> outcome`")


class FindInstruments(Statement):
    """find instrument X -> Y; then with W, without V, limit 20

    Lists the variables that move X and reach Y in no other way, each with a smallest set that must be given.

    Example:
        cost -> price -> sales; price <-> sales
        season -> cost, sales
        find instrument price -> sales
    """

    exposure: Term
    outcomes: Terms
    options: Options


@rule
def find_instruments(exposure: Term, arrow: Token, outcomes: Terms, words: Words) -> FindInstruments:
    _require_effect(arrow, "an instrument")
    exposure = single(exposure, "an instrument is for one exposure")
    return FindInstruments(here(), exposure, outcomes, _options(words, ("with", "without", "limit")))


class FindIndependencies(Statement):
    """find independencies limit 1000

    Lists what the graph implies for the logs: one independence for each missing edge that has one.

    Example:
        age -> dose -> pain
        find independencies
    """

    limit: int


@rule
def find_independencies(words: Words) -> FindIndependencies:
    return FindIndependencies(here(), _options(words, ("limit",), 1_000).limit)


class FindThreats(Statement):
    """find threats S; then depth 2, limit 1000

    Lists each single missing edge that would make `check sharp S` fail, with its path, a state that survives it, and
    whether logs could reveal it. `depth` is the edge's largest lag.

    Example:
        L[t] -> A[t] -> L[t+1]
        reward L[t]
        find threats S[t] = <L[t]>
    """

    state: StateUse
    depth: int
    limit: int


@rule
def find_threats(state: StateUse, words: Words) -> FindThreats:
    options = _options(words, ("depth", "limit"), 1_000)
    return FindThreats(here(), state, 1 if options.depth is None else options.depth, options.limit)


class Why(Statement):
    """why A[t-1], why A[t-1] in S, why A[t-1] in sharp S

    Shows the path that opens when a state loses this member. Without `in`, it asks about the last states found.

    Example:
        A[t-1], A[t] -> B[t+1]
        reward B[t]
        find state
        why A[t-1]
    """

    member: Term
    goal: str | None
    state: StateUse | None


@rule
def why(member: Term, goal: str | None, state: StateUse | None) -> Why:
    return Why(here(), member, goal, state)
