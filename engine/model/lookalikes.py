"""Texts that differ only in how they were typed, so that one is most likely a slip for the other."""

import re
import unicodedata
from typing import Final

_COLOUR: Final = re.compile(r"\x1b\[[\d;]*m")


def looks(text: str) -> str:
    """The same for all such texts. Letter case is kept."""
    plain = unicodedata.normalize("NFKC", _COLOUR.sub("", text))
    return "".join(filter(str.isprintable, plain)).strip().rstrip(".,")
