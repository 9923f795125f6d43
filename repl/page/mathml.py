"""LaTeX as MathML. Browsers do not break a formula across lines, so it is cut into pieces that flow like words."""

import re
from typing import Final

from markupsafe import Markup
from math_core import LatexError, LatexToMathML

_LONGEST: Final = 20_000
_TOKEN: Final = re.compile(r"\\[a-zA-Z]+|\\.|.", re.S)
_NESTING: Final = {"{": 1, "}": -1, r"\begin": 1, r"\end": -1, r"\left": 1, r"\right": -1}
# A bracket that stretches must be in one piece with its partner.
_STRETCHING: Final = re.compile(r"\\(?:left|right)(?=[()\[\]])")
_ROWS: Final = re.compile(r"(.*?)(?:\\quad )?\\begin\{array\}\{l\}(.*)\\end\{array\}\s*", re.S)
_CONVERTER: Final = LatexToMathML(allow_unreliable_rendering=True, fancy_error=False)


def breakable(latex: str) -> list[list[list[Markup]]] | None:
    """Its rows, each row's factors, and each factor's pieces. None if it must be shown as text."""
    if len(latex) > _LONGEST:
        return None
    listed = _ROWS.fullmatch(latex)
    rows = [listed[1], *listed[2].split(r" \\ ")] if listed and r"\begin" not in listed[2] else [latex]
    try:
        return [[list(map(_converted, pieces)) for pieces in _factors(row)] for row in rows if row.strip()]
    except LatexError:
        return None


def _converted(piece: str) -> Markup:
    """The empty groups keep the space around a sign at either end. The library escapes all text."""
    return Markup(_CONVERTER.convert_with_local_state(rf"\displaystyle {{}}{piece}{{}}", displaystyle=False))


def _factors(latex: str) -> list[list[str]]:
    """A space outside brackets, or after one, ends a factor. A comma, a bar, a plus or a Σ ends a piece of one."""
    factors, nesting, brackets, previous = [[""]], 0, 0, ""
    for token in _TOKEN.findall(_STRETCHING.sub("", latex)):
        nesting += _NESTING.get(token, 0)
        brackets += 0 if nesting else (token == "(") - (token == ")")
        is_operator = len(factors[-1]) == 1 and factors[-1][0].startswith((r"\sum", r"\prod"))
        if token == " " and not nesting and not is_operator and (previous == ")" or not brackets):
            factors.append([""])
        elif token == " " and not nesting and (is_operator or previous in (",", "+", r"\mid")):
            factors[-1].append("")
        else:
            factors[-1][-1] += token
        previous = token
    return factors
