"""`show balance` and `missing`."""

from typing import Any, Final

from lark import Token

from ...engine.errors import Error
from ...engine.model.model import Missingness
from ...engine.model.terms import Term
from .base import Statement, here, rule
from .declarations import StateUse, whole_variables
from .learning import Options, chosen_options
from .mechanisms import bare
from .terms import Terms

_BALANCE_OPTIONS: Final = ("state", "anyway", "method", "propensity", "where", "among", "for_each", "limit", "path")


class ShowBalance(Statement):
    """show balance g, h [using S] [where CONDITION] [for each V] [by tables] [to "balance.pdf"]

    For each step and member of the state, shows how far the rows that follow a policy lie from the population that
    they stand for, in standard deviations, before and after the weights of `estimate`. Past 0.1 after weighting, the
    value leans on a model or on cells that the logs lack. `to` writes a plot, or a table as CSV.
    Past `limit 20` lines, each member is printed only at its worst step.

    Example:
        L ~ normal(0, 1)
        A ~ bernoulli(logistic(L))
        Y ~ normal(A + L, 1)
        reward Y; policy treat: A ~ 1
        simulate 1000 episodes seed 1
        show balance treat
    """

    policies: Terms
    state: StateUse | None
    options: Options


@rule
def show_balance(policies: Terms, baseline: Term | None, options: tuple[Any, ...]) -> ShowBalance:
    for name, _, place in options:
        if name not in _BALANCE_OPTIONS:
            raise Error("this option does not bear on balance", place, "leave it out")
    names = dict.fromkeys(bare(policy, "a policy") for policy in filter(None, (*policies, baseline)))
    return ShowBalance(here(), tuple(names), *chosen_options(options, (), "estimate"))


class DeclareMissing(Statement):
    """missing L, Y at random; missing M unseen

    Says why a variable has blanks, so that estimates can read past them. `at random`: whether it is blank may depend
    on whatever else was logged, and not on its own value. The rows that show it then stand for the rest.
    `unseen`: whoever decided did not see it either, so blank is one of its values.

    Example:
        L -> A -> Y; L -> Y
        missing L at random
    """

    names: Terms
    why: Missingness


@rule
def declare_missing(names: Terms, words: Token) -> DeclareMissing:
    return DeclareMissing(here(), whole_variables(names), "unseen" if words.type == "UNSEEN" else "at random")
