"""Statewise checks, on a causal graph, that a state is fit for learning a policy from logs."""

from .dsl import results, syntax
from .dsl.parser import parse
from .dsl.results import Result
from .dsl.session import Session, run
from .engine.errors import Error
from .engine.walks.semirings import Semiring
from .repl.notebook import load_ipython_extension
from .repl.text import render

__all__ = [
    "Error",
    "Result",
    "Semiring",
    "Session",
    "load_ipython_extension",
    "parse",
    "render",
    "results",
    "run",
    "syntax",
]
