"""TikZ, with named nodes and styles so that it can be edited by hand."""

from typing import Final

from ....engine.errors import Error
from ..latex import latex_math, latex_text
from .labels import FONT_SIZE, LINE_HEIGHT, SMALL_SIZE
from .shapes import DASHES, FILLS, GREY, INK, POLICY, STATE, THICK, THIN, WITNESS, Link, Node, Picture

MAX_POINTS: Final = 16_000
"""TeX has no length much greater."""

_COLOURS: Final = {"Ink": INK, "Grey": GREY, "Witness": WITNESS, "Policy": POLICY, "State": STATE} | {
    role.title(): FILLS[role] for role in ("action", "reward")
}
_STYLES: Final = rf"""x=1pt, y=-1pt, draw=cgInk, text=cgInk, line width={THIN}pt, >={{Stealth[length=7pt, width=5pt]}},
  vertex/.style={{draw, fill=white, inner sep=0pt, align=center,
    font=\fontsize{{{FONT_SIZE - 1:g}}}{{{LINE_HEIGHT:g}}}\selectfont}},
  oval/.style={{rounded rectangle}},
  box/.style={{rectangle, rounded corners=2pt}},
  hexagon/.style={{signal, signal to=east and west, signal pointer angle=120}},
  left half/.style={{rounded rectangle, rounded rectangle east arc=none}},
  right half/.style={{rounded rectangle, rounded rectangle west arc=none}},
  broken/.style={{dash pattern=on {DASHES[0]}pt off {DASHES[1]}pt}},
  observed/.style={{}},
  action/.style={{fill=cgAction}},
  reward/.style={{fill=cgReward}},
  latent/.style={{draw=cgGrey, broken}},
  policy/.style={{draw=cgPolicy}},
  in state/.style={{fill=cgState}},
  witness/.style={{draw=cgWitness, line width={THICK}pt, >={{Stealth[length=9.5pt, width=7pt, color=cgWitness]}}}},
  caption/.style={{anchor=base west, inner sep=0pt,
    font=\fontsize{{{SMALL_SIZE - 1:g}}}{{{SMALL_SIZE:g}}}\selectfont}}"""


def document(picture: Picture) -> str:
    return f"\\documentclass[tikz, border=4pt]{{standalone}}\n\\begin{{document}}\n{text(picture)}\\end{{document}}\n"


def text(picture: Picture) -> str:
    if max(picture.size.real, picture.size.imag) > MAX_POINTS:
        raise Error(f"TeX cannot draw more than {MAX_POINTS:,} points across", help="choose a shorter horizon")
    lines = [
        r"\usetikzlibrary{arrows.meta, shapes.misc, shapes.symbols}%",
        *(rf"\definecolor{{cg{name}}}{{HTML}}{{{colour[1:].upper()}}}%" for name, colour in _COLOURS.items()),
        rf"\begin{{tikzpicture}}[scale={picture.scale:g}, transform shape, {_STYLES}]",
        *(f"  {_node(node, f'v{number}')}" for number, node in enumerate(picture.nodes)),
        *(f"  {_link(link)}" for link in picture.links),
        *(f"  {_node(key, f'key{number}')}" for number, key in enumerate(picture.keys)),
        *(rf"  \node[caption] at {_point(at)} {{{latex_text(words)}}};" for words, at in picture.captions),
        "\\end{tikzpicture}\n",
    ]
    return "\n".join(lines)


def _node(node: Node, name: str) -> str:
    label = node.label
    words = r"\\".join(rf"\textit{{{latex_text(line)}}}" for line in label.lines)
    words += f"${latex_math(label.ending)}$" if label.ending else ""
    if label.tex:
        words = f"${latex_math(label.tex)}$"
    options = ["vertex", "oval" if node.shape == "round" else node.shape, node.role]
    options += ["policy"] * node.is_set_by_policy + ["in state"] * node.in_state + ["witness"] * node.on_witness
    options += f"minimum width={node.size.real:.0f}pt", f"minimum height={node.size.imag:.0f}pt"
    return rf"\node[{', '.join(options)}] ({name}) at {_point(node.centre)} {{{words}}};"


def _link(link: Link) -> str:
    options = ["policy"] * link.is_read_by_policy + ["witness"] * link.on_witness
    options += ["draw=cgWitness"] if link.is_threat else []
    options += ["<->", "broken"] if link.is_bidirected else ["->"]
    way = "--" if link.is_straight else f".. controls {_point(link.curve[1])} and {_point(link.curve[2])} .."
    return rf"\draw[{', '.join(options)}] (v{link.source}) {way} (v{link.target});"


def _point(point: complex) -> str:
    return f"({point.real:.1f}, {point.imag:.1f})"
