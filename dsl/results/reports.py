"""`report`."""

from .base import Result


class Reported(Result):
    path: str
    results: int
    """How many the page shows."""
