"""`%load_ext statewise`. The magics need IPython, so they are imported late."""

from typing import Any


def load_ipython_extension(ipython: Any) -> None:
    """Add the magics `%%cg` and `%cg`, and show results as formulas, pictures and tables."""
    from .magics import install

    install(ipython)
