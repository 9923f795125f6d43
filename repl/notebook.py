"""`%load_ext statewise`. Every `import statewise` imports this, so the magics themselves are imported late."""

from typing import Any


def load_ipython_extension(ipython: Any) -> None:
    """Add the magics `%%cg` and `%cg`, and show results as formulas, pictures and tables."""
    from .magics import install

    install(ipython)
