"""Numbers as spreadsheets show them: 1234.5, 1,234.50, 1.234,5, 1 234,5, (7), $5 or TRUE."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Final

from .columns import WHOLE_TYPES, RawColumn

_FRACTIONAL_TYPES: Final = {"double", "decimal", "hugeint", "ubigint", "uhugeint"}
_NESTED_TYPES: Final = {"list", "array", "struct", "map", "union", "blob"}
_OTHER_MARK: Final = {".": ",", ",": "."}
_LOOKALIKES: Final = "\u2212" + "".join(chr(0xFEE0 + ord(c)) for c in "0123456789.,+-"), "-0123456789.,+-"


class Numerals:
    """A column that shows its decimal mark has that one. 1,250 does not, so it goes by the table's other columns."""

    def __init__(self, columns: Sequence[RawColumn]) -> None:
        self._texts = [column for column in columns if column.kind == "varchar" and not column.is_verbatim]
        self._marks, self._is_plain = cache(_possible_marks), cache(_is_plain)

    def sql(self, column: RawColumn) -> str | None:
        """The column as numbers, if every cell is one."""
        if column.kind in WHOLE_TYPES:
            return column.sql + "::TINYINT" * (column.kind == "boolean")
        if column.kind in _FRACTIONAL_TYPES:
            return f"{column.sql}::DOUBLE"
        if column.kind == "float":
            return f"{column.sql}::VARCHAR::DOUBLE"  # so that 0.1 stays equal to a script's 0.1
        if column.kind in _NESTED_TYPES:
            raise column.fault(f"values of type {column.kind}", "a cell must be one number or one category")
        if self._is_plain(column) and not self._may_have_decimal_commas:
            return _plain(column)
        if not (marks := self._marks(column)):
            return None
        dressed = f"{_unusual(column)} AND regexp_matches({column.text}, '\\p{{Sc}}')"
        symbols = f"SELECT DISTINCT regexp_extract({column.text}, '\\p{{Sc}}') FROM {column.source} WHERE {dressed}"
        if column.database.execute(f"{symbols} LIMIT 2").fetchall()[1:]:
            raise column.fault("amounts in several currencies", f"convert them; or, for categories, {column.as_text}")
        return _number(column, marks[0] if len(marks) == 1 else self._settled(column))

    @cached_property
    def _may_have_decimal_commas(self) -> bool:
        return any(self._marks(column) == "," for column in self._texts if not self._is_plain(column))

    def _settled(self, column: RawColumn) -> str:
        shown = {marks for marks in map(self._marks, self._texts) if len(marks) == 1}
        if len(shown) == 1:
            return shown.pop()
        doubtful = f"contains({column.sql}::VARCHAR, ',')" + f" OR contains({column.sql}::VARCHAR, '.')" * bool(shown)
        if odd := column.example(doubtful):
            fix = "save numbers with decimal points, and no mark for thousands"
            raise column.fault(f"{odd}, where the mark may stand for decimals or thousands", fix)
        return "."


def is_word(column: RawColumn) -> str:
    """SQL: whether a cell is filled, and is no number."""
    return f"{column.text} IS NOT NULL AND NOT {is_number(column)}"


def is_number(column: RawColumn) -> str:
    return f"coalesce(isfinite({_number(column, '.')}), isfinite({_number(column, ',')}), false)"


def _possible_marks(column: RawColumn) -> str:
    """The decimal marks with which every cell is a number."""
    # Both conditions start with a test that is cheap, and that few cells of most columns pass.
    suspects = {".": _unusual(column), ",": f"({_unusual(column)} OR contains({column.sql}::VARCHAR, '.'))"}
    unread = "CASE WHEN {} THEN {} IS NOT NULL AND {} IS NULL END"
    return "".join(m for m in ".," if not column.has(unread.format(suspects[m], column.text, _number(column, m))))


def _unusual(column: RawColumn) -> str:
    return f"({column.sql} IS NOT NULL AND {_plain(column)} IS NULL)"


def _is_plain(column: RawColumn) -> bool:
    return not column.has(f"CASE WHEN {_unusual(column)} THEN {column.text} IS NOT NULL END")


def _plain(column: RawColumn, mark: str = ".") -> str:
    """duckdb would read the code 1_2 as twelve."""
    cell = f"{column.sql}::VARCHAR"
    if mark == ",":
        cell = f"CASE WHEN NOT contains({cell}, '.') THEN replace({cell}, ',', '.') END"
    return f"CASE WHEN NOT contains({column.sql}::VARCHAR, '_') THEN try_cast({cell} AS DOUBLE) END"


def _number(column: RawColumn, mark: str) -> str:
    bare = f"translate(lower({column.text}), '{_LOOKALIKES[0]}', '{_LOOKALIKES[1]}')"
    bare = rf"regexp_replace(regexp_replace({bare}, '\pZ?\p{{Sc}}\pZ?', ''), '^\((.*)\)$|^([\d.,]+)-$', '-\1\2')"
    gap = rf"[{_OTHER_MARK[mark]}\pZ''\x{{2019}}]"
    form = rf"[+-]?(\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+)([{mark}]\d+)?(e[+-]?\d+)?"
    dressed = (
        f"CASE WHEN {column.text} IS NULL THEN NULL WHEN regexp_full_match({bare}, '{form}') "
        f"THEN try_cast(replace(regexp_replace({bare}, '{gap}', '', 'g'), ',', '.') AS DOUBLE) "
        f"ELSE CASE lower({column.text}) WHEN 'true' THEN 1 WHEN 'false' THEN 0 END END"
    )
    return f"CASE WHEN {column.sql} IS NOT NULL THEN coalesce({_plain(column, mark)}, {dressed}) END"
