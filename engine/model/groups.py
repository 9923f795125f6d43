"""Many variables under one name, so that nobody has to type them or read them."""

import re
from collections.abc import Collection, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Final

from .expressions import Category
from .terms import Term, quoted

Members = tuple[Term | Category, ...]
"""Variables, and patterns."""

_MOST_LISTED: Final = 12
_MOST_IN_TEXT: Final = 20
_FEW: Final = 5
_TERM: Final = re.compile(r'((?:[^\W\d]\w*+|"(?:[^"]|"")*+"))(\[[^\]\s]*+\])?')
_LIST: Final = re.compile(rf"(?<!\w){_TERM.pattern}(?:, {_TERM.pattern})++")


def members_of(group: Members, variables: Collection[str]) -> list[Term]:
    found: list[Term] = []
    for member in group:
        if isinstance(member, Term):
            found.append(member)
        else:
            pattern = member.text.replace("[", "[[]")
            found += (Term(name, exact=True) for name in variables if fnmatchcase(name, pattern))
    return list(dict.fromkeys(found))


def abridged(names: Sequence[str], most: int = _MOST_LISTED) -> str:
    """A short list whole, and a long one as a few members and a count."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:_FEW])} and {len(names) - _FEW:,} more"


def with_short_lists(text: str, groups: Mapping[str, Sequence[str]]) -> str:
    """In each list of variables, a group takes the place of all its members at one step, and the rest is abridged."""

    def shortened(listed: re.Match[str]) -> str:
        terms = _TERM.findall(listed[0])
        for group, names in sorted(groups.items(), key=lambda pair: -len(pair[1])):
            for index in dict.fromkeys(index for _, index in terms) if names[1:] else ():
                if (whole := {(quoted(name), index) for name in names}).issubset(terms):
                    terms = list(dict.fromkeys((quoted(group), index) if term in whole else term for term in terms))
        return abridged([name + index for name, index in terms], _MOST_IN_TEXT)

    return _LIST.sub(shortened, text)
