"""How a user's text is written in TeX, in words that pdflatex and MathJax both know."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Final, NamedTuple

_ESCAPED: Final = "#$%&_{}"

GREEK: Final = {
    unicodedata.lookup(f"GREEK {case} LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"\\{name}"
    for case, names in (
        ("SMALL", "alpha beta gamma delta zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon"),
        ("SMALL", "chi psi omega"),
        ("CAPITAL", "Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"),
    )
    for name in names.split()
} | {"ε": r"\varepsilon", "ϵ": r"\epsilon", "φ": r"\varphi", "ϕ": r"\phi", "ς": r"\varsigma", "ϑ": r"\vartheta"}
SIGNS: Final = {
    "≤": r"\leq",
    "≥": r"\geq",
    "≠": r"\neq",
    "≈": r"\approx",
    "±": r"\pm",
    "×": r"\times",  # noqa: RUF001
    "·": r"\cdot",
    "∞": r"\infty",
    "→": r"\to",
    "∂": r"\partial",
    "ℓ": r"\ell",  # noqa: RUF001
    "′": r"\prime",  # noqa: RUF001
    "⋆": r"\star",
    "†": r"\dagger",
}
ACCENTS: Final = {
    "\u0300": r"\grave",
    "\u0301": r"\acute",
    "\u0302": r"\hat",
    "\u0303": r"\tilde",
    "\u0304": r"\bar",
    "\u0306": r"\breve",
    "\u0307": r"\dot",
    "\u0308": r"\ddot",
    "\u030c": r"\check",
    "\u20d7": r"\vec",
}
_MATH: Final = (
    GREEK
    | SIGNS
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # noqa: RUF001
    | {"<": "<", ">": ">", "|": "|", "\\": r"\backslash", "~": r"\sim", "^": r"\wedge", "−": "-", "µ": r"\mu"}  # noqa: RUF001
    | {'"': "''", "`": r"\grave{}"}
)
_OGONEK: Final = "\u0328"
_LAST_LATIN: Final = "\u017f"


class TexPiece(NamedTuple):
    text: str
    math: str | None
    """How math mode writes it, if text mode cannot."""


@lru_cache(maxsize=4096)
def math_text(text: str) -> str:
    r"""For math mode: `age>65` is `{\text{age}{>}\text{65}}`."""
    parts = []
    for is_math, run in groupby(pieces(text), lambda piece: piece.math is not None):
        tex = "".join(piece.math or escaped(piece.text) for piece in run)
        parts.append(tex if is_math else rf"\text{{{tex}}}")
    return parts[0] if len(parts) == 1 else "{" + "".join(parts) + "}"


def math_name(name: str) -> str:
    """A letter is in italics, and a word upright."""
    return name if len(name) == 1 and name.isascii() and name.isalpha() else math_text(name)


def escaped(text: str) -> str:
    return "".join("\\" + character if character in _ESCAPED else character for character in text)


def pieces(text: str) -> Iterator[TexPiece]:
    """Each character with its accents, and each run of raised or lowered ones."""
    for script, run in groupby(re.findall(r"(?s).[\u0300-\u036f\u20d7]*", text), script_of):
        if script:
            written = "".join(run)
            inner = "".join(_math(c) or escaped(c) for c in unicodedata.normalize("NFKC", written))
            yield TexPiece(written, f"{{}}{script}{{{inner}}}")
        else:
            yield from (TexPiece(character, _math(character)) for character in run)


def script_of(character: str) -> str:
    """`^` if it is raised, and `_` if it is lowered."""
    return {"<super>": "^", "<sub>": "_"}.get(unicodedata.decomposition(character[0]).partition(" ")[0], "")


def _math(character: str) -> str | None:
    if character in _MATH:
        return f"{{{_MATH[character]}}}"
    base, *marks = list(unicodedata.normalize("NFD", character))
    if marks == [_OGONEK]:
        return rf"{{\text{{{base}}}_{{\mkern-5mu\scriptscriptstyle c}}}}"  # LaTeX's default font has no such hook.
    is_text = len(character) == 1 and character <= _LAST_LATIN
    if is_text or not (base.isascii() or base in _MATH) or not all(mark in ACCENTS for mark in marks):
        return None
    tex = _MATH.get(base) or escaped(base)
    for mark in marks:
        tex = f"{ACCENTS[mark]}{{{tex}}}"
    return tex
