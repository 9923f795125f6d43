"""What a column's cells mean: numbers, categories, dates or episode names. Each is judged on all of its rows."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Final, NamedTuple

from duckdb import DuckDBPyConnection

from ....engine.errors import Error
from ....engine.logs.layout import Layout
from ....engine.model.lookalikes import looks
from .columns import WHOLE_TYPES, RawColumn
from .numerals import Numerals, is_number, is_word

MAX_CATEGORIES: Final = 100_000

_DAYS: Final = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y", "%Y.%m.%d", "%Y-%m")
_NAMED_MONTHS: Final = ("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y", "%b %Y", "%B %Y")
_CLOCKS: Final = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


class Reader(NamedTuple):
    """SQL that gives a column's values. For text, also the category that each spelling stands for."""

    sql: str
    categories: dict[str, str] | None = None


class Cells:
    def __init__(self, database: DuckDBPyConnection, layout: Layout, spells_blanks: bool) -> None:
        raw = database.table("raw")
        kinds = {int(name[1:]): kind.id for name, kind in zip(raw.columns, raw.types, strict=True)}
        self.rows, self._spells_blanks = len(raw), spells_blanks
        self._columns = {k: RawColumn(database, layout, k, kind, self.rows) for k, kind in kinds.items()}
        self._numerals = Numerals([column for position, column in self._columns.items() if position != layout.id])

    def ids(self, position: int) -> str:
        column = self._columns[position]
        unlike_a_number = f"try_cast({column.sql} AS BIGINT)::VARCHAR IS DISTINCT FROM {column.sql}::VARCHAR"
        if column.kind in WHOLE_TYPES or not column.has(unlike_a_number):
            return f"{column.sql}::BIGINT"
        text = column.sql if column.kind == "varchar" else column.text
        if column.kind == "varchar" and column.has(f"NOT regexp_full_match({text}, '[!-~]+')"):
            text = f"nullif(nfc_normalize({column.trimmed}), '')"
        if not column.has(rf"NOT regexp_full_match({text}, '(0|-?[1-9]\d{{0,17}})(\.0+)?')"):
            return f"split_part({text}, '.', 1)::BIGINT"
        is_summary = f"lower({text}) IN ('total', 'totals', 'grand total', 'sum', 'mean')"
        if not column.is_verbatim and (total := column.example(is_summary)):
            raise column.fault(f"{total}, which looks like a summary", f"delete that row, or {column.as_text}")
        return text

    def times(self, position: int) -> str:
        column = self._columns[position]
        if column.kind == "date" or column.kind.startswith("timestamp"):
            return f"{column.sql}::TIMESTAMP"
        if column.kind == "interval":
            return f"epoch({column.sql})"
        if numbers := self._numerals.sql(column):
            return f"{column.sql}::BIGINT" if column.kind in WHOLE_TYPES else f"nullif({numbers}, 'nan')"
        text = column.simplified(column.text)
        iso = rf"CASE WHEN regexp_matches({text}, '^\d{{4}}[-/]') THEN try_cast({text} AS TIMESTAMPTZ)::TIMESTAMP END"
        readings = [iso, *(_date(text, day) for day in (*_DAYS, *_NAMED_MONTHS))]
        fits = (sql for sql in readings if not column.has(f"{text} IS NOT NULL AND {sql} IS NULL"))
        if (first := next(fits, None)) is None:
            odd = column.example(f"{is_word(column)} AND coalesce({', '.join(readings)}) IS NULL")
            fault = f"{odd}, which is not a number or a clear date" if odd else "times that are spelt in several ways"
            raise column.fault(fault, "write all times as numbers, or all like 2024-01-31")
        for other in () if first is iso else fits:
            if odd := column.example(f"{first} <> {other}"):
                raise column.fault(f"{odd}, where day or month may come first", "write dates like 2024-01-31")
        return first

    def weights(self, position: int) -> str:
        if numbers := self._numerals.sql(self._columns[position]):
            return numbers
        raise _not_all_numbers(self._columns[position], "correct that cell")

    def values(self, positions: Sequence[int]) -> list[Reader]:
        """The columns of one variable."""
        columns = [self._columns[position] for position in positions]
        is_verbatim = any(column.is_verbatim for column in columns)
        if not is_verbatim:
            numbers = [self._numerals.sql(column) for column in columns]
            if all(numbers):
                return [Reader(sql) for sql in numbers if sql]
            if any(column.has(is_number(column)) for column in columns):
                odd = columns[numbers.index(None)]
                fix = f"correct that cell or leave it blank; or, if these are categories, {odd.as_text}"
                raise _not_all_numbers(odd, fix)
        readers = [_categories(column, is_verbatim, self._spells_blanks) for column in columns]
        spellings: dict[str, str] = {}
        for column, reader in () if is_verbatim else zip(columns, readers, strict=True):
            for category in sorted((reader.categories or {}).values()):
                if (twin := spellings.setdefault(looks(category).casefold(), category)) != category:
                    fix = f"spell it in one way; or, if they do differ, {column.as_text}"
                    raise column.fault(f"both {twin!r} and {category!r}", fix)
        return readers


def _categories(column: RawColumn, is_verbatim: bool, spells_blanks: bool) -> Reader:
    keeps_words = is_verbatim or (not spells_blanks and column.kind in ("varchar", "enum"))
    spelt, meant = f"{column.sql}::VARCHAR", f"nullif({column.trimmed}, '')" if keeps_words else column.text
    query = f"SELECT DISTINCT {spelt}, {meant} AS v FROM {column.source} WHERE v IS NOT NULL LIMIT {MAX_CATEGORIES + 1}"
    found = column.database.execute(query).fetchall()
    if len(found) > MAX_CATEGORIES:
        raise column.fault(f"more than {MAX_CATEGORIES:,} categories", "group them, or use numbers")
    if found and not is_verbatim and all(re.fullmatch(r"[-+]?\d[\d.,]*\s?%", value) for _, value in found):
        fix = f"save plain numbers, such as 0.12 for 12%; or, if these are categories, {column.as_text}"
        raise column.fault(f"{column.example(is_word(column))}, which is not a plain number", fix)
    return Reader(spelt, {spelling: unicodedata.normalize("NFC", value) for spelling, value in found})


def _not_all_numbers(column: RawColumn, fix: str) -> Error:
    if word := column.example(is_word(column)):
        return column.fault(f"numbers, and also {word}", fix)
    comma, point = (column.example(f"contains({column.text}, '{mark}')") for mark in ",.")
    return column.fault(f"both {comma} and {point}", "use one decimal mark")


def _date(text: str, day: str) -> str:
    """Years need all four digits: 01/02/03 could be read in three ways."""
    formats = ", ".join(f"'{day}{clock}'" for clock in _CLOCKS)
    return rf"CASE WHEN regexp_matches({text}, '\d{{4}}') THEN try_strptime({text}, [{formats}]) END"
