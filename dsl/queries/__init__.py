"""Statements that return a result. Importing a module here registers its handlers with `execute`."""

from . import (  # noqa: F401
    checks,
    comparing,
    counterexamples,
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
