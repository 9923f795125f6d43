"""Formats that a library reads whole: R's files, Arrow's and JSON."""

import io
import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

import pandas
import pyarrow as pa

from ....engine.errors import Error
from ....engine.logs.options import LoadOptions
from .frames import Frame
from .r_data import read_r
from .table import decompressed

R_FILES: Final = {".rds", ".rda", ".rdata"}


def _arrow(path: Path) -> pa.Table:
    """Arrow's files and its streams go by the same extensions."""
    with decompressed(path) as stream:
        content = stream.read()
    return (pa.ipc.open_file if content.startswith(b"ARROW1") else pa.ipc.open_stream)(content).read_all()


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


READERS: Final[dict[str, Callable[[Path, str | None], Any]]] = {
    **dict.fromkeys((".feather", ".arrow", ".arrows", ".ipc"), lambda path, _: _arrow(path)),
    **dict.fromkeys((".jsonl", ".ndjson"), _json_lines),
    ".json": _json,
}


def open_document(path: Path, extension: str, encoding: str | None) -> Frame:
    with reading(path):
        return Frame(READERS[extension](path, encoding))


def open_r(path: Path, options: LoadOptions) -> Frame:
    with reading(path):
        return Frame(read_r(path, options.encoding, options.sheet))


@contextmanager
def reading(path: Path, column: str | None = None) -> Iterator[None]:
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
        if column:
            raise Error(f"cannot read column `{column}` of {path}: {error}", help="correct that cell") from None
        raise Error(f"cannot read {path}: {error}", help="check that it is what its extension says") from None
