"""Formats that a library reads whole: workbooks, statistical packages' files, Feather and JSON."""

import io
import json
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

import pandas
import pyarrow as pa

from ....engine.errors import Error
from ....engine.logs.options import LoadOptions
from ..headers import MAX_TITLE_LINES
from .frames import Frame
from .r_data import read_r
from .table import decompressed, known_names

WORKBOOKS: Final = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
R_FILES: Final = {".rds", ".rda", ".rdata"}


def _feather(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as stream:
        return pa.ipc.open_file(stream).read_all()


def _json(path: Path, encoding: str | None) -> pandas.DataFrame:
    with decompressed(path) as stream:
        return pandas.DataFrame(json.loads(stream.read().decode(encoding or "utf-8-sig")), dtype=object)


def _json_lines(path: Path, encoding: str | None) -> pandas.DataFrame:
    """Not by pandas' reader, which guesses dates from the names of columns, and rounds long ids beside a null."""
    records = []
    with decompressed(path) as stream, io.TextIOWrapper(stream, encoding or "utf-8-sig") as text:
        for number, line in enumerate(text, 1):
            try:
                records += [json.loads(line)] if line.strip() else []
            except json.JSONDecodeError as error:
                raise Error(
                    f"cannot read line {number} of {path}: {error.msg}", help="write one object a line"
                ) from None
    return pandas.DataFrame(records, dtype=object)


def _sas(path: Path, encoding: str | None) -> pandas.DataFrame:
    """pandas' own reader takes a transport file's 0 for 5e-79."""
    import pyreadstat

    read = pyreadstat.read_xport if path.suffix.lower() == ".xpt" else pyreadstat.read_sas7bdat
    return read(path, encoding=encoding)[0]


READERS: Final[dict[str, Callable[[Path, str | None], Any]]] = {
    **dict.fromkeys((".feather", ".arrow", ".ipc"), lambda path, _: _feather(path)),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
    **dict.fromkeys((".sav", ".zsav"), lambda path, _: pandas.read_spss(path)),
    ".json": _json,
    ".dta": lambda path, _: pandas.read_stata(path),
    **dict.fromkeys((".sas7bdat", ".xpt"), _sas),
}


def open_document(path: Path, extension: str, encoding: str | None) -> Frame:
    with _reading(path):
        return Frame(READERS[extension](path, encoding))


def open_r(path: Path, options: LoadOptions) -> Frame:
    with _reading(path):
        return Frame(read_r(path, options.encoding, options.sheet))


class Worksheet(Frame):
    """The sheet of a workbook that is named, or else the one whose header fits the model best."""

    spells_blanks = True

    def __init__(self, path: Path, expected: Collection[str], name: str | None) -> None:
        with _reading(path), pandas.ExcelFile(path, engine="calamine") as book:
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


def _fits(sheet: pandas.DataFrame, expected: Collection[str]) -> list[int]:
    return [known_names(map(str, row), expected) for row in sheet[: MAX_TITLE_LINES + 1].itertuples(index=False)]


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, names))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """These libraries have no common exception for a damaged file."""
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # About how they call each other.
            yield
    except (Error, MemoryError):
        raise
    except ImportError as error:
        raise ModuleNotFoundError(name=getattr(error.__cause__, "name", error.name)) from None
    except UnicodeError:
        raise Error(f"cannot decode the text in {path}", help="say how, as in `encoding 'cp1252'`") from None
    except Exception as error:
        raise Error(f"cannot read {path}: {error}", help="check that it is what its extension says") from None
