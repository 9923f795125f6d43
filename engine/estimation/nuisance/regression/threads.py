"""Keeps linear algebra to one thread. These matrices are small, and more would only spin against each other."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

from ....extras import needs_extra

_users: list[Any] = []
_lock = Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last of any sessions at work lifts it."""
    with _lock:
        _users.append(_users[0] if _users else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limits = _users.pop()
            if not _users:
                limits.restore_original_limits()


@cache
def _controller() -> Any:
    with needs_extra("logs"):
        from threadpoolctl import ThreadpoolController

    return ThreadpoolController()
