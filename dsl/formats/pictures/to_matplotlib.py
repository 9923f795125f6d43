"""PNG and PDF."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import Any, Final, Literal

from ....engine.errors import Error
from ....engine.extras import needs_extra
from .labels import FONT_SIZE, SMALL_SIZE
from .shapes import DASHES, INK, Node, Picture, Stroke

with needs_extra("pictures"):
    from matplotlib import path as curves
    from matplotlib import style
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
    from matplotlib.patches import PathPatch
    from matplotlib.textpath import text_to_path

DPI: Final = 300
MAX_PIXELS: Final = 30_000_000
MAX_SIDE: Final = 60_000

_POINTS_PER_INCH: Final = 72
# With no date in it, a PDF changes only when its picture does.
_OPTIONS: Final[dict[str, dict[str, Any]]] = {
    ".pdf": {"metadata": {"CreationDate": None}},
    ".png": {"pil_kwargs": {"compress_level": 3}},
}
_BUNDLED_FONTS: Final = ("STIXGeneral", "DejaVu Serif", "DejaVu Sans")
_SETTINGS_IN_USE: Final = Lock()


@contextmanager
def own_style(settings: dict[str, Any]) -> Iterator[None]:
    """The user's own settings, such as `text.usetex`, must not reach the names. They are global, hence the lock."""
    # Journals refuse Type 3 fonts.
    with _SETTINGS_IN_USE, style.context(["default", {"pdf.fonttype": 42, **settings}]):
        yield


def save(picture: Picture, path: Path) -> None:
    inches = picture.size * picture.scale / _POINTS_PER_INCH
    width, height = inches.real, inches.imag
    with own_style({"lines.scale_dashes": False}):
        canvas = _Canvas(picture, Figure((width, height)))
        for link in picture.links:
            for stroke in link.strokes():
                canvas.stroke(stroke)
        for node in (*picture.nodes, *picture.keys):
            canvas.stroke(node.stroke())
            canvas.label(node)
        for caption, start in picture.captions:
            canvas.write(caption, start, canvas.font(SMALL_SIZE))
        dpi = min(DPI, (MAX_PIXELS / (width * height)) ** 0.5, MAX_SIDE / max(width, height))
        write_figure(canvas.figure, path, dpi=dpi, **_OPTIONS[path.suffix.lower()])


def write_figure(figure: Figure, path: Path, **options: Any) -> None:
    """By way of memory, since matplotlib hides a full disk behind a fault of its own while it closes a PDF."""
    figure.savefig(content := BytesIO(), format=path.suffix[1:].lower(), **options)
    path.write_bytes(content.getbuffer())


class _Canvas:
    def __init__(self, picture: Picture, figure: Figure) -> None:
        self.figure = figure
        self.scale = picture.scale
        self.axes = figure.add_axes((0, 0, 1, 1), xlim=(0, picture.size.real), ylim=(picture.size.imag, 0))
        self.axes.set_axis_off()
        self.families = _families(set(picture.words))

    def font(self, size: float, slant: Literal["normal", "italic"] = "normal") -> FontProperties:
        return FontProperties(family=self.families, style=slant, size=size * self.scale, math_fontfamily="stix")

    def stroke(self, stroke: Stroke) -> None:
        points = [(point.real, point.imag) for piece in stroke.path for point in piece]
        codes = [curves.Path.CURVE4 if piece[1:] else curves.Path.LINETO for piece in stroke.path for _ in piece]
        codes[0] = curves.Path.MOVETO
        if stroke.fill:
            points, codes = [*points, points[0]], [*codes, curves.Path.CLOSEPOLY]
        patch = PathPatch(
            curves.Path(points, codes), fc=stroke.fill or "none", ec=stroke.colour, lw=stroke.width * self.scale
        )
        patch.set(linestyle=(0, DASHES) if stroke.is_dashed else "solid", snap=False)
        self.axes.add_artist(patch)

    def label(self, node: Node) -> None:
        label = node.label
        lines = [[(line, self.font(FONT_SIZE, "italic"), False)] for line in label.lines]
        upright = self.font(FONT_SIZE)
        if label.tex and _is_mathtext(label.tex):
            lines = [[(f"${label.tex}$", upright, True)]]
        elif label.ending and _is_mathtext(f"{{}}{label.ending}"):
            lines[-1].append((f"${{}}{label.ending}$", upright, True))
        elif label.ending:
            lines[-1].append((f" {label.superscript} {label.subscript}{label.suffix}", self.font(SMALL_SIZE), False))
        for runs, y in zip(lines, label.baselines(node.centre.imag), strict=True):
            widths = [text_to_path.get_text_width_height_descent(*run)[0] / self.scale + 0.5 for run in runs]
            x = node.centre.real - sum(widths) / 2
            for (text, font, is_math), width in zip(runs, widths, strict=True):
                self.write(text, complex(x, y), font, is_math)
                x += width

    def write(self, text: str, start: complex, font: FontProperties, is_math: bool = False) -> None:
        self.axes.text(start.real, start.imag, text, fontproperties=font, color=INK, parse_math=is_math)


@lru_cache(1_000)
def _is_mathtext(tex: str) -> bool:
    """matplotlib knows only a part of TeX."""
    with suppress(ValueError):
        return tex.isascii() and bool(text_to_path.mathtext_parser.parse(f"${tex}$"))
    return False


def _families(characters: set[str]) -> list[str]:
    """Fonts that between them have all these characters."""
    families: list[str] = []
    regular = {font.name for font in fontManager.ttflist if font.weight in (400, "normal")}
    # matplotlib's last resort has every character, each as a box.
    for family in (*_BUNDLED_FONTS, *sorted(name for name in regular if not name.startswith("Last Resort"))):
        font = get_font(findfont(FontProperties(family=[family], style="italic")))
        found = {character for character in characters if font.get_char_index(ord(character))}
        families += [family] * (bool(found) or not families)
        characters = characters - found
        if not characters:
            return families
    message = f"no font on this machine has the character `{min(characters)}`"
    raise Error(message, help="install one that does, or draw to an `.svg` file")
