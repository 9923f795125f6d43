"""Results as text. Importing a module here registers its renderers."""

from . import checks, discovery, exchange, formulas, graphs, help, learning, logs, search, simulation, sweeps, testing  # noqa: F401
from .base import Tone, render

__all__ = ["Tone", "render"]
