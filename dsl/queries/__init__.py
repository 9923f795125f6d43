"""Statements that return a result. Importing a module here registers its handlers with `execute`."""

from . import checks, formulas, graphs

__all__ = ["checks", "formulas", "graphs"]
