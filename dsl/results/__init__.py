"""What queries return: frozen values, one module for each grammar file."""

from . import (
    checks,
    discovery,
    exchange,
    formulas,
    graphs,
    help,
    learning,
    logs,
    reports,
    search,
    simulation,
    studies,
    sweeps,
    testing,
)
from .base import Result

__all__ = [
    "Result",
    "checks",
    "discovery",
    "exchange",
    "formulas",
    "graphs",
    "help",
    "learning",
    "logs",
    "reports",
    "search",
    "simulation",
    "studies",
    "sweeps",
    "testing",
]
