"""The one exception that a user's mistake raises."""

from collections.abc import Iterable
from typing import Protocol


class Place(Protocol):
    """Where something was written. The engine carries places for its errors and never looks inside."""

    @property
    def file(self) -> str: ...
    @property
    def line(self) -> int: ...
    @property
    def column(self) -> int: ...
    def excerpt(self, help: str | None) -> str: ...


class Error(Exception):
    """A mistake in a script or a model: its cause, its place, and a suggested fix."""

    def __init__(self, message: str, place: Place | None = None, help: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.help = help

    @property
    def file(self) -> str | None:
        return self.place.file if self.place else None

    @property
    def line(self) -> int | None:
        return self.place.line if self.place else None

    @property
    def column(self) -> int | None:
        return self.place.column if self.place else None

    def to_dict(self) -> dict[str, str | int | None]:
        """Plain data, as `cg run --json` prints it."""
        return {"error": self.message, "help": self.help, "file": self.file, "line": self.line, "column": self.column}

    def __str__(self) -> str:
        if self.place:
            return f"{self.message}\n{self.place.excerpt(self.help)}"
        return f"{self.message}\n  = help: {self.help}" if self.help else self.message


class ParseError(Error):
    """All the syntax errors of a script. Its own message and place are those of the first."""

    errors: tuple[Error, ...]

    def __str__(self) -> str:
        return "\n\nerror: ".join(map(str, self.errors))


def closest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` is most likely a slip for."""
    from difflib import get_close_matches

    spellings = {candidate.casefold(): candidate for candidate in known}
    matches = get_close_matches(word.casefold(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None
