"""What could be typed next. The grammar says what kind of word fits, and the workspace which words there are."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Final, NamedTuple

from lark import Token

from ...engine.errors import Error
from ...engine.model.expressions import FUNCTIONS
from ...engine.model.terms import quoted
from ..workspace import Workspace
from .manual import pages
from .scanning import choices, scan, words

MAX_VARIABLES: Final = 15
"""With a row that counts the rest, this fills a terminal's menu."""

# The grammar reads every name alike. These keywords say that the names after them are no variables.
_BEFORE_POLICIES: Final = frozenset({"_POLICY", "_POLICY_NAMED", "_VALUE", "_COMPARE", "UNDER", "_ESTIMATE", "_LEARN"})
_BEFORE_PARAMS: Final = frozenset({"_PARAM", "_SWEEP"})
_LIST_PARTS: Final = frozenset({"NAME", "QUOTED", "_COMMA"})

# What the cursor touches: a comment, an open quote or a word. Closed quotes are matched only to be stepped over.
_PIECES: Final = re.compile(r"""#.*|"(?:[^"\n]|"")*+"|'[^'\n]*'|(?P<typed>".*|\w+)""")


class Suggestion(NamedTuple):
    text: str
    kind: str


class Suggestions(NamedTuple):
    typed: str
    """The end of the text, which a suggestion replaces."""
    found: tuple[Suggestion, ...] = ()
    more: int = 0
    """How many more variables fit."""


class Completer:
    """It indexes the variables, so make a new one when the model changes."""

    def __init__(self, workspace: Workspace, limit: int = MAX_VARIABLES) -> None:
        self.workspace = workspace
        self._limit = limit
        self._index = sorted(workspace.variables, key=str.casefold)

    def complete(self, text: str) -> Suggestions:
        """`text` is all that stands before the cursor."""
        typed = ""
        for piece in _PIECES.finditer(text, text.rfind("\n") + 1):
            if piece.end() == len(text):
                if not piece["typed"]:
                    return Suggestions("")
                typed = piece[0]
        tokens = _statement_so_far(text.removesuffix(typed))
        if tokens is None:
            return Suggestions(typed)
        terminals, rules = choices(tokens)
        start = typed.removeprefix('"').replace('""', '"')
        paths = self._paths(start) if "QUOTED" in terminals and "NAME" not in terminals else ()
        kinds = _kinds_of_name(tokens, rules)
        variables, more = self._variables(start) if "variable" in kinds else ([], 0)
        keywords = [] if typed.startswith('"') else _keywords(terminals, rules)
        names = [Suggestion(quoted(name), kind) for name, kind in _starting(start, self._names(kinds))]
        return Suggestions(typed, (*paths, *names, *variables, *_starting(start, keywords)), more)

    def _names(self, kinds: set[str]) -> Iterator[Suggestion]:
        declared = self.workspace.declared
        if "state" in kinds:
            yield from (Suggestion(name, "state") for name in declared.states)
        if "policy" in kinds:
            yield from (Suggestion(name, "policy") for name in ("null", *declared.policies))
        if "param" in kinds:
            yield from (Suggestion(name, "param") for name in declared.model.params)

    def _variables(self, start: str) -> tuple[list[Suggestion], int]:
        index = self._index
        model = self.workspace.declared.model
        folded = start.casefold()
        first, end = (bisect_left(index, bound, key=str.casefold) for bound in (folded, folded + "\U0010ffff"))
        roles = {term.name: "action" for term in model.actions} | {term.name: "latent" for term in model.latents}
        shown = index[first : min(end, first + self._limit)]
        return [Suggestion(quoted(name), roles.get(name, "variable")) for name in shown], end - first - len(shown)

    def _paths(self, start: str) -> Iterator[Suggestion]:
        folder, slash, stem = start.rpartition("/")
        with suppress(OSError, ValueError, Error):
            for entry in sorted(self.workspace.files.path(folder + slash).iterdir()):
                if entry.name.startswith(stem) and (stem or not entry.name.startswith(".")):
                    opened = '"' + (folder + slash + entry.name).replace('"', '""')
                    yield Suggestion(f"{opened}/", "folder") if entry.is_dir() else Suggestion(f'{opened}"', "file")


def _statement_so_far(text: str) -> list[Token] | None:
    # A modifier such as `sharp` is a keyword only before a name, so try the text with one.
    with_name = scan(text + "x").unfinished
    return with_name[:-1] if with_name and with_name[-1] == "x" else scan(text).unfinished


def _kinds_of_name(tokens: list[Token], rules: frozenset[str]) -> set[str]:
    if "atom" in rules:
        return {"variable", "param"}
    if "term" not in rules:
        return set()
    opener = next((token.type for token in reversed(tokens) if token.type not in _LIST_PARTS), None)
    if opener in _BEFORE_POLICIES:
        return {"policy", "state"} if "definition" in rules else {"policy"}
    if opener in _BEFORE_PARAMS:
        return {"param"}
    if "definition" not in rules:
        return {"variable"}
    return {"state"} | (
        {"variable"} if rules & {"terms", "ends"} else {"policy"} if opener in ("_IDENTIFY", "_VERIFY") else set()
    )


def _keywords(terminals: frozenset[str], rules: frozenset[str]) -> list[Suggestion]:
    found = {Suggestion(word, "keyword") for terminal in terminals for word in words(terminal)}
    if "atom" in rules:
        found |= {Suggestion(f"{name}(", ", ".join(arguments)) for name, arguments in FUNCTIONS.items()}
    if "topic" in rules:
        found |= {Suggestion(page.title, "topic") for page in pages()}
    return sorted(found)


def _starting(start: str, suggestions: Iterable[Suggestion]) -> list[Suggestion]:
    folded = start.casefold()
    return [suggestion for suggestion in suggestions if suggestion.text.casefold().startswith(folded)]
