"""What queries return: frozen values, one module for each grammar file."""

from . import checks, formulas, graphs
from .base import Result

__all__ = ["Result", "checks", "formulas", "graphs"]
