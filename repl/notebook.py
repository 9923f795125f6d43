"""`%load_ext statewise`."""

from typing import Any


def load_ipython_extension(ipython: Any) -> None:
    raise NotImplementedError
