"""Figures and tables of estimates."""

import csv
import shutil
import subprocess

import pytest
import statewise
from statewise.dsl.formats.estimates import figures
from statewise.dsl.formats.estimates.entries import Rounding
from statewise.dsl.results.learning import Figure
from statewise.repl.bundles import bundles

ODD = r"_<b>&$\{[x]%$"
COHORT = rf"""
    value ~ choice('=1+1', '{ODD}'); L[t] ~ bernoulli(0.3 + 0.3 * L[t-1] - 0.2 * A[t-1])
    A[t] ~ bernoulli(0.3 + 0.3 * L[t]); Y[t] ~ bernoulli(0.1 + 0.1 * L[t] - 0.05 * A[t])
    action A; reward Y[t]; terminal Y[t] == 1; horizon 3
    policy "{ODD}": A[t] ~ 1; policy never: A[t] ~ 0
    simulate 2000 episodes seed 1
"""
QUERIES = [
    "estimate never",
    f'estimate "{ODD}", null vs never for each value',
    f'estimate "{ODD}" vs never over time for each value',
    f'estimate "{ODD}", never over time exactly',
    "estimate P(L[1] | value)",
]


@pytest.fixture(scope="module")
def session():
    session = statewise.Session()
    session.run(COHORT)
    return session


def test_a_csv_holds_every_digit_and_no_formula(session, tmp_path):
    result = session.run(f'{QUERIES[2]} to "{tmp_path}/t.csv"')[-1]
    with (tmp_path / "t.csv").open(newline="", encoding="utf-8") as file:
        lines = list(csv.DictReader(file))
    assert [(line["value"], line["policy"], line["step"]) for line in lines] == [
        (group, policy, step) for group in ("'=1+1", ODD) for policy in (ODD, "never") for step in "123"
    ]
    own, contrast = result.arms[0].curve[1], result.rows[0].curve[1]
    keys = ("_value", "se", "low", "high", "difference", "difference_low", "difference_high", "ratio")
    wanted = [own.value, own.se, *own.interval, contrast.value, *contrast.interval, contrast.ratio]
    assert [float(lines[1][key]) for key in keys] == wanted
    assert lines[3]["difference"] == ""


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_tables_compile(session, tmp_path):
    for number, query in enumerate(QUERIES):
        session.run(f'{query} to "{tmp_path}/{number}.tex"')
    inputs = "".join(rf"\input{{{number}}}\par" for number in range(len(QUERIES)))
    page = rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{inputs}\end{{document}}"
    (tmp_path / "page.tex").write_text(page)
    subprocess.run(["pdflatex", "-halt-on-error", "page.tex"], cwd=tmp_path, check=True, capture_output=True)
    assert "Risk (95\\% CI) & Difference" in (tmp_path / "1.tex").read_text()


@pytest.mark.parametrize("query", QUERIES[1:])
def test_names_stay_text_in_figures(session, query, tmp_path):
    result = session.run(f'{query} to "{tmp_path}/f.svg"')[-1]
    assert r"_&lt;b&gt;&amp;$\{[x]%$" in result.svg
    assert "STIX" not in result.svg
    assert (tmp_path / "f.svg").read_text().startswith("<?xml")


@pytest.mark.parametrize(("suffix", "start"), [("PDF", b"%PDF"), ("png", b"\x89PNG")])
def test_a_figure_changes_only_with_its_estimate(session, suffix, start, tmp_path):
    for name in "ab":
        session.run(f'estimate never over time to "{tmp_path}/{name}.{suffix}"')
    first, second = (path.read_bytes() for path in tmp_path.iterdir())
    assert first.startswith(start)
    assert first == second


def test_the_curves_are_those_of_the_result(session):
    result = session.run("estimate null vs never over time")[-1]
    own, difference, *_ = figures._curves(result).axes
    assert [list(line.get_ydata()) for line in own.lines] == [[0, *(p.value for p in arm.curve)] for arm in result.arms]
    assert list(difference.lines[-1].get_ydata()) == [0, *(point.value for point in result.curve)]
    assert (own.get_ylabel(), difference.get_ylabel()) == ("Risk", "Risk difference vs never")


@pytest.mark.parametrize(
    ("name", "message"), [("t.docx", "must end in"), ("no/t.csv", "no folder"), ("folder.csv", "is a folder")]
)
def test_a_bad_path_is_refused_before_the_work(name, message, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(statewise.Error, match=message):
        statewise.run(f'A -> Y; reward Y; estimate null to "{tmp_path}/{name}"')


def test_notebooks_draw_curves_and_rows_unasked(session):
    def is_drawn(query):
        return any("image/svg+xml" in bundle for bundle in bundles(session.run(query)[-1]))

    assert is_drawn("estimate never over time")
    assert is_drawn("estimate never, null")
    assert not is_drawn("estimate never")


@pytest.mark.parametrize(
    ("value", "margin", "text"),
    [(0.12345, 0.021, "0.123 (0.102 to 0.144)"), (-0.001, 2.5, "0.0 (-2.5 to 2.5)"), (12345.6, 250, "12,346 (12,096")],
)
def test_numbers_keep_two_digits_of_their_margin(value, margin, text):
    figure = Figure(value=value, interval=(value - margin, value + margin))
    assert Rounding.of([figure]).both(figure).startswith(text)
