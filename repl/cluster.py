"""A Dask cluster, as an executor."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Final

from ..engine.errors import Error
from ..engine.extras import needs_extra

if TYPE_CHECKING:
    from concurrent.futures import Executor

PATIENCE_SECONDS: Final = 10


@contextmanager
def executor_at(address: str | None) -> "Iterator[Executor | None]":
    """With no address there is no executor, and work stays on the local cores."""
    if address is None:
        yield None
        return
    with needs_extra("cluster"):
        import distributed

    dask: Any = distributed
    try:
        client = dask.Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        fix = "start one with `dask scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786"
        raise Error(f"cannot reach a Dask scheduler at {address}: {error}", help=fix) from None
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError:
            raise Error(f"the scheduler at {address} has no workers", help=f"run `dask worker {address}`") from None
        # Chunks are seeded, so one that a lost worker held gives the same result when it is run again.
        executor = client.get_executor(pure=False)
        executor._max_workers = sum(client.nthreads().values())
        yield executor
