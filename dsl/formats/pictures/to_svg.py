"""SVG, with names as real text."""

from collections.abc import Iterator
from html import escape
from typing import Final

from .labels import FONT_SIZE, SMALL_SIZE, SUBSCRIPT_DROP, SUPERSCRIPT_RISE, text_width
from .shapes import DASHES, INK, Node, Picture, Stroke

_FONTS: Final = "'Times New Roman', Times, 'Liberation Serif', STIXGeneral, serif"


def text(picture: Picture) -> str:
    width, height = f"{picture.size.real:.0f}", f"{picture.size.imag:.0f}"
    printed = picture.size * picture.scale
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{printed.real:.0f}pt" height="{printed.imag:.0f}pt"'
        f' viewBox="0 0 {width} {height}" font-family="{_FONTS}" font-size="{FONT_SIZE:g}" fill="{INK}">',
        # Without a background, the picture would vanish on a dark page.
        f'<rect width="{width}" height="{height}" fill="#ffffff"/>',
    ]
    for link in picture.links:
        ends = (
            picture.nodes[link.source].title,
            "<->" if link.is_bidirected else "->",
            picture.nodes[link.target].title,
        )
        classes = "edge witness" if link.on_witness else "edge threat" if link.is_threat else "edge"
        lines.append(_group(classes, " ".join(ends), *map(_path, link.strokes())))
    for node in picture.nodes:
        classes = f"vertex {node.role}" + " state" * node.in_state + " witness" * node.on_witness
        lines.append(_group(classes, node.title, _path(node.stroke()), *_label(node)))
    lines += (_path(key.stroke()) for key in picture.keys)
    for caption, start in picture.captions:
        lines.append(f'<text {_at(start)} font-size="{SMALL_SIZE:g}">{_escaped(caption)}</text>')
    return "\n".join([*lines, "</svg>\n"])


def _group(classes: str, title: str, *parts: str) -> str:
    return f'<g class="{classes}"><title>{_escaped(title)}</title>{"".join(parts)}</g>'


def _path(stroke: Stroke) -> str:
    pieces = [" ".join(f"{point.real:.1f},{point.imag:.1f}" for point in piece) for piece in stroke.path]
    commands = ["M", *("C" if piece[1:] else "L" for piece in stroke.path[1:])]
    data = "".join(map(str.__add__, commands, pieces)) + "Z" * bool(stroke.fill)
    line = f' stroke="{stroke.colour}" stroke-width="{stroke.width:g}"' * bool(stroke.width)
    dashes = ' stroke-dasharray="{} {}"'.format(*DASHES) * stroke.is_dashed
    return f'<path d="{data}" fill="{stroke.fill or "none"}"{line}{dashes}/>'


def _label(node: Node) -> Iterator[str]:
    label = node.label
    lines = [f'<tspan font-style="italic">{_escaped(line)}</tspan>' for line in label.lines]
    # The longer script comes last, so that the text goes on from its end.
    scripts = [(label.superscript, -SUPERSCRIPT_RISE), (label.subscript, SUBSCRIPT_DROP)]
    level = back = 0.0
    for script, drop in sorted(scripts, key=lambda each: text_width(each[0], SMALL_SIZE)):
        if script:
            shift = f' dx="{-back:.1f}"' if back else ""
            lines[-1] += f'<tspan{shift} dy="{drop - level:g}" font-size="{SMALL_SIZE:g}">{_symbols(script)}</tspan>'
            level = drop
            back = text_width(script, SMALL_SIZE)
    if label.suffix:
        lines[-1] += f'<tspan dy="{-level:g}">{_symbols(label.suffix)}</tspan>'
    for line, y in zip(lines, label.baselines(node.centre.imag), strict=True):
        yield f'<text {_at(complex(node.centre.real, y))} text-anchor="middle">{line}</text>'


def _symbols(text: str) -> str:
    return "".join(f'<tspan font-style="italic">{c}</tspan>' if c.isalpha() else _escaped(c) for c in text)


def _at(point: complex) -> str:
    return f'x="{point.real:.1f}" y="{point.imag:.1f}"'


def _escaped(words: str) -> str:
    # XML has no way to spell these two code points.
    return escape(words).replace("\ufffe", "\ufffd").replace("\uffff", "\ufffd")
