"""`draw`, read back from the files that it writes."""

import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, pairwise
from pathlib import Path
from xml.etree import ElementTree

import matplotlib
import pytest
import statewise
from generators import random_spec
from oracle import Unrolled, label
from PIL import Image

ROOT = Path(__file__).parent.parent
ODD = r"<b>&_$\{[red]"
CONFOUNDED = "L[t] -> A[t] -> L[t+1]; A[t] <-> L[t+1]; action A; reward L[t]; state S[t] = <L[t]>\n"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Svg:
    def __init__(self, text):
        self.groups = {g.find("{*}title").text: g for g in ElementTree.fromstring(text).findall("{*}g")}

    def having(self, *classes):
        return {title for title, group in self.groups.items() if set(classes) <= set(group.get("class").split())}

    def points(self, title):
        data = self.groups[title].find("{*}path").get("d")
        return [complex(float(x), float(y)) for x, y in re.findall(r"([-\d.]+),([-\d.]+)", data)]

    def box(self, title):
        xs, ys = zip(*((point.real, point.imag) for point in self.points(title)), strict=True)
        return complex(min(xs), min(ys)), complex(max(xs), max(ys))

    def centre(self, title):
        return sum(self.box(title)) / 2

    def course(self, title):
        """Points along an edge, by de Casteljau's construction."""
        for n in range(41):
            points = self.points(title)
            while points[1:]:
                points = [a + (b - a) * n / 40 for a, b in pairwise(points)]
            yield points[0]


def drawn(script):
    result = statewise.run(script)[-1]
    return Svg(Path(result.path).read_text(encoding="utf-8"))


def ends(edge):
    return frozenset(edge.split()[::2]), "<->" in edge


@pytest.mark.parametrize("seed", range(12))
def test_the_picture_is_the_graph_in_rows_and_columns(seed):
    spec = random_spec(seed)
    svg = drawn(spec.script(3) + 'draw "g.svg"')
    expected = {f"{label(u)} {arrow} {label(v)}" for u, arrow, v in Unrolled(spec, 3).graph.edges}
    assert set(map(ends, svg.having("edge"))) == set(map(ends, expected))
    assert {edge for edge in expected if "<->" not in edge} <= svg.having("edge")
    for one, other in combinations(svg.having("vertex"), 2):
        apart = svg.centre(other) - svg.centre(one)
        steps = int(other[-2]) - int(one[-2])
        assert (abs(apart.imag) < 0.2) == (one[0] == other[0])
        assert apart.real * steps > 30 if steps else abs(apart.real) < 0.2
    for edge in svg.having("edge"):
        assert len(svg.points(edge)) == 4 or "<->" not in edge


@pytest.mark.parametrize("view", ["", "swig S from 2", "projection"])
def test_no_edge_of_the_pricing_model_crosses_a_vertex(view):
    shutil.copy(ROOT / "examples/pricing.cg", ".")
    svg = drawn(f'include "pricing.cg"; draw "g.svg" {view}')
    for edge in svg.having("edge"):
        course = list(svg.course(edge))
        for vertex in svg.having("vertex") - ends(edge)[0]:
            assert min(abs(point - svg.centre(vertex)) for point in course) > 15, (edge, vertex)


def test_the_picture_in_the_readme_is_current():
    shutil.copytree(ROOT / "examples", "examples")
    new = Svg(statewise.Session().run_file("examples/picture.cg")[-1].svg)
    kept = Svg((ROOT / "docs/pricing.svg").read_text(encoding="utf-8"))
    for kind in ("edge", "vertex", "witness", "state"):
        assert new.having(kind) == kept.having(kind)


def test_roles_and_state_members_look_different():
    svg = drawn(CONFOUNDED + 'U[t] -> L[t]; latent U; state S[t] = <A[t-1], L[t]>; draw "g.svg" horizon 2')
    assert svg.having("state") == {"A[1]", "L[2]"}
    paths = [svg.groups[title].find("{*}path") for title in ("L[1]", "L[2]", "L[3]", "A[2]", "U[1]")]
    assert len({(path.get("fill"), path.get("stroke-dasharray")) for path in paths}) == 5


@pytest.mark.parametrize("criterion", ["memoryless", "backdoor", "unconfounded", "ignorable", "sufficient"])
def test_the_last_witness_stands_out(criterion):
    seen = 0
    for seed in range(14):
        session = statewise.Session()
        (check,) = session.run(random_spec(seed, oddities=0.15).script() + f"check {criterion} S")
        if path := check.witness:
            svg, seen = Svg(session.run('draw "g.svg"')[0].svg), seen + 1
            assert svg.having("vertex", "witness") == set(path[::2])
            links = {ends(" ".join(path[n : n + 3])) for n in range(0, len(path) - 1, 2)}
            assert set(map(ends, svg.having("edge", "witness"))) == links
            assert svg.having("state") == set(check.given)
    assert seen


@pytest.mark.parametrize(
    "then",
    [
        'L[t] -> L[t+1]; draw "g.svg"',
        'state S[t] = <>; draw "g.svg"',
        'check nested S; draw "g.svg"',
        'draw "g.svg" state S',
        'draw "g.svg" projection',
    ],
)
def test_a_stale_or_unwanted_witness_is_not_drawn(then):
    assert drawn(CONFOUNDED + 'check S; draw "g.svg"').having("witness")
    assert not drawn(CONFOUNDED + "check S;" + then).having("witness")


def test_a_swig_has_split_actions():
    svg = drawn(CONFOUNDED + 'draw "g.svg" swig S from 2 horizon 2')
    assert {"L[2] -> A[2]", "L[2] -> A[2](g)", "A[2](g) -> L[3]", "A[2] <-> L[3]"} < svg.having("edge")
    assert "A[1](g)" not in svg.groups
    assert 0 < svg.box("A[2](g)")[0].real - svg.box("A[2]")[1].real < 5


def test_imported_positions_are_kept():
    Path("g.dagitty").write_text('dag { a [pos="2,0"] b [pos="0,1"] c [pos="1,2"] a -> b -> c }')
    a, b, c = map(drawn('import "g.dagitty"; draw "g.svg"').centre, "abc")
    assert b.real < c.real < a.real
    assert a.imag < b.imag < c.imag


@pytest.mark.parametrize("view", ["graph", "graph horizon 2", "swig S", "projection"])
def test_show_gives_a_picture_without_files(view):
    (result,) = statewise.run(CONFOUNDED + f"show {view}", files=False)
    assert Svg(result.svg).having("vertex") == set(result.graph.vertices)
    assert "svg" not in result.to_dict()


def test_names_stay_text():
    statewise.run(f'"{ODD}" -> Y; draw "g.svg"; draw "g.dot"; draw "g.tikz"')
    assert "".join(Svg(Path("g.svg").read_text()).groups[ODD].find("{*}text").itertext()) == ODD
    assert r"<I>&lt;b&gt;&amp;_$\\{[red]</I>" in Path("g.dot").read_text()
    assert r"${<}$b${>}$\&\_\$${\backslash}$\{{[}red{]}" in Path("g.tikz").read_text()


def test_png_and_pdf():
    statewise.run(f'"{ODD}" -> "$x^$" <-> Y; check "$x^$" _||_ Y; draw "g.PNG"; draw "g.pdf"')
    with Image.open("g.PNG") as image:
        assert (0xD1, 0x41, 0x0C) in {colour for _, colour in image.convert("RGB").getcolors(1 << 24)}
    assert Path("g.pdf").read_bytes().startswith(b"%PDF")
    assert b"/Type3" not in Path("g.pdf").read_bytes()


@pytest.mark.skipif(not shutil.which("dot"), reason="needs Graphviz")
def test_graphviz_reads_the_dot():
    statewise.run(f'"{ODD}" -> "\\N"; draw "g.dot"')
    svg = subprocess.run(["dot", "-Tsvg", "g.dot"], capture_output=True, check=True).stdout
    assert [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")] == [ODD, "\\N"]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ('draw "g.svg"', "no edges"),
        (CONFOUNDED + 'draw "g.jpg"', "no format"),
        (CONFOUNDED + 'draw "g.svg" horizon 600', "1,000 vertices"),
        ('L[1..t] -> A[t]; draw "g.svg" horizon 200', "5,000 edges"),
        (CONFOUNDED + 'draw "g.svg" swig S from 3 horizon 2', "no decision 3"),
        (CONFOUNDED + 'draw "missing/g.svg"', "cannot write"),
    ],
)
def test_a_refused_picture_leaves_no_file(script, cause):
    with pytest.raises(statewise.Error, match=cause):
        statewise.run(script)
    assert not list(Path().iterdir())


def test_names_that_look_like_steps_do_not_stretch_the_witness():
    script = CONFOUNDED + '"x[40]" -> A[t], "a(g)"; "a(g)" -> L[t]; check "x[40]" _||_ L[1]; draw "out.svg"'
    drawing = statewise.run(script)[-1]
    assert drawing.highlighted == ("x[40]", "->", "a(g)", "->", "L[1]")
    assert drawing.horizon < 8


def test_threads_leave_the_settings_of_matplotlib_as_they_were():
    with matplotlib.rc_context({"font.size": 33}), ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: statewise.run(f'X -> Y; draw "{n}.png"'), range(8)))
        assert matplotlib.rcParams["font.size"] == 33
