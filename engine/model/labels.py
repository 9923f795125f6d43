"""How a variable is typeset: a small part of TeX, which every kind of picture can show too."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Final, NamedTuple

from ..errors import Error, closest
from .tex import ACCENTS, GREEK, SIGNS, math_name, math_text, script_of

MAX_LENGTH: Final = 200

_SYMBOLS: Final = {command: character for character, command in (GREEK | SIGNS).items()} | {
    r"\ast": "*",
    r"\,": " ",
    r"\ ": " ",
    r"\%": "%",
    r"\_": "_",
    r"\#": "#",
}
_MARKS: Final = {command: mark for mark, command in ACCENTS.items()} | {
    r"\widehat": "\u0302",
    r"\widetilde": "\u0303",
    r"\overline": "\u0304",
}
_FONTS: Final = (r"\mathrm", r"\mathit", r"\mathbf", r"\mathsf", r"\mathcal")
_TOKEN: Final = re.compile(r"\\text\{[^{}\\]*\}|\\[a-zA-Z]+|\\.|\S[\u0300-\u036f]*")


class TexRun(NamedTuple):
    tex: str = ""
    plain: str = ""
    """As Unicode text."""


class Notation(NamedTuple):
    base: TexRun
    superscript: TexRun = TexRun()
    subscript: TexRun = TexRun()

    @classmethod
    def of_name(cls, name: str) -> "Notation":
        """Closing scripts, as in `A¹` and `CO₂`, are kept apart, so that a step can join them."""
        scripts = {"^": "", "_": ""}
        while name[1:] and (sign := script_of(name[-1])):
            letter = unicodedata.normalize("NFKC", name[-1])
            if not (letter.isascii() and letter.isalnum()):
                break
            name, scripts[sign] = name[:-1], letter + scripts[sign]
        return cls(TexRun(math_name(name), name), *(TexRun(script, script) for script in scripts.values()))

    @classmethod
    def parse(cls, label: str) -> "Notation":
        if len(label) > MAX_LENGTH:
            raise Error(f"a label may have at most {MAX_LENGTH} characters")
        label = label.strip("$") if label.startswith("$") and label.endswith("$") else label
        if not re.search(r"[\\^_{}]", label):
            return cls.of_name(label)
        tokens = iter(_TOKEN.findall(label))
        base: list[TexRun] = []
        scripts: dict[str, TexRun] = {}
        for token in tokens:
            if token in ("^", "_") and token not in scripts:
                scripts[token] = _atom(next(tokens, None), tokens)
            elif scripts:
                raise _misplaced_script()
            else:
                base.append(_atom(token, tokens))
        if not _joined(base).plain.strip():
            raise Error("this label has no symbol", help="write, say, `'A^1'`")
        return cls(_joined(base), scripts.get("^", TexRun()), scripts.get("_", TexRun()))

    def with_scripts(self, superscript: str = "", subscript: str = "") -> "Notation":
        """These follow the label's own, after a comma."""

        def added(own: TexRun, more: str) -> TexRun:
            return TexRun(*(",".join(filter(None, (part, more))) for part in own))

        return Notation(self.base, added(self.superscript, superscript), added(self.subscript, subscript))

    @property
    def tex(self) -> str:
        scripts = (f"{sign}{{{run.tex}}}" for sign, run in zip("^_", self[1:], strict=True) if run.tex)
        return self.base.tex + "".join(scripts)


def _atom(token: str | None, rest: Iterator[str]) -> TexRun:
    if token in (None, "}"):
        raise Error("the braces of this label do not match, or something is missing", help=r"write, say, `'\hat{D}^2'`")
    assert token
    if token in ("^", "_"):
        raise _misplaced_script()
    if token == "{":
        members = []
        while (member := next(rest, None)) != "}":
            members.append(_atom(member, rest))
        return _joined(members)
    if token.startswith(r"\text{"):
        words = token.removeprefix(r"\text{").removesuffix("}")
        return TexRun(math_text(words), words)
    if token in _MARKS or token in _FONTS:
        tex, plain = _atom(next(rest, None), rest)
        return TexRun(f"{token}{{{tex}}}", unicodedata.normalize("NFC", plain + _MARKS.get(token, "")))
    if token in _SYMBOLS:
        return TexRun(f"{{{token}}}", _SYMBOLS[token])
    if token.startswith("\\"):
        guess = closest(token, [*_SYMBOLS, *_MARKS, *_FONTS], cutoff=0.75)
        fix = f"did you mean `{guess}`?" if guess else r"use Greek letters, accents, `^`, `_`, `\mathrm` and `\text`"
        raise Error(f"a label cannot hold `{token}`", help=fix)
    return TexRun(token if token.isascii() and (token.isalnum() or token in "+-*/=(),.") else math_text(token), token)


def _joined(runs: list[TexRun]) -> TexRun:
    return TexRun("".join(run.tex for run in runs), "".join(run.plain for run in runs))


def _misplaced_script() -> Error:
    return Error("a label may end in one `^` and one `_`", help="write, say, `'X^{ab}_{c}'`")
