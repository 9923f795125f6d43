"""The figures in docs/pricing.md are those that the examples give, and they reproduce the paper's."""

import re
import shutil
from pathlib import Path

import pytest
import statewise

ROOT = Path(__file__).parent.parent
PAGE = (ROOT / "docs" / "pricing.md").read_text(encoding="utf-8")
ROWS = [cells for line in PAGE.splitlines() if len(cells := re.findall(r"([\d.]+) \(([\d.]+)\) \|", line)) == 3]


def compared(path):
    return [row for result in statewise.Session().run_file(path) for row in getattr(result, "policies", ())]


@pytest.mark.parametrize(("script", "column"), [("table1_as_run.cg", 1), ("table1_as_described.cg", 2)])
def test_table_1(script, column):
    cells = [(f"{row.value:.1f}", f"{row.sd:.2f}") for row in compared(ROOT / "examples" / script)]
    assert cells == [row[column] for row in ROWS]


def test_the_model_as_run_matches_the_paper():
    papers, ours = ([float(row[column][0]) for row in ROWS] for column in (0, 1))
    assert len(ours) == 23
    assert ours == pytest.approx(papers, rel=0.002)


@pytest.mark.parametrize("panel", "abc")
def test_figure_3(panel, tmp_path):
    (script,) = (path for path in ROOT.glob(f"examples/figure3{panel}_*.cg") if f"| `{path.name}` |" in PAGE)
    (line,) = (line for line in PAGE.splitlines() if script.name in line)
    results = statewise.Session().run_file(shutil.copy(script, tmp_path))
    drawn = next(result for result in results if getattr(result, "policies", ()))
    gains = [f"{row.percent:+.2f}%" for row in drawn.policies[1:]]
    assert gains == re.findall(r"[+-][\d.]+%", line)
    assert (tmp_path / f"figure3{panel}.png").read_bytes().startswith(b"\x89PNG")
