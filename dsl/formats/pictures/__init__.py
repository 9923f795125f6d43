"""Pictures of graphs. `layout` works out the geometry once, and each format is a thin writer over it."""

from pathlib import Path
from typing import Final

from ....engine.criteria.unrolled import Unrolled
from ..latex import beyond_pdflatex
from . import to_dot, to_svg, to_tikz
from .layout import Emphasis, lay_out, require_room
from .shapes import Picture

__all__ = ["SUFFIXES", "Emphasis", "caveats", "lay_out", "require_room", "save", "svg", "to_svg"]

_AS_TEXT: Final = {
    ".svg": to_svg.text,
    ".dot": to_dot.text,
    ".gv": to_dot.text,
    ".tex": to_tikz.document,
    ".tikz": to_tikz.text,
}
SUFFIXES: Final = (".png", ".pdf", *_AS_TEXT)


def svg(graph: Unrolled) -> str:
    return to_svg.text(lay_out(graph, Emphasis()))


def caveats(picture: Picture, path: Path) -> list[str]:
    if path.suffix.lower() in (".tex", ".tikz") and (odd := beyond_pdflatex(picture.words)):
        return [f"pdflatex prints `?` for {' '.join(odd)}: use lualatex with a font for them, or a `label`"]
    return []


def save(picture: Picture, path: Path) -> None:
    """The suffix of the path chooses the format."""
    if text := _AS_TEXT.get(path.suffix.lower()):
        path.write_text(text(picture), encoding="utf-8")
    else:
        from . import to_matplotlib

        to_matplotlib.save(picture, path)
