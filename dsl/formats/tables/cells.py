"""What a column's cells mean: numbers, categories, dates or episode names. Each is judged on all of its rows.

No text from the user enters SQL: columns are called by position, and values stay in Arrow.
"""

import unicodedata
from collections.abc import Sequence
from typing import Any, Final, NamedTuple

from duckdb import DuckDBPyConnection

from ....engine.errors import Error
from ....engine.logs.layout import Layout, folded
from ....engine.logs.rows import moment
from ....engine.model.terms import quoted

MAX_CATEGORIES: Final = 100_000

_BLANKS: Final = "('', 'na', 'n/a', '#n/a', '<na>', 'nan', 'null', '.')"
_WHOLE: Final = {"boolean", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
_FRACTIONAL: Final = {"double", "decimal", "hugeint", "ubigint", "uhugeint"}
_COMMA_NUMBER: Final = r"[+-]?\d+,\d+([eE][+-]?\d+)?"
_THOUSANDS: Final = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
_DAYS: Final = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y.%m.%d", "%Y-%m")
_NAMED_MONTHS: Final = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y")
_CLOCKS: Final = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


class Reader(NamedTuple):
    """SQL that gives a column's values. For text, also the category that each distinct value stands for."""

    sql: str
    categories: dict[str, str] | None = None


class Cells:
    def __init__(self, database: DuckDBPyConnection, layout: Layout) -> None:
        self.database, self.layout = database, layout
        raw = database.table("raw")
        self._types = {int(name[1:]): kind.id for name, kind in zip(raw.columns, raw.types, strict=True)}
        self._comma: int | None = None
        self._points: list[int] = []

    def ids(self, column: int) -> str:
        unlike_a_number = f"try_cast(c{column} AS BIGINT)::VARCHAR IS DISTINCT FROM c{column}::VARCHAR"
        if self._types[column] in _WHOLE or not self._example(column, unlike_a_number):
            return f"c{column}::BIGINT"
        text = f"nullif({_trimmed(column)}, '')" if self._types[column] == "varchar" else _text(column)
        if not self._example(column, rf"NOT regexp_full_match({text}, '(0|-?[1-9]\d{{0,17}})(\.0+)?')"):
            return f"split_part({text}, '.', 1)::BIGINT"
        if column not in self.layout.verbatim and (
            total := self._example(column, f"lower({text}) IN ('total', 'totals', 'grand total', 'sum', 'mean')")
        ):
            raise self._fault(
                column, f"{total}, which looks like a summary", f"delete that row, or {self._as_text(column)}"
            )
        return f"nfc_normalize({text})"

    def times(self, column: int) -> str:
        kind, text = self._types[column], _text(column)
        if kind == "date" or kind.startswith("timestamp"):
            return f"c{column}::TIMESTAMP"
        if kind == "interval":
            return f"epoch(c{column})"
        if numbers := self._numbers(column):
            return f"nullif({numbers}, 'nan')" if kind not in _WHOLE else f"c{column}::BIGINT"
        iso = rf"CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]') THEN try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP END"
        readings = [iso, *(_date(text, day) for day in (*_DAYS, *_NAMED_MONTHS))]
        fits = (sql for sql in readings if not self._example(column, f"{text} IS NOT NULL AND {sql} IS NULL"))
        if (first := next(fits, None)) is None:
            none_fit = f"{text} IS NOT NULL AND coalesce({', '.join(readings)}) IS NULL"
            odd = self._example(column, f"{none_fit} AND {_number(column)} IS NULL")
            fault = f"{odd}, which is not a number or a clear date" if odd else "times that are spelt in several ways"
            raise self._fault(column, fault, "write all times as numbers, or all like 2024-01-31")
        for other in () if first is iso else fits:
            if odd := self._example(column, f"{first} <> {other}"):
                raise self._fault(column, f"{odd}, where day or month may come first", "write dates like 2024-01-31")
        return first

    def weights(self, column: int) -> str:
        if numbers := self._numbers(column):
            return numbers
        raise self._fault(column, f"{self._first_word(column)}, which is not a number", "correct that cell")

    def values(self, columns: Sequence[int]) -> list[Reader]:
        """The columns of one variable."""
        is_verbatim = not self.layout.verbatim.isdisjoint(columns)
        if not is_verbatim:
            numbers = [self._numbers(column) for column in columns]
            if all(numbers):
                return [Reader(sql) for sql in numbers if sql]
            if any(self._example(column, f"{_number(column)} IS NOT NULL") for column in columns):
                raise self._mixed(columns[numbers.index(None)])
        readers = [self._categories(column, is_verbatim) for column in columns]
        spellings: dict[str, str] = {}
        for column, reader in () if is_verbatim else zip(columns, readers, strict=True):
            for category in sorted((reader.categories or {}).values()):
                looks = "".join(filter(str.isprintable, folded(category))).rstrip(".")
                if (twin := spellings.setdefault(looks, category)) != category:
                    fix = f"spell it in one way; or, if they do differ, {self._as_text(column)}"
                    raise self._fault(column, f"both {twin!r} and {category!r}", fix)
        return readers

    def check_decimal_marks(self) -> None:
        """Beside decimal commas, 1.234 may be a thousand and more."""
        for column in self._points if self._comma is not None else ():
            self._refuse_thousands(column, ".")

    def _numbers(self, column: int) -> str | None:
        """SQL for the column as numbers, if every cell is one."""
        kind, text = self._types[column], _text(column)
        if kind in _WHOLE:
            return f"c{column}::TINYINT" if kind == "boolean" else f"c{column}"
        if kind in _FRACTIONAL:
            return f"c{column}::DOUBLE"
        if kind == "float":
            return f"c{column}::VARCHAR::DOUBLE"  # so that 0.1 stays equal to a script's 0.1
        if kind in ("list", "array", "struct", "map", "union", "blob"):
            raise self._fault(column, f"values of type {kind}", "a cell must be one number or one category")
        # Most columns pass this first test, which is much the cheaper one.
        if not self._example(column, f"c{column} IS NOT NULL AND try_cast(c{column} AS DOUBLE) IS NULL"):
            self._points.append(column)
            return f"c{column}::DOUBLE"
        if self._first_word(column):
            return None
        if self._example(column, f"contains({text}, ',')"):
            self._comma = column
            if point := self._example(column, f"contains({text}, '.')"):
                raise self._fault(column, f"numbers with commas, and also {point}", "use one decimal mark")
            self._refuse_thousands(column, ",")
        else:
            self._points.append(column)
        return _number(column)

    def _refuse_thousands(self, column: int, mark: str) -> None:
        marked = f"contains({_text(column)}, '{mark}')"
        if not self._example(column, f"{marked} AND NOT regexp_full_match({_text(column)}, '{_THOUSANDS}')") and (
            odd := self._example(column, marked)
        ):
            fault = f"{odd}, where `{mark}` may mark decimals or thousands"
            raise self._fault(column, fault, "save numbers with decimal points, and no mark for thousands")

    def _categories(self, column: int, is_verbatim: bool) -> Reader:
        sql = f"nullif({_trimmed(column)}, '')" if is_verbatim else _text(column)
        query = f"SELECT DISTINCT {sql} AS v FROM raw WHERE v IS NOT NULL LIMIT {MAX_CATEGORIES + 1}"
        found = [value for (value,) in self.database.execute(query).fetchall()]
        if len(found) > MAX_CATEGORIES:
            raise self._fault(column, f"more than {MAX_CATEGORIES:,} categories", "group them, or use numbers")
        if not is_verbatim and (amounts := self._amounts(column)):
            raise amounts
        return Reader(sql, {value: unicodedata.normalize("NFC", value) for value in found})

    def _amounts(self, column: int) -> Error | None:
        """An error if every cell is a number in some dress, such as $1,200.50 or 12%."""
        dressed = rf"regexp_full_match({_text(column)}, '[-+−(]?\p{{Sc}}?[-+ ]?\d[\d.,''\pZ]*[%\p{{Sc}}]?\)?')"  # noqa: RUF001
        if not self._example(column, f"NOT {dressed}") and (odd := self._first_word(column)):
            fix = f"save plain numbers; or, if these are categories, {self._as_text(column)}"
            return self._fault(column, f"{odd}, which is not a plain number", fix)
        return None

    def _mixed(self, column: int) -> Error:
        fix = f"correct that cell or leave it blank; or, if these are categories, {self._as_text(column)}"
        return self._fault(column, f"numbers, and also {self._first_word(column)}", fix)

    def _first_word(self, column: int) -> str | None:
        return self._example(column, f"{_text(column)} IS NOT NULL AND {_number(column)} IS NULL")

    def _example(self, column: int, condition: str) -> str | None:
        """The first cell that meets a condition, and where it is."""
        place = [f"c{c}::VARCHAR" if c not in (None, column) else "NULL" for c in (self.layout.id, self.layout.time)]
        query = f"SELECT c{column}::VARCHAR, {', '.join(place)} FROM raw WHERE {condition} LIMIT 1"
        row: Any = self.database.execute(query).fetchone()
        return row and repr(row[0][:80]) + (f" in {moment(row[1], row[2])}" if row[1] else "")

    def _as_text(self, column: int) -> str:
        return f"add `text {quoted(self.layout.header[column])}`"

    def _fault(self, column: int, holds: str, fix: str) -> Error:
        return Error(f"column `{self.layout.header[column]}` holds {holds}", help=fix)


def _trimmed(column: int) -> str:
    return f"trim(c{column}::VARCHAR, ' \t\xa0')"


def _text(column: int) -> str:
    return f"CASE WHEN lower({_trimmed(column)}) NOT IN {_BLANKS} THEN {_trimmed(column)} END"


def _number(column: int) -> str:
    text = _text(column)
    unusual = (
        f"CASE WHEN lower({text}) = 'true' THEN 1 WHEN lower({text}) = 'false' THEN 0 "
        f"WHEN regexp_full_match({text}, '{_COMMA_NUMBER}') THEN try_cast(replace({text}, ',', '.') AS DOUBLE) "
        f"ELSE try_cast({text} AS DOUBLE) END"
    )
    return f"coalesce(try_cast(c{column}::VARCHAR AS DOUBLE), {unusual})"


def _date(text: str, day: str) -> str:
    """Years need all four digits: 01/02/03 could be read in three ways."""
    formats = ", ".join(f"'{day}{clock}'" for clock in _CLOCKS)
    return rf"CASE WHEN regexp_matches({text}, '\d{{4}}') THEN try_strptime({text}, [{formats}]) END"
