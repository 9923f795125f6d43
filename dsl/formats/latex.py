"""A user's text in a LaTeX file, which must compile with no package, and under pdflatex too."""

import re
from typing import Final

from ...engine.model.tex import TexPiece, escaped, pieces

_IN_T1: Final = "ĄąĘęĮįŲųÐðĐđÞþŊŋ«»„‚‹›"  # noqa: RUF001
_IN_ANY_FONT: Final = re.compile(r"(?![ĦħĸĿŀŉŦŧſ])[ -~\u00a0-\u017f\u0218-\u021b–—‘’“”…€]")  # noqa: RUF001
# Braces stop ligatures such as `--`, and a bracket from being read as the option of a line break.
_WORDS: Final = {character: f"{{{character}}}" for character in "[]-*'"} | {'"': r"\texttt{\char34}"}


def latex_text(text: str) -> str:
    return "".join(map(_written, pieces(" ".join(text.splitlines()))))


def latex_math(tex: str) -> str:
    r"""`\text` needs amsmath."""
    return re.sub(r"[^ -~]", lambda match: rf"\textrm{{{latex_text(match[0])}}}", tex.replace(r"\text{", r"\textrm{"))


def beyond_pdflatex(text: str) -> list[str]:
    return list(dict.fromkeys(piece.text for piece in pieces(text) if _is_beyond(piece)))


def _is_beyond(piece: TexPiece) -> bool:
    return piece.math is None and piece.text not in _IN_T1 and not _IN_ANY_FONT.fullmatch(piece.text)


def _written(piece: TexPiece) -> str:
    text, math = piece
    if text in _IN_T1:
        return rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi {text}}}"
    if _is_beyond(piece):
        return rf"{{\ifdefined\Umathchar {escaped(text)}\else?\fi}}"
    return _WORDS.get(text) or (f"${latex_math(math)}$" if math else escaped(text))
