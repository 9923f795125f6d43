"""A report leaves the machine. So it holds no episode's id, no row's values, and no folder's name."""

import re
from collections.abc import Iterator
from dataclasses import fields, replace
from itertools import filterfalse
from pathlib import PureWindowsPath
from typing import Any, Final

from ..results.base import Record, Result
from ..results.learning import Finding
from ..results.logs import Loaded

FEWEST_EPISODES: Final = 5
"""The value of a smaller subgroup all but gives its rows away."""

_ROOT: Final = r"(?:~?/|[A-Za-z]:[\\/]|\\\\)"
_QUOTED: Final = r'"(?:[^"\n]|"")*"'
_TOKEN: Final = re.compile(
    rf"(?P<learned>\blearned\s*(?:{_QUOTED}|\w+)\s*from\s*){_QUOTED}|#.*|'(?:[^'\n]|'')*'|{_QUOTED}", re.I
)
_QUOTED_FOLDER: Final = re.compile(rf'(?<=^"){_ROOT}.*[\\/]')
_BARE_FOLDER: Final = re.compile(rf"(?<![\w.:/)\]]){_ROOT}(?:[^\s\\/]+[\\/])+")


def public_script(text: str) -> str:
    """Absolute paths keep only the file's name. What `learned g from` holds is a digest of each of some episodes."""

    def public(token: re.Match[str]) -> str:
        if token["learned"]:
            return f'{token["learned"]}"…"'
        folder = _BARE_FOLDER if token[0].startswith("#") else _QUOTED_FOLDER
        return folder.sub("…/", token[0])

    return _TOKEN.sub(public, text)


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # This class knows both kinds of slash.


def without_folders(result: Result) -> Result:
    written = {"path": file_name(path)} if (path := getattr(result, "path", None)) else {}
    changes: dict[str, Any] = {"query": public_script(result.query), **written}
    return replace(result, **changes)


def public_result(result: Result, origin: Result | None, is_subgroup: bool) -> tuple[Result | None, list[str]]:
    """What may be shown of it, if anything, and a remark on each thing that is held back."""
    ids = _id_variables(origin)

    def is_telling(row: Any) -> bool:
        group, episodes = getattr(row, "group", {}), getattr(row, "episodes", None)
        labels = " ".join([*group, getattr(row, "member", ""), *getattr(row, "reads", ())])
        if any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", labels) for name in ids):
            return True
        return bool(group or is_subgroup) and episodes is not None and episodes < FEWEST_EPISODES

    withheld = []
    if any(finding.cells for finding in _findings(result)):
        withheld.append("the unsupported states are not listed here, since each may be one row's values")
    tables = {name: own for name in ("rows", "arms", "tables") if isinstance(own := getattr(result, name, None), tuple)}
    kept: dict[str, Any] = {name: tuple(filterfalse(is_telling, own)) for name, own in tables.items()}
    is_whole_telling = is_subgroup and is_telling(result)
    if is_whole_telling or any(len(kept[name]) < len(own) for name, own in tables.items()):
        withheld.append(f"what names an episode, or rests on fewer than {FEWEST_EPISODES}, is left out here")
        if is_whole_telling or not any(kept.values()):
            return None, withheld
        kept |= {"svg": None} if hasattr(result, "svg") else {}
        result = replace(result, **kept)
    return without_folders(_anonymous(result)), withheld


def _id_variables(origin: Result | None) -> list[str]:
    """A model may read the column of ids as a variable too."""
    if not isinstance(origin, Loaded):
        return []
    titles = ("id", origin.roles.get("id", "episode").casefold())
    return [name for name, column in origin.columns.items() if column.casefold() in titles]


def _findings(value: object) -> Iterator[Finding]:
    if isinstance(value, Finding):
        yield value
    if isinstance(value, Record | tuple):
        for part in value if isinstance(value, tuple) else (getattr(value, field.name) for field in fields(value)):
            yield from _findings(part)


def _anonymous(value: Any) -> Any:
    if isinstance(value, tuple) and value and isinstance(value[0], Record):
        return tuple(map(_anonymous, value))
    if not isinstance(value, Record):
        return value
    parts = {field.name: _anonymous(getattr(value, field.name)) for field in fields(value)}
    return replace(
        value, **parts | ({"heaviest": (), "cells": (), "more": False} if isinstance(value, Finding) else {})
    )
