"""`report`."""

from lark import Token

from .base import Statement, here, rule
from .terms import unquoted


class Report(Statement):
    """report "study.html"

    Writes one page with every result so far, each with the model and the logs that it came from, and the script.
    It opens with no network, and holds no row of the logs and no episode's id.

    Example:
        L[t] -> A[t] -> L[t+1]
        check S[t] = <L[t]>
        report "study.html"
    """

    path: str


@rule
def report(path: Token) -> Report:
    return Report(here(), unquoted(path))
