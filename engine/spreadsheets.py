"""Text in a CSV file that must stay text. As in a spreadsheet's own cells, an apostrophe before it says so."""

import re
from typing import Final

BLANKS: Final = ("na", "n/a", "#n/a", "<na>", "nan", "null", ".")
"""What a cell may say, in any letter case, when it has no value."""

_FORMULA: Final = re.compile(r"'*[=+\-@].*", re.DOTALL)
_VALUE: Final = re.compile(rf"'*([\d.,]+(e[+-]?\d+)?|true|false|{'|'.join(map(re.escape, BLANKS))})", re.IGNORECASE)


def guarded_name(name: str) -> str:
    """A heading that a spreadsheet will not run as a formula."""
    return f"'{name}" if _FORMULA.fullmatch(name) else name


def guarded(text: str) -> str:
    """A cell that will be taken neither for a formula nor for a number or a blank."""
    return f"'{text}" if _VALUE.fullmatch(text) else guarded_name(text)


def unguarded(cell: str) -> str:
    return cell[1:] if guarded(cell[1:]) == cell else cell
