"""The syntax tree. Each module has the statements of one grammar file, and the functions that build them."""

from . import (
    checks,
    declarations,
    discovery,
    exchange,
    expressions,
    formulas,
    graphs,
    help,
    learning,
    logs,
    mechanisms,
    reports,
    search,
    simulation,
    sweeps,
    terms,
    testing,
)
from .base import Script, Statement

__all__ = [
    "Script",
    "Statement",
    "checks",
    "declarations",
    "discovery",
    "exchange",
    "expressions",
    "formulas",
    "graphs",
    "help",
    "learning",
    "logs",
    "mechanisms",
    "reports",
    "search",
    "simulation",
    "sweeps",
    "terms",
    "testing",
]
