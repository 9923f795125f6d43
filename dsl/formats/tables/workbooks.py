"""The sheets of workbooks."""

import re
from collections.abc import Collection
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Final
from zipfile import ZipFile

import pandas
import pyarrow as pa

from ....engine.errors import Error
from ....engine.series import is_mixed, to_arrow
from ..headers import MAX_TITLE_LINES
from .documents import reading
from .frames import Frame
from .table import known_names

WORKBOOKS: Final = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_DAY: Final = timedelta(days=1)
_NEARBY_DAYS: Final = 366


class Worksheet(Frame):
    """The sheet of a workbook that is named, or else the one whose header fits the model best."""

    spells_blanks = True

    def __init__(self, path: Path, expected: Collection[str], name: str | None) -> None:
        self._path = path
        with reading(path), pandas.ExcelFile(path, engine="calamine") as book:
            if name is not None and name not in book.sheet_names:
                raise Error(f"{path} has no sheet {name!r}", help=f"its sheets are {_listed(book.sheet_names)}")
            sheets = pandas.read_excel(
                book, [name] if name else None, header=None, dtype=object, keep_default_na=False, na_values=""
            )
        fits = {name: _fits(sheet, expected) for name, sheet in sheets.items() if not sheet.empty}
        if not fits:
            raise Error(f"{path} is empty")
        most = max(map(max, fits.values()))
        name, *rivals = (name for name, own in fits.items() if max(own) == most)
        if rivals:
            fix = f"say which: `sheet {name!r}`"
            raise Error(f"the logs in {path} could be on any of the sheets {_listed([name, *rivals])}", help=fix)
        sheet = sheets[name]
        top = fits[name].index(most)
        titles = len(sheet[:top].dropna(how="all"))
        self._notes = [f"of the sheets in {path.name}, only {name!r} was read"] if len(fits) > 1 else []
        self._notes += [f"lines above the header in {path.name}: {titles:,}"] if titles else []
        header = [" ".join(str(cell).splitlines()) for cell in sheet.iloc[top].fillna("")]
        super().__init__(sheet[top + 1 :].dropna(how="all").set_axis(header, axis="columns"))

    def notes(self) -> list[str]:
        return self._notes

    def _from_pandas(self, column: int) -> pa.Array | pa.ChunkedArray:
        """A date in the General format shows as a count of days. It is known by lying near its column's other dates."""
        cells = self._series[column]
        dates = [cell for cell in cells if isinstance(cell, datetime)] if is_mixed(cells) else []
        if not (dates and 2 * len(dates) >= cells.count() and (zero := self._day_zero)):
            return to_arrow(cells)
        low, high = (min(dates) - zero) / _DAY - _NEARBY_DAYS, (max(dates) - zero) / _DAY + _NEARBY_DAYS

        def dated(cell: object) -> object:
            if isinstance(cell, int | float) and max(low, _NEARBY_DAYS) < cell < high:
                return zero + timedelta(milliseconds=round(cell * 86_400_000))
            return cell

        return to_arrow(pandas.Series(list(map(dated, cells)), dtype=object))

    @cached_property
    def _day_zero(self) -> datetime | None:
        """A workbook counts from 1900 or from 1904, and calamine does not say which."""
        if self._path.suffix.lower() not in (".xlsx", ".xlsm"):
            return None
        with reading(self._path), ZipFile(self._path) as book:
            is_late = re.search(rb"date1904=.(1|true)", book.read("xl/workbook.xml"))
        return datetime(1904, 1, 1) if is_late else datetime(1899, 12, 30)


def _fits(sheet: pandas.DataFrame, expected: Collection[str]) -> list[int]:
    return [known_names(map(str, row), expected) for row in sheet[: MAX_TITLE_LINES + 1].itertuples(index=False)]


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))
