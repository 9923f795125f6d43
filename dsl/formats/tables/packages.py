"""The files of Stata, SPSS and SAS. A value with a label is read as that label, and keeps its code."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Final

import numpy as np
import pandas
import pyarrow as pa

from ....engine.series import to_arrow
from .documents import reading
from .frames import Frame

READERS: Final = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
_PLAIN_FORMAT: Final = re.compile(r"(F|BEST|%-?\d.*|NULL)?[\d.]*")


class PackageFile(Frame):
    """Dates and labels are worked out only for the columns that are read, so that no other can spoil the file."""

    def __init__(self, path: Path, extension: str, encoding: str | None) -> None:
        import pyreadstat

        self._path, self._encoding = path, encoding
        self._is_stata = extension == ".dta"
        self._read = getattr(pyreadstat, READERS[extension])
        self._codes: dict[int, dict[str, float]] = {}
        with reading(path):
            frame, self._about = self._read(str(path), encoding=encoding, disable_datetime_conversion=True)
        super().__init__(frame)

    def codes(self, column: int) -> set[tuple[str, float]]:
        self._convert([column])
        return set(self._codes.get(column, {}).items())

    def is_typed(self, column: int) -> bool:
        return True

    def _from_pandas(self, column: int) -> pa.Array | pa.ChunkedArray:
        name, series = self.header[column], self._series[column]
        storage = self._about.readstat_variable_types[name]
        labels = self._about.variable_value_labels.get(name, {})
        if storage == "string":
            return to_arrow(_labelled(series, labels)[0] if labels else series)
        series = series.astype(np.float32 if storage == "float" else float)
        if series.isin([code for code in labels if not isinstance(code, str)]).any():
            series, self._codes[column] = _labelled(series, labels)
        elif not _PLAIN_FORMAT.fullmatch(self._about.original_variable_types[name] or ""):
            series = self._formatted(column)
        elif storage.startswith("int"):
            series = series.astype("Int64")
        return to_arrow(series)

    def _formatted(self, column: int) -> Any:
        """As dates, if its format says so. Only pandas knows Stata's weeks, months and quarters."""
        name = self.header[column]
        with reading(self._path, name):
            if not self._is_stata:
                return self._read(str(self._path), encoding=self._encoding, usecols=[name])[0][name]
            with pandas.read_stata(self._path, convert_categoricals=False, iterator=True) as file:
                return file.read(columns=[list(file.variable_labels())[column]]).iloc[:, 0]


def _labelled(series: Any, labels: Mapping[Any, str]) -> tuple[Any, dict[str, Any]]:
    """The cells as categories, and the code of each label. Values that read alike are told apart by their codes."""
    cells = series.astype("category")
    codes = cells.cat.categories.to_numpy()
    digits = [str(code).removesuffix(".0") for code in codes]
    own = [labels.get(code, "").strip() for code in codes]
    counts = Counter(label or plain for label, plain in zip(own, digits, strict=True))
    words = [
        f"{label} ({plain})" if counts[label] > 1 else label or plain for label, plain in zip(own, digits, strict=True)
    ]
    found = {word: code for word, label, code in zip(words, own, codes.tolist(), strict=True) if label}
    return cells.cat.rename_categories(words), found
