"""Libraries that are installed only with an extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import Error


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Wrap the imports of an extra's libraries, so that a missing one says how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise Error(f'this needs {error.name}: run `pip install ".[{extra}]"` in the Statewise folder') from None
