"""The files that a path names, as one table."""

import glob
import re
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from threading import Event
from typing import Final, NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from ....engine.errors import Error
from ....engine.logs.layout import folded
from ....engine.logs.options import LoadOptions
from . import documents, packages, workbooks
from .delimited import Delimited
from .table import COMPRESSIONS, Table

_ARCHIVES: Final = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_HASHED_BYTES: Final = 2**20
_NO_PARTITION: Final = "__HIVE_DEFAULT_PARTITION__"


def open_files(pattern: Path, folder: Path, expected: Collection[str], options: LoadOptions) -> Table:
    """`pattern` is a file, a folder of files, or a glob whose part below `folder` has wildcards."""
    if pattern.is_file():
        return _open(pattern, expected, options)
    root, paths = _several(pattern, folder)
    return _Files([_File(path, _open(path, expected, options), _partition(path, root)) for path in paths])


@contextmanager
def digesting(pattern: Path, folder: Path) -> Iterator[Future[dict[str, str]]]:
    """The SHA-256 of each of those files, by its path below their common folder. They are hashed while they load."""
    is_over = Event()

    def digest(path: Path) -> str:
        hashed = sha256()
        with path.open("rb") as file:
            while not is_over.is_set() and (block := file.read(_HASHED_BYTES)):
                hashed.update(block)
        return hashed.hexdigest()

    def digests() -> dict[str, str]:
        root, paths = (pattern.parent, [pattern]) if pattern.is_file() else _several(pattern, folder)
        return {"/".join(path.parts[len(root.parts) :]): digest(path) for path in paths}

    with ThreadPoolExecutor(1) as pool:
        try:
            yield pool.submit(digests)
        finally:
            is_over.set()


def _several(pattern: Path, folder: Path) -> tuple[Path, list[Path]]:
    """The folder that they all lie under, and the files."""
    if pattern.is_dir():
        root = pattern
        # Writers of partitioned tables keep their own records under such names.
        paths = [p for p in root.rglob("*") if not any(re.match(r"\.|_[^=]*$", s) for s in p.relative_to(root).parts)]
    else:
        relative = pattern.relative_to(folder) if pattern.is_relative_to(folder) else pattern
        root = folder / next((parent for parent in relative.parents if not glob.has_magic(str(parent))), "")
        paths = [folder / name for name in glob.glob(str(relative), root_dir=folder, recursive=True)]  # noqa: PTH207
    if not (paths := sorted((path for path in paths if path.is_file()), key=_naturally)):
        fault = f"{pattern} holds no files" if pattern.is_dir() else f"there is no file {pattern}"
        raise Error(fault, help="paths are relative to the script")
    return root, paths


def _open(path: Path, expected: Collection[str], options: LoadOptions) -> Table:
    extension = (path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path).suffix.lower()
    if extension in workbooks.WORKBOOKS:
        return workbooks.Worksheet(path, expected, options.sheet)
    if extension in documents.R_FILES:
        return documents.open_r(path, options)
    if options.sheet:
        raise Error(f"{path} is not a workbook, and has no sheets", help="delete the option `sheet`")
    if extension in packages.READERS:
        return packages.PackageFile(path, extension, options.encoding)
    if extension in documents.READERS:
        return documents.open_document(path, extension, options.encoding)
    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"PAR1":
        from .parquet import Parquet

        return Parquet(path)
    if signature in _ARCHIVES:
        raise Error(f"{path} is a workbook or an archive", help="give it a workbook's extension, or unpack it")
    return Delimited(path, expected, options.encoding)


def _naturally(path: Path) -> list[str | int]:
    """So that part-2 comes before part-10."""
    return [int(piece) if piece.isdecimal() else piece for piece in re.split(r"(\d+)", str(path))]


def _partition(path: Path, root: Path) -> dict[str, str | None]:
    """The columns that folders such as `year=2024` stand for."""
    pairs = (name.split("=", 1) for name in path.parent.parts[len(root.parts) :] if "=" in name)
    return {unquote(name): None if value == _NO_PARTITION else unquote(value) for name, value in pairs}


class _File(NamedTuple):
    path: Path
    table: Table
    partition: dict[str, str | None]

    @property
    def header(self) -> list[str]:
        return [*self.table.header, *(name for name in self.partition if name not in self.table.header)]


class _Files(Table):
    """One file after another. Their columns are matched by name, and each keeps its own type."""

    def __init__(self, files: Sequence[_File]) -> None:
        self._files = files
        first = files[0]
        for file in files:
            if type(file.table) is not type(first.table):
                raise Error(f"{first.path} and {file.path} differ in format", help="narrow the pattern, as in `*.csv`")
        self.separator = first.table.separator
        self.spells_blanks = first.table.spells_blanks
        counts = [file.table.rows for file in files if file.table.rows is not None]
        self.rows = sum(counts) if len(counts) == len(files) else None
        self._headers = [file.header for file in files]
        known = set(map(folded, first.header))
        later = {folded(name): name for header in self._headers for name in header if folded(name) not in known}
        self.header = [*first.header, *later.values()]

    def types(self, column: int) -> set[pa.DataType]:
        kinds = set()
        for number, file in enumerate(self._files):
            own = self._position(number, column)
            kinds |= file.table.types(own) if own < len(file.table.header) else {pa.string()}
        return kinds

    def chunks(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]:
        for number, (_, table, partition) in enumerate(self._files):
            own = [self._position(number, column) for column in columns]
            stored = [position for position in own if position < len(table.header)]
            for chunk in table.chunks(stored or [0]):
                arrays = dict(zip(stored, chunk, strict=False))
                for position in set(own).difference(stored):
                    value = partition[self._headers[number][position]]
                    arrays[position] = pa.repeat(pa.scalar(value, pa.string()), len(chunk[0]))
                yield [arrays[position] for position in own]

    def is_typed(self, column: int) -> bool:
        own = ((file.table, self._position(number, column)) for number, file in enumerate(self._files))
        return all(position >= len(table.header) or table.is_typed(position) for table, position in own)

    def codes(self, column: int) -> set[tuple[str, float]]:
        own = ((file.table, self._position(number, column)) for number, file in enumerate(self._files))
        return {pair for table, position in own if position < len(table.header) for pair in table.codes(position)}

    def is_complete(self, column: int) -> bool:
        found = (self._matches(number, column) for number in range(len(self._files)))
        return all(
            len(own) == 1 and file.table.is_complete(own[0]) for file, own in zip(self._files, found, strict=True)
        )

    def notes(self) -> list[str]:
        return [note for file in self._files for note in file.table.notes()]

    def _matches(self, number: int, column: int) -> list[int]:
        header, name = self._headers[number], self.header[column]
        if header[: column + 1] == self.header[: column + 1]:
            return [column]
        alike = [position for position, title in enumerate(header) if folded(title) == folded(name)]
        return [position for position in alike if header[position] == name] or alike

    def _position(self, number: int, column: int) -> int:
        if len(found := self._matches(number, column)) != 1:
            fault = f"{self._files[number].path} has {len(found) or 'no'} columns named `{self.header[column]}`"
            raise Error(fault, help="give all files one header")
        return found[0]
