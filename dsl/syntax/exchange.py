"""`import`."""

from dataclasses import dataclass

from lark import Token

from .base import Statement, here, rule
from .terms import unquoted


@dataclass(frozen=True, slots=True)
class Import(Statement):
    """import "graph.dagitty"

    Adds a model from another tool's file. The path is relative to this script.
    """

    path: str


@rule
def import_file(path: Token) -> Import:
    return Import(here(), unquoted(path))
