"""The magics in a real kernel, and the bundles that results become."""

import re
from html import escape
from pathlib import Path
from xml.etree import ElementTree

import nbformat
import pytest
import statewise
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from nbclient import NotebookClient
from statewise.repl.bundles import bundles

NOTEBOOK = Path(__file__).parent.parent / "examples" / "tour.ipynb"
ODD = r"<b>&_$\{[red]"


def shown(script, kind):
    return [bundle[kind] for bundle in bundles(statewise.run(script)[-1]) if kind in bundle]


def test_the_example_runs_in_a_kernel_and_a_mistake_fails_its_cell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    count = len(notebook.cells)
    extra = [
        "%%cg\ncheck Q",
        "%%cg\nassert Q[t] = {}",
        "%cg check Q[t] = {A[t-1]}",
        "statewise = %cg\n[statewise, 1][1:]",
    ]
    notebook.cells += map(nbformat.v4.new_code_cell, extra)
    NotebookClient(notebook, timeout=120, allow_errors=True, resources={"metadata": {"path": tmp_path}}).execute()

    outputs = [output for cell in notebook.cells[:count] for output in cell.get("outputs", [])]
    assert {output.output_type for output in outputs} == {"display_data", "execute_result"}
    assert {"image/svg+xml", "text/latex"} < {kind for output in outputs for kind in output.data}
    html = "".join(output.data.get("text/html", "") for output in outputs)
    assert "<table" in html and "<progress" not in html
    # High prices earn 2 * 4 * 0.25 and then 2 * 4 * 0.55 a week; starting low gains 2.4 - 2.0 and loses 4.4 - 2.0.
    assert float(outputs[-1].data["text/plain"]) == pytest.approx(2.0 + 5 * 4.4)

    unknown, failed, braces, plain_list = (cell.outputs for cell in notebook.cells[count:])
    assert unknown[-1].traceback[:2] == ["error: there is no state `Q`", " --> <cell>:2:7"]
    assert failed[-1].traceback == ["error: `assert Q[t] = {}` failed on line 2"]
    assert "holds at horizon 6" in braces[0].data["text/plain"]
    assert plain_list[0].data["text/plain"] == "[1]"


def test_tab_completes_from_the_model(tmp_path):
    shell = InteractiveShell(ipython_dir=str(tmp_path))
    statewise.load_ipython_extension(shell)
    shell.run_cell_magic("cg", "", "price[t] -> profit[t+1]")
    with provisionalcompleter():
        for text in ("%%cg\nreset\nlatent pr", "x = %cg check pr"):
            found = shell.Completer.completions(text, len(text))
            assert [(text[each.start :], each.text) for each in found] == [("pr", "price"), ("pr", "profit")]


def test_names_stay_text():
    model = f'A[t] ~ bernoulli(0.5); "{ODD}"[t] ~ A[t-1]; reward "{ODD}"[t]; horizon 2; policy "{ODD}": A[t] ~ 1;'
    [picture] = shown(model + "show graph horizon 1", "image/svg+xml")
    assert ODD in "".join(ElementTree.fromstring(picture).itertext())

    [table] = [html for html in shown(model + f'compare null, "{ODD}"', "text/html") if html.startswith("<table")]
    rows = [[cell.text for cell in row][:2] for row in ElementTree.fromstring(table)]
    assert rows == [["policy", "value"], ["null", "1"], [ODD, "2"]]

    assert escape(ODD) in shown(model + f'check S[t] = <"{ODD}"[t]>', "text/html")[0]
    for formula in shown(model + "identify S[t] = <>", "text/latex"):
        assert len(re.findall(r"(?<!\\)\$", formula)) == 2


def test_a_graph_that_is_too_large_to_draw_is_listed():
    [text] = shown("A[t] -> B[t+1]; show graph horizon 5000", "text/plain")
    assert "A[5000] -&gt; B[5001]" in escape(text) and "not drawn" in text


def test_compare_shows_its_plot(tmp_path):
    model = "A[t] ~ bernoulli(0.5); reward A[t]; horizon 2; policy g: A[t] ~ 1"
    [picture] = shown(f'{model}; compare null, g to "{tmp_path}/gain.png"', "image/svg+xml")
    assert "Cumulative reward over null" in picture
