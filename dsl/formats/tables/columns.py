"""Questions about all the cells of one column.

No text from the user enters SQL: columns are called by position, and values stay in Arrow.
"""

from functools import cached_property
from typing import Any, Final

from duckdb import DuckDBPyConnection

from ....engine.errors import Error
from ....engine.logs.layout import Layout
from ....engine.logs.rows import moment
from ....engine.model.terms import quoted

WHOLE_TYPES: Final = {"boolean", "tinyint", "smallint", "integer", "bigint", "utinyint", "usmallint", "uinteger"}
BLANKS: Final = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", ".")
_GLANCE: Final = 50_000


class RawColumn:
    def __init__(self, database: DuckDBPyConnection, layout: Layout, position: int, kind: str, rows: int) -> None:
        self.database, self.layout, self.position, self.kind = database, layout, position, kind
        self.rows, self.is_verbatim = rows, position in layout.verbatim
        self.sql = f"c{position}"
        self.trimmed = f"trim({self.sql}::VARCHAR, ' \t\xa0')"
        self.text = f"CASE WHEN lower({self.trimmed}) NOT IN {BLANKS} THEN {self.trimmed} END"
        """SQL for a cell without its padding, or NULL for a blank."""

    @cached_property
    def source(self) -> str:
        """A table with all its values. Where they repeat, that has each just once, which makes questions cheap."""
        if self.kind not in ("varchar", "enum") or self.rows < _GLANCE:
            return "raw"
        glance = f"SELECT count(DISTINCT {self.sql}) FROM (SELECT {self.sql} FROM raw LIMIT {_GLANCE})"
        if 2 * self.database.execute(glance).fetchall()[0][0] > _GLANCE:
            return "raw"
        self.database.execute(f"CREATE TABLE values_{self.sql} AS SELECT DISTINCT {self.sql} FROM raw")
        return f"values_{self.sql}"

    def has(self, condition: str) -> bool:
        return bool(self.database.execute(f"SELECT 1 FROM {self.source} WHERE {condition} LIMIT 1").fetchall())

    def example(self, condition: str) -> str | None:
        """The first cell that meets a condition, and where it is."""
        if not self.has(condition):
            return None
        keys = (self.layout.id, self.layout.time)
        place = ", ".join("NULL" if key in (None, self.position) else f"c{key}::VARCHAR" for key in keys)
        query = f"SELECT {self.sql}::VARCHAR, {place} FROM raw WHERE {condition} LIMIT 1"
        row: Any = self.database.execute(query).fetchone()
        return repr(row[0][:80]) + (f" in {moment(row[1], row[2])}" if row[1] else "")

    def simplified(self, sql: str) -> str:
        """The bare column, if cleaning it in this way changes nothing."""
        is_needed = self.kind != "varchar" or self.has(f"{sql} IS DISTINCT FROM {self.sql}")
        return sql if is_needed else self.sql

    @property
    def as_text(self) -> str:
        return f"add `text {quoted(self.layout.header[self.position])}`"

    def fault(self, holds: str, fix: str) -> Error:
        return Error(f"column `{self.layout.header[self.position]}` holds {holds}", help=fix)
