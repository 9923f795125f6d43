"""`group`, `discover`, `discovered` and `compare states`."""

from typing import Any

from lark import Token

from ...engine.errors import Error
from ...engine.model.expressions import Category
from ...engine.model.terms import Term
from .base import Statement, here, rule, span_of
from .declarations import Edges, StateUse, edges, whole_variables
from .terms import Terms, unquoted
from .testing import largest_lag


class Group(Statement):
    """group labs = sodium, potassium, 'lab_*'

    Names some variables, so that `labs[t]` stands for all of them wherever a list may stand. In a pattern, `*` is any
    text and `?` any one character. It is matched against the variables whenever the group is used.

    Example:
        group labs = sodium, potassium
        labs[t] -> labs[t+1], A[t], Y[t]
        A[t] -> Y[t]; reward Y[t]
        check S[t] = <labs[t]>
    """

    name: Term
    members: tuple[Term | Category, ...]


@rule
def group(name: Term, *members: Term | Token) -> Group:
    whole_variables((name, *(member for member in members if isinstance(member, Term))))
    return Group(here(), name, tuple(m if isinstance(m, Term) else Category(unquoted(m)) for m in members))


class Discover(Statement):
    """discover after Y, W depth 3 without X -> Y

    Learns the edges from the logs, and adds them to those that are declared. `after` lists the columns of a row that
    follow its decision, or `before` those that precede it; the others do the opposite. `depth` is the largest lag, by
    default 14. `without` gives edges that cannot be. It takes for granted that no hidden cause joins an action to
    what follows it.

    Example:
        L[t] ~ normal(L[t-1] / 2, 1); A[t] ~ bernoulli(logistic(L[t])); Y[t] ~ normal(L[t] + A[t], 1)
        horizon 5; simulate 300 episodes seed 1 to "logs.csv"
        reset
        load "logs.csv" all
        action A; reward Y[t]
        discover after Y
    """

    before: Terms = ()
    after: Terms = ()
    depth: int | None = None
    without: tuple[Edges, ...] = ()


@rule
def discover_option(keyword: Token, *parts: Any) -> tuple[Token, Any]:
    if keyword.type == "SIDE":
        return keyword, whole_variables(parts[0])
    return keyword, largest_lag(parts[0]) if keyword.type == "DEPTH" else edges(*parts)


@rule
def discover(*options: tuple[Token, Any]) -> Discover:
    settings: dict[str, Any] = {"without": ()}
    for keyword, value in options:
        if keyword.lower() == "with":
            raise Error(
                "`discover` takes no `with`", span_of(keyword), "declare that edge first: declared edges always stay"
            )
        if keyword.lower() == "without":
            settings["without"] += (value,)
        elif settings.setdefault(keyword.lower(), value) is not value:
            raise Error(f"`{keyword}` is given twice", span_of(keyword), "keep one of them")
    return Discover(here(), **settings)


class Discovered(Statement):
    """discovered X[t-1] -> Y[t], discovered suspects W[t] endless memory

    What `discover` found, as `save` writes it. The edges count as learned from logs, so results say so, and the next
    `discover` replaces them. Estimates also adjust for the `suspects`: causes that were too faint for an edge.
    `endless memory` says that older steps still mattered.

    Example:
        discovered L[t] -> A[t], Y[t]
        discovered A[t] -> Y[t]
        reward Y[t]; find state
    """

    edges: Edges | None = None
    suspects: Terms = ()
    endless_memory: bool = False


@rule
def discovered_edges(chain: Edges) -> Discovered:
    return Discovered(here(), chain)


@rule
def discovered(suspects: Terms | None, endless: Token | None) -> Discovered:
    return Discovered(here(), None, suspects or (), bool(endless))


class CompareStates(Statement):
    """compare states S, W

    Shows what forgetting costs. For each state it learns the best policy that reads it, and values them all on the
    same held-out episodes, with the difference from the first. The states need not be valid.

    Example:
        L[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t] == L[t-1], 1)
        reward Y[t]; horizon 4
        simulate 1000 episodes seed 1
        compare states S[t] = <L[t]>, W[t] = <L[t-1..t]>
    """

    states: tuple[StateUse, ...]


@rule
def compare_states(*states: StateUse) -> CompareStates:
    names = [state.name.name for state in states]
    for state in (state for place, state in enumerate(states) if state.name.name in names[:place]):
        raise Error("this state is listed twice", state.name.place, "give each state a name of its own")
    return CompareStates(here(), states)
