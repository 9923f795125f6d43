"""Results as text. Importing a module here registers its renderers."""

from . import (  # noqa: F401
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
from .base import Tone, render

__all__ = ["Tone", "render"]
