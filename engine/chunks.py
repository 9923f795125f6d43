"""Runs work in chunks, on local cores or on any other executor."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor, wait
from contextlib import nullcontext
from typing import Final, TypeVar

from .errors import Error

Chunk = TypeVar("Chunk")
Done = TypeVar("Done")

_WAKE_SECONDS: Final = 0.1
_KEEP_OPEN: Final = "keep the executor, and any client behind it, open for as long as the session is in use"


def map_chunks(
    task: Callable[[Chunk], Done],
    chunks: Iterable[Chunk],
    executor: Executor | None = None,
    on_exit: Callable[[], None] | None = None,
) -> Iterator[Done]:
    """The results in order, with one chunk waiting beside those that run. Tasks and chunks must be picklable.

    The default is threads: NumPy releases the interpreter's lock, and a host program needs no `__main__` guard.
    An executor may say with `workers` how many it runs at once.
    `on_exit` is called before the wait for chunks that are still running, so that it can tell them to stop.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    pending: deque[Future[Done]] = deque()

    def next_result() -> Done:
        while not executor and not pending[0].done():  # A session's time limit cannot reach a thread that is asleep.
            wait([pending[0]], _WAKE_SECONDS)
        try:
            return pending.popleft().result()
        except CancelledError:
            raise Error("the session's executor cancelled its work", help=_KEEP_OPEN) from None

    with nullcontext(executor) if executor else ThreadPoolExecutor(cores) as pool:
        try:
            for chunk in chunks:
                pending.append(_submitted(pool, task, chunk))
                if len(pending) > getattr(executor, "workers", cores):
                    yield next_result()
            while pending:
                yield next_result()
        finally:
            for future in pending:
                future.cancel()
            if on_exit:
                on_exit()


def _submitted(pool: Executor, task: Callable[[Chunk], Done], chunk: Chunk) -> Future[Done]:
    try:
        return pool.submit(task, chunk)
    except (Error, MemoryError):
        raise
    except Exception as error:  # Executors have no common exception for being closed.
        raise Error(f"the session's executor takes no work: {error}", help=_KEEP_OPEN) from error


def prefetched(chunks: Iterator[Chunk]) -> Generator[Chunk, None, None]:
    """The same chunks. Each is made on another thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(lambda: next(chunks, None))
        while (chunk := pending.result()) is not None:
            pending = pool.submit(lambda: next(chunks, None))
            yield chunk
