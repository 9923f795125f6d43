"""R's `.rds` and `.rda`. The library reads R's objects, and leaves it to us what its classes for time mean."""

import warnings
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas

from ....engine.errors import Error

_UNITS: Final = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}


def read_r(path: Path, encoding: str | None, name: str | None) -> pandas.DataFrame:
    """`name` picks one of the data frames of a workspace."""
    import rdata

    with warnings.catch_warnings(action="ignore"):  # Of classes, such as a tibble's, that add nothing to a cell.
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
        sequences = {**rdata.parser.DEFAULT_ALTREP_MAP, b"compact_intseq": _sequence}
        parsed = rdata.parser.parse_file(path, altrep_constructor_dict=sequences)
        found = rdata.conversion.convert(parsed, classes, default_encoding=encoding or "utf-8")
    objects = {path.stem: found} if path.suffix.lower() == ".rds" else found
    frames = {str(key): value for key, value in objects.items() if isinstance(value, pandas.DataFrame)}
    if not frames:
        raise Error(f"{path} holds no data frame", help="save one, as in `saveRDS(as.data.frame(x), path)`")
    if name not in frames and (name or len(frames) > 1):
        fix = f"say which holds the logs: `sheet {next(iter(frames))!r}`"
        raise Error(f"the data frames in {path} are {', '.join(map(repr, frames))}", help=fix)
    return frames[name or next(iter(frames))]


def _sequence(state: Any) -> tuple[Any, Any]:
    """Such as `3:1`. rdata 1.1 cuts a falling one short."""
    from rdata.parser import DEFAULT_ALTREP_MAP

    count, start, step = map(int, state.value)
    return DEFAULT_ALTREP_MAP[b"compact_intseq"](state)[0], (start + step * np.arange(count)).astype(np.int32)


def _numbers(vector: Any) -> Any:
    return np.ma.filled(np.ma.asarray(vector, float), np.nan)


def _factor(codes: Any, attributes: Mapping[str, Any], ordered: bool) -> pandas.Categorical:
    return pandas.Categorical.from_codes(np.ma.filled(codes, 0) - 1, attributes["levels"], ordered)


def _moments(seconds: Any, attributes: Mapping[str, Any]) -> Any:
    zone = next(iter(attributes.get("tzone", ())), None) or "UTC"
    return pandas.to_datetime(_numbers(seconds), unit="s", utc=True).tz_convert(str(zone)).array


_CLASSES: Final[dict[str | bytes, Any]] = {
    "factor": partial(_factor, ordered=False),
    "ordered": partial(_factor, ordered=True),
    "Date": lambda days, _: pandas.to_datetime(_numbers(days), unit="D").array,
    "POSIXct": _moments,
    "difftime": lambda spans, attributes: pandas.to_timedelta(_numbers(spans), _UNITS[attributes["units"][0]]).array,
    # bit64 keeps each whole number in the bits of a double, with the least for NA.
    "integer64": lambda bits, _: pandas.arrays.IntegerArray(whole := bits.view(np.int64), whole == -(2**63)),
}
