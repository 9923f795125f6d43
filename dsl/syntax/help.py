"""`help`."""

from lark import Token

from ...engine.model.terms import Term
from .base import Statement, here, rule, span_of


class Help(Statement):
    """help, help TOPIC

    Lists the statements, or explains one with an example that runs. `help expressions` lists the functions.

    Example:
        help show graph
    """

    words: tuple[Term, ...]


@rule
def show_help(*words: Term) -> Help:
    return Help(here(), words)


@rule
def topic(word: Token) -> Term:
    return Term(word.lower(), place=span_of(word))
