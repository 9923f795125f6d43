"""Running a script for a person who can press Ctrl-C."""

from collections.abc import Iterator

from ..dsl.results import Result
from ..dsl.session import Session
from ..dsl.source import Source


def results_of(source: Source, session: Session) -> Iterator[Result]:
    """A search that is interrupted still gives what it found. What comes after it must not run."""
    for result in session.stream(source):
        yield result
        if getattr(result, "interrupted", False):
            raise KeyboardInterrupt
