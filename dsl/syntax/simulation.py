"""`simulate`, `value`, `compare`, `save` and `place`."""

from typing import Any, Final

from lark import Token

from ...engine.errors import Error
from ...engine.model.terms import Term
from .base import Statement, here, rule, span_of
from .mechanisms import bare
from .terms import Signed, Terms, unquoted

MAX_EPISODES: Final = 10**9


class Simulate(Statement):
    """simulate 1000 episodes [under g] [seed 1] [to "logs.parquet"] [with latents]

    Draws episodes from the mechanisms. They become the current logs. The file may be Parquet or CSV.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ normal(2 * A[t-1], 1)
        reward Y[t]; horizon 10
        simulate 1000 episodes seed 1
    """

    episodes: int
    policy: Term | None = None
    seed: int | None = None
    path: str | None = None
    with_latents: bool = False


@rule
def simulate(count: Signed, *options: tuple[Token, str, Any]) -> Simulate:
    given: dict[str, Any] = {}
    for word, name, argument in options:
        if name in given:
            raise Error(f"`{word}` is given twice", span_of(word), "keep one")
        given[name] = argument
    return Simulate(here(), count.whole("the number of episodes", MAX_EPISODES), **given)


@rule
def simulate_option(word: Token, argument: Any = None) -> tuple[Token, str, Any]:
    match word.type:
        case "UNDER":
            return word, "policy", bare(argument, "a policy")
        case "SEED":
            return word, "seed", argument.whole("a seed", 2**64 - 1, least=0)
        case "TO":
            return word, "path", unquoted(argument)
    return word, "with_latents", True


class Value(Statement):
    """value g

    Gives the true mean and standard deviation of a policy's total reward, from the mechanisms. They are exact if the
    model is finite, and otherwise sampled. `null` is the model's own behaviour.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ bernoulli(0.2 + 0.6 * A[t-1])
        reward Y[t]; horizon 10
        policy always: A[t] ~ 1
        value always
    """

    policy: Term


@rule
def value(policy: Term) -> Value:
    return Value(here(), bare(policy, "a policy"))


class Compare(Statement):
    """compare null, g, h [to "gain.png"]

    Gives the true value of each policy, and its gain over the first. The picture shows the gain step by step.
    Policies that must be sampled meet the same random numbers. For logs, use `estimate g vs h`.

    Example:
        A[t] ~ bernoulli(0.5)
        Y[t] ~ bernoulli(0.2 + 0.6 * A[t-1])
        reward Y[t]; horizon 10
        policy always: A[t] ~ 1
        compare null, always
    """

    policies: Terms
    path: str | None


@rule
def compare(policies: Terms, _: Token | None, path: Token | None) -> Compare:
    return Compare(here(), tuple(bare(policy, "a policy") for policy in policies), unquoted(path) if path else None)


class Save(Statement):
    """save "model.cg"

    Writes a script that rebuilds the model, its states and its policies, learned ones too. Logs are not saved.

    Example:
        L[t] -> A[t] -> L[t+1]
        save "model.cg"
    """

    path: str


@rule
def save(path: Token) -> Save:
    return Save(here(), unquoted(path))


class Place(Statement):
    """place X at 1.5, 2

    Gives a vertex a position, as an imported graph does. `export` writes it, and `draw` follows it in a graph without
    time. The second number runs downwards.

    Example:
        X -> Y
        place X at 0, 0; place Y at 1, 0.5
    """

    vertex: Term
    position: tuple[float, float]


@rule
def place(vertex: Term, x: Signed, y: Signed) -> Place:
    if vertex.index and (vertex.index.first.anchor or vertex.index.first != vertex.index.last):
        raise Error("a position is that of one vertex", vertex.place, "name one step by its number")
    return Place(here(), vertex, (float(x.value), float(y.value)))
