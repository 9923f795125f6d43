"""Results as text. Importing a module here registers its renderers."""

from . import checks, exchange, formulas, graphs, help, learning, logs, search, simulation, sweeps
from .base import Tone, render

__all__ = [
    "Tone",
    "checks",
    "exchange",
    "formulas",
    "graphs",
    "help",
    "learning",
    "logs",
    "render",
    "search",
    "simulation",
    "sweeps",
]
