"""Files of rows. Each source shows the chosen columns to duckdb as `raw`, named by position: c0, c1, ..."""

import glob
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Final, Protocol

import pyarrow as pa
from duckdb import DuckDBPyConnection

from ....engine.errors import Error
from ....engine.logs.layout import Layout
from .delimited import Delimited

_SIGNATURES: Final = {b"PAR1": "Parquet", b"PK\x03\x04": "a workbook or an archive", b"\xd0\xcf\x11\xe0": "a workbook"}


class Table(Protocol):
    spells_blanks: bool
    """Whether a word such as NA stands for a blank among categories too. Typed formats have nulls for that."""

    @property
    def header(self) -> Sequence[str]: ...

    def show(self, database: DuckDBPyConnection, layout: Layout) -> None: ...


def open_files(pattern: Path, folder: Path, expected: Collection[str]) -> Table:
    """`pattern` is a file, or a glob whose part below `folder` has wildcards."""
    paths = [pattern]
    if not pattern.exists():
        relative = pattern.relative_to(folder) if pattern.is_relative_to(folder) else pattern
        paths = [folder / name for name in sorted(glob.glob(str(relative), root_dir=folder, recursive=True))]  # noqa: PTH207
    if pattern.is_dir():
        raise Error(f"{pattern} is a folder", help=f'name its files, as in "{pattern.name}/*.parquet"')
    if not (paths := [path for path in paths if path.is_file()]):
        raise Error(f"there is no file {pattern}", help="paths are relative to the script")
    kinds = {_kind(path): path for path in paths}
    for kind in kinds.keys() - {"Parquet", "text"}:
        raise Error(f"{kinds[kind]} is {kind}", help="save the table as CSV or Parquet")
    if len(kinds) > 1:
        raise Error(f"{kinds['Parquet']} is Parquet, and {kinds['text']} is not", help="narrow the pattern")
    return Parquet(paths) if "Parquet" in kinds else Delimited(paths, expected)


def _kind(path: Path) -> str:
    with path.open("rb") as file:
        return _SIGNATURES.get(file.read(4), "text")


class Parquet:
    spells_blanks = False

    def __init__(self, paths: Sequence[Path]) -> None:
        from pyarrow.parquet import read_schema

        self.paths = [path.absolute() for path in paths]
        with pa.OSFile(str(self.paths[0])) as file:
            self.header = read_schema(file).names

    def show(self, database: DuckDBPyConnection, layout: Layout) -> None:
        # Left to itself, duckdb would expand the paths again, take columns from the names of folders,
        # and round later files to the first one's types.
        paths = [glob.escape(str(path)) for path in self.paths]
        database.read_parquet(paths, hive_partitioning=False, union_by_name=True).create_view("files")
        database.execute(f"CREATE VIEW raw AS SELECT {', '.join(f'#{c + 1} AS c{c}' for c in layout.used)} FROM files")
