"""Results as text. Importing a module here registers its renderers."""

from . import checks, formulas, graphs
from .base import Tone, render

__all__ = ["Tone", "checks", "formulas", "graphs", "render"]
