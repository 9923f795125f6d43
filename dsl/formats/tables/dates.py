"""Dates and times of day, spelt as `strptime` formats say. A week, a month or a quarter is its first moment."""

import re
from collections.abc import Sequence
from typing import Final

import numpy as np
import pandas

from ....engine.arrays import Array
from ....engine.errors import Error

ISO: Final = "ISO8601"
_QUARTER: Final = "%q"

# These are tried on what is left of a cell without its time of day, and with a space for each run of punctuation.
_NUMBERED: Final = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%y %m %d", "%Y %m", "%m %Y", "%Ym%m")
_NAMED: Final = (
    "%d %b %Y",
    "%d %b %y",
    "%b %d %Y",
    "%b %d %y",
    "%Y %b %d",
    "%b %Y",
    "%Y %b",
    "%d%b%Y",
    "%d%b%y",
    "%b%Y",
)
_PERIODS: Final = ("%G W%V", "%GW%V", "%G W%V %u", "%Y Q%q", "%YQ%q", "Q%q %Y")
USUAL: Final = (ISO, *_NUMBERED, *_NAMED, *(name.replace("%b", "%B") for name in _NAMED), *_PERIODS, "%Y%m%d")

_CLOCK: Final = re.compile(
    r"[ T:,]+([01]?\d|2[0-4])(:[0-5]\d)(:[0-5]\d(?:\.\d+)?)?\s*(?:([ap])\.?m\.?)?$", re.IGNORECASE
)


def usual_dates(spellings: Sequence[str], form: str) -> Array:
    """In one of the `USUAL` forms, with NaT for those that are not."""
    if form == ISO:
        return _parsed([cell if re.match(r"\d{4}[-/]", cell) else "" for cell in spellings], form)
    clocks = [_CLOCK.search(cell) for cell in spellings]
    days = (cell[: clock.start()] if clock else cell for cell, clock in zip(spellings, clocks, strict=True))
    dates = formatted_dates([re.sub(r"[\s,./-]+", " ", day) for day in days], form)
    return np.asarray(dates + np.array([_since_midnight(clock) for clock in clocks], "m8[us]"))


def formatted_dates(spellings: Sequence[str], form: str) -> Array:
    if _QUARTER in form:
        dates = _parsed(spellings, form.replace(_QUARTER, "%m")).astype("M8[M]")
        quarters = dates - dates.astype("M8[Y]")
        return np.where(quarters < np.timedelta64(4, "M"), dates + 2 * quarters, np.datetime64("NaT")).astype("M8[us]")
    if re.search("%[VUW]", form) and not re.search("%[uwaA]", form):  # strptime ignores a week with no day.
        return _parsed([f"{cell} 1" for cell in spellings], f"{form} %u")
    return _parsed(spellings, form)


def _parsed(spellings: Sequence[str], form: str) -> Array:
    # pandas reads these two words, whatever the format.
    cells = [cell if cell not in ("now", "today") else "" for cell in spellings]
    try:
        dates = pandas.to_datetime(cells, format=form, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise Error(f"{form!r} is not a format for times: {error}", help="write, say, `format '%d.%m.%Y'`") from None
    return np.asarray(dates.tz_localize(None).to_numpy("M8[us]"))


def _since_midnight(clock: re.Match[str] | None) -> int:
    """In microseconds."""
    if clock is None:
        return 0
    hours, minutes, seconds, half = clock.groups()
    hour = int(hours) if half is None else int(hours) % 12 + (12 if half.lower() == "p" else 0)
    return round(1e6 * (3600 * hour + 60 * int(minutes[1:]) + (float(seconds[1:]) if seconds else 0)))
