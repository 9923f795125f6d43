"""Connects to a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ..engine.extras import needs_extra

if TYPE_CHECKING:
    from concurrent.futures import Executor


@contextmanager
def executor_at(address: str | None) -> "Iterator[Executor | None]":
    """With no address there is no executor, and work stays on the local cores."""
    if address is None:
        yield None
        return
    with needs_extra("cluster"):
        from .dask_executor import DaskExecutor

    with DaskExecutor(address) as executor:
        yield executor
