"""Labels, the steps around t, and names in any script."""

import random
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
import statewise

NAMES = ["age>65", "β", "Ηλικία", "ciąża", "CO₂", "D̂", "a_b^c~d\\e{%$#&|<`", "x ≥ 5 µg/m²", "Größe", "naïve"]
PRICING = r"""
    D[t] -> Dhat[t] -> A1[t] -> B[t+1] <- D[t]; A1[t-3] -> A1[t]; action A1; latent D; reward B[t]
    label Dhat '\hat{D}'; label A1 'A^1'; label B 'B_{\mathrm{own}}'
"""
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def texts(drawing):
    vertices = (
        group for group in ElementTree.fromstring(drawing.svg).iter(f"{SVG}g") if "vertex" in group.get("class")
    )
    return {"".join(vertex.find(f"{SVG}text").itertext()).replace("\N{MINUS SIGN}", "-") for vertex in vertices}


def test_the_steps_around_t_have_labels_and_no_orphans():
    [drawing] = statewise.run(PRICING + 'draw "g.tikz" steps t-1..t+1')
    around = {name + step for name in ("D", "D̂", "A1") for step in ("t-1", "t", "t+1")}
    assert {text.replace("At1", "A1t") for text in texts(drawing)} == around | {"Bown,t", "Bown,t+1"}
    assert drawing.notes == ("`A1[t-3] -> A1[t]` reaches beyond these steps",)
    assert all(tex in Path("g.tikz").read_text() for tex in (r"$\hat{D}_{t-1}$", "$A^{1}_{t}$"))


def test_a_witness_is_drawn_among_the_steps_around_t_if_it_fits():
    model = PRICING + "A1[t] <-> B[t+1]; check backdoor S[t] = <Dhat[t]>; label D 'U'\n"
    assert statewise.run(model + 'draw "g.png" steps t-1..t+1')[-1].highlighted
    assert "the last witness is not within these steps" in statewise.run(model + 'draw "g.svg" steps t..t')[-1].notes


def test_a_swig_is_labelled_as_in_the_paper():
    [drawing] = statewise.run('L[1] -> A[1] -> Y; draw "g.svg" swig S[t] = <L[t]>')
    assert texts(drawing) == {"L1(g)", "A-1(g)", "A1(g)", "Y(g)"}


def test_labels_are_saved():
    statewise.run(PRICING + 'save "m.cg"')
    assert statewise.run('include "m.cg"; show graph')[0].svg == statewise.run(PRICING + "show graph")[0].svg


@pytest.mark.parametrize("label", [r"\input{x}", r"\hat{D", "D}", "^2", "A^1^2", "A_1 B", r"\hat", "{" * 500])
def test_a_label_that_would_not_typeset_is_refused(label):
    with pytest.raises(statewise.Error, match="label"):
        statewise.run(f"X -> Y; label X '{label}'")


@pytest.mark.parametrize("label", ["A_{ą}", "A^&", r"\overline{}x", r"\mathcal{G}^\ast"])
def test_a_label_that_is_accepted_can_be_drawn(label):
    statewise.run(f"X[t] -> Y; label X '{label}'; draw \"g.pdf\" horizon 1")
    assert Path("g.pdf").stat().st_size


def test_thirty_vertices_fit_a_page_at_a_size_that_can_be_read():
    rng = random.Random(1)
    edges = [f"factor{rng.randrange(max(0, n - 6), n)} -> factor{n}" for n in (*range(1, 30), *range(2, 30, 2))]
    picture = ElementTree.fromstring(statewise.run("\n".join([*edges, 'draw "g.svg"']))[0].svg)
    width, height = (float(picture.get(side).removesuffix("pt")) for side in ("width", "height"))
    assert width <= 450 and height <= 640
    assert 13 * width / float(picture.get("viewBox").split()[2]) >= 8


def named(names):
    return ", ".join(f'"{name}"[t]' for name in names)


def test_formulas_use_only_commands_that_mathjax_knows():
    [result] = statewise.run(f"{named(NAMES)} -> A[t], Y[t+1]; reward Y[t]; identify S[t] = <{named(NAMES)}>")
    assert not re.search(r"\\text[a-z]|[βΗ₂ą≥]", result.latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_any_name_compiles_under_pdflatex():
    script = f"{named(NAMES)} -> A[t], Y[t+1]; reward Y[t]; identify S[t] = <{named(NAMES)}>\n"
    formula, drawing = statewise.run(
        script + '"年齢"[t] -> A[t]; label Y \'\\tilde\\beta_{\\text{ą>é}}\'; draw "g.tikz"'
    )
    assert "年 齢" in drawing.notes[-1]
    preamble = r"\documentclass{article}\usepackage{amsmath, tikz}"
    Path("d.tex").write_text(rf"{preamble}\begin{{document}}${formula.latex}$\input{{g.tikz}}\end{{document}}", "utf-8")
    run = subprocess.run(["pdflatex", "-interaction=nonstopmode", "d.tex"], capture_output=True, check=False)
    assert run.returncode == 0, run.stdout
