"""Graphviz's DOT. It keeps our positions and curves until its `layout` line is deleted."""

from html import escape
from typing import Final

from .labels import FONT_SIZE, SMALL_SIZE
from .shapes import Link, Node, Picture

_POINTS_PER_INCH: Final = 72


def text(picture: Picture) -> str:
    lines = [
        "layout=nop2",
        "rankdir=LR",
        f'node [fontname="Times", fontsize={FONT_SIZE:g}, fixedsize=shape]',
        "edge [arrowhead=vee, arrowtail=vee, arrowsize=0.6]",
        *(f"v{number} [{_node(node)}]" for number, node in enumerate(picture.nodes)),
        *(f"v{link.source} -> v{link.target} [{_link(link)}]" for link in picture.links),
    ]
    return "digraph {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"


def _node(node: Node) -> str:
    stroke = node.stroke()
    label = node.label
    name = "<BR/>".join(map(_escaped, label.lines))
    scripts = "".join(
        f'<{tag}><FONT POINT-SIZE="{SMALL_SIZE:g}">{_escaped(script)}</FONT></{tag}>'
        for tag, script in (("SUP", label.superscript), ("SUB", label.subscript))
        if script
    )
    is_circle = node.shape == "round" and node.size.real < 1.2 * node.size.imag
    shape = "ellipse" if is_circle else "hexagon" if node.shape == "hexagon" else "box"
    style = "filled" + ",dashed" * stroke.is_dashed + ",rounded" * (node.shape not in ("box", "hexagon"))
    return (
        f'label=<<I>{name}</I>{scripts}{label.suffix}>, pos="{_point(node.centre)}", shape={shape}, style="{style}", '
        f"width={node.size.real / _POINTS_PER_INCH:.3f}, height={node.size.imag / _POINTS_PER_INCH:.3f}, "
        f'color="{stroke.colour}", fillcolor="{stroke.fill}", penwidth={stroke.width:g}'
    )


def _link(link: Link) -> str:
    stroke = link.strokes()[0]
    tips = f"s,{_point(link.curve[0])} " * link.is_bidirected + f"e,{_point(link.curve[3])}"
    look = f'color="{stroke.colour}", penwidth={stroke.width:g}' + ", dir=both, style=dashed" * link.is_bidirected
    return f'pos="{tips} {" ".join(map(_point, link.shaft()))}", {look}'


def _escaped(words: str) -> str:
    # Graphviz expands `\N` and its like even in this kind of label.
    return escape(words).replace("\\", "\\\\")


def _point(point: complex) -> str:
    return f"{point.real:.1f},{-point.imag:.1f}"
