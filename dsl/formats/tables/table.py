"""What every format gives: a header, and columns in chunks."""

import lzma
import string
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Final

import pyarrow as pa

from ....engine.logs.layout import folded

CHUNK_CELLS: Final = 2**21
COMPRESSIONS: Final = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}


class Table(ABC):
    """Columns are called by their position in `header`."""

    header: Sequence[str]
    rows: int | None = None
    """Known only if single columns can be read cheaply, again and again."""
    separator: str | None = None
    """Set for delimited text, whose cells have no types."""
    spells_blanks = False
    """Whether a word such as NA stands for a blank among categories too. Most typed formats have nulls for that."""

    @abstractmethod
    def types(self, column: int) -> set[pa.DataType]:
        """Files may differ in a column's type. Its chunks then do too."""

    @abstractmethod
    def chunks(self, columns: Sequence[int]) -> Iterator[list[pa.Array]]: ...

    def is_typed(self, column: int) -> bool:
        """Whether the column is text only if it was stored as text."""
        return self.separator is None

    def codes(self, column: int) -> set[tuple[str, float]]:
        """Each cell that is the label of a number, with that number. Numbers with no label are spelt out."""
        return set()

    def is_complete(self, column: int) -> bool:
        """Whether every file has the column."""
        return True

    def notes(self) -> list[str]:
        """What was skipped or assumed in the chunks that were read."""
        return []


def decompressed(path: Path) -> IO[bytes]:
    compression = COMPRESSIONS.get(path.suffix.lower())
    return lzma.open(path) if compression == "xz" else pa.input_stream(path, compression)


def chunk_rows(columns: int) -> int:
    return max(1, CHUNK_CELLS // max(1, columns))


def known_names(cells: Iterable[str], expected: Collection[str]) -> int:
    """The header is the line with most of these."""
    names = set(map(folded, set(cells)))
    return sum(name in expected or name.rstrip(string.digits + "[]_. ") in expected for name in names)
