"""Holds off Python's search for reference cycles while much is built to last, such as a large graph."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """For code that makes many objects and keeps them all, which the collector would scan again and again."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()
