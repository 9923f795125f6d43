"""Tables that look like durations or start-stop rows. To read one as a row a step would give a wrong answer."""

import re
from collections.abc import Iterable
from typing import Final

from ..errors import Error
from ..model.terms import quoted
from .layout import folded

_BOUNDS: Final = (("start", "stop"), ("start", "end"), ("begin", "end"), ("entry", "exit"), ("enter", "exit"))
_AFFIX: Final = r"(?:t|time|day|date)?[_. ]?"
_DURATION: Final = re.compile(
    r"(?:.*[_. ])?(?:t|tte|fu|fup|days|weeks|months|years)(?:[_. ].*)?|.*(?:time|duration|follow.?up|tenure).*"
)


def bounding_pair(titles: Iterable[str]) -> tuple[str, str] | None:
    """Such as `start` and `stop`, `tstart` and `tstop`, or `entry_date` and `exit_date`."""
    by_name = {folded(title): title for title in titles}
    for name, title in by_name.items():
        for begin, end in _BOUNDS:
            if re.fullmatch(f"{_AFFIX}{begin}[_. ]?{_AFFIX}", name) and name.replace(begin, end) in by_name:
                return title, by_name[name.replace(begin, end)]
    return None


def other_layout(titles: Iterable[str]) -> str | None:
    """The option that these unused columns call for, with what it means."""
    titles = list(titles)
    if pair := bounding_pair(titles):
        return f"if each row holds from one time to another, add `begin {quoted(pair[0])}, end {quoted(pair[1])}`"
    title = next((title for title in titles if _DURATION.fullmatch(folded(title))), None)
    return title and as_duration(title)


def as_duration(title: str) -> str:
    return f"if each row is a person who was followed for so long, add `duration {quoted(title)}`"


def not_steps(pair: tuple[str, str], time: str) -> Error:
    other = pair[time == pair[0]]
    return Error(
        f"the columns `{pair[0]}` and `{pair[1]}` look like start-stop rows, which need not be one step each",
        help=f"{other_layout(pair)}; if each is one step, add `skip {quoted(other)}`",
    )
