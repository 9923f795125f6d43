"""`report`: what the page holds, and what it must never hold."""

import gc
import re
import runpy
import shutil
import sys
import weakref
from base64 import b64decode
from hashlib import sha256
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.dsl import journal
from statewise.dsl.results.help import Contents, Help
from statewise.dsl.results.logs import Loaded
from statewise.dsl.results.reports import Reported
from statewise.dsl.text.manual import pages
from statewise.repl.page.mathml import breakable
from statewise.repl.shell import Shell
from terminals import cg

EXAMPLES = Path(__file__).parent.parent / "examples"
POINT = "L -> A -> Y; L -> Y; action A; reward Y; policy on: A ~ 1; policy off: A ~ 0\n"


class Page(HTMLParser):
    """The text under each element that has an id, and every tag."""

    def __init__(self, path="study.html"):
        super().__init__()
        self.source = Path(path).read_text(encoding="utf-8")
        self.tags, self.parts, self._id = [], {"": ""}, ""
        self.feed(self.source[self.source.index("</style>") :])
        self.parts = {name: " ".join(text.split()) for name, text in self.parts.items()}
        self.text = " ".join(self.parts.values())
        self.images = [b64decode(own["src"].partition(",")[2]).decode() for tag, own in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self._id = dict(attributes).get("id", self._id)
        self.handle_data(" " * (tag in ("td", "th", "dd", "pre")))

    def handle_data(self, data):
        self.parts[self._id] = self.parts.get(self._id, "") + data

    def holds(self, text):
        return any(text in each for each in (self.source, self.text, *self.images))


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def reported(script, session=None):
    results = (session or statewise.Session()).run(f'{script}\nreport "study.html"')
    return results[:-1], Page()


def people(count=400, seed=0):
    random = np.random.default_rng(seed)
    level = random.integers(2, size=count)
    action = (random.random(count) < 0.3 + 0.4 * level).astype(int)
    ids = [f"secret{number:04}" for number in range(count)]
    return pd.DataFrame({"id": ids, "L": level, "A": action, "Y": random.normal(action + level).round(6)})


def test_the_study_of_the_tutorial():
    for name in ("study.cg", "registry.csv"):
        shutil.copy(EXAMPLES / name, name)
    run = cg("run", "study.cg", "--report", "study.html")
    assert (run.returncode, run.stderr) == (0, "")
    page, table = Page(), pd.read_csv("registry.csv")
    young = table[table.age < 40]
    assert "<title>Does the drug prevent strokes?</title>" in page.source
    assert f"{len(table):,} rows read {len(young):,} rows left out" in page.parts["logs-1"]
    assert f"{table.person.nunique() - young.person.nunique():,} episodes from" in page.parts["logs-1"]
    assert sha256(Path("registry.csv").read_bytes()).hexdigest() in page.parts["logs-1"]
    assert "Loss to follow-up" in page.parts["model-1"]
    assert "Blanks at random Whether a cell of high_bp" in page.parts["model-1"]
    assert " ".join(Path("study.cg").read_text().split()) in page.parts["script"]
    first = page.parts["result-1"]
    for words in (
        "Methods We estimated the risk of stroke[t] within 4 steps",
        "sharp memoryless",
        "V(g)",
        "Balance largest",
        "Weights",
    ):
        assert words in first
    assert re.search(r"risk difference .*", run.stdout)[0] in page.parts["summary"]
    assert {"svg", "math", "table", "img"} <= {tag for tag, _ in page.tags}
    assert not re.search(r"P\d{4}", page.text)


def test_the_registry_is_what_its_simulator_writes():
    runpy.run_path(str(EXAMPLES / "make_registry.py"))["write"](Path("again.csv"))
    assert Path("again.csv").read_text() == (EXAMPLES / "registry.csv").read_text()


@pytest.mark.parametrize("topic", [page.topic for page in pages()], ids=lambda topic: topic.usage.split("\n")[0][:25])
def test_every_kind_of_result_is_shown_with_all_its_figures(topic):
    results, page = reported(topic.example)
    for result in results:
        if isinstance(result, Contents | Help | Reported):
            continue
        assert " ".join(result.query.split()) in page.text
        if not (isinstance(result, Loaded) or getattr(result, "latex", None) or getattr(result, "cells", None)):
            lines = (line for line in statewise.render(result).splitlines() if "effective sample" not in line)
            assert all(number in page.text for number in re.findall(r"\d+\.\d+", " ".join(lines)))
        for clauses in getattr(result, "plan", {}).values():
            assert all(clause[1:].replace("`", "") in page.text for clause in clauses)
    assert "cannot be worked out" not in page.text
    assert page.source.count("<pre>V(g)") == 0, "a formula was not converted"


def test_each_result_keeps_the_model_the_policy_and_the_logs_of_its_time():
    people(seed=1).to_csv("a.csv", index=False)
    first = sha256(Path("a.csv").read_bytes()).hexdigest()
    session = statewise.Session()
    session.run(POINT + 'load "a.csv"; estimate on')
    people(300, seed=2).to_csv("a.csv", index=False)
    _, page = reported('remove L -> A; policy on: A ~ L; load "a.csv"; estimate on; reset', session)
    assert "L -> A" in page.parts["model-1"]
    assert first in page.parts["logs-1"]
    assert sha256(Path("a.csv").read_bytes()).hexdigest() in page.parts["logs-2"]
    assert re.search("Model 1 · Logs 1 policy on: A ~ 1 .* from 400 episodes", page.parts["result-1"])
    assert re.search("Model 2 · Logs 2 policy on: A ~ L .* from 300 episodes", page.parts["result-2"])


def test_balance_is_added_once_and_only_from_the_estimates_own_logs():
    people().to_csv("a.csv", index=False)
    people(300, seed=1).to_csv("b.csv", index=False)
    script = POINT + 'load "a.csv"; estimate on; load "b.csv"; estimate on; estimate on; estimate off; show balance off'
    session = statewise.Session()
    _, page = reported(script, session)
    (asked,) = session.run("show balance on")
    assert "its logs were replaced" in page.parts["result-1"]
    assert f"Balance largest standardised difference {asked.largest_before:.3f} before" in page.parts["result-2"]
    assert not any("Balance" in page.parts[f"result-{number}"] for number in (3, 4))
    assert "before weighting" in page.parts["result-5"]
    assert len(page.images) == 2


def test_undo_brings_back_the_earlier_logs_and_the_script_says_so(capsys):
    people().to_csv("a.csv", index=False)
    people(300).to_csv("b.csv", index=False)
    shell = Shell(as_json=False)
    for text in (
        POINT,
        'load "a.csv"',
        'load "b.csv"',
        "undo",
        "estimate nobody",
        "estimate on",
        'report "study.html"',
    ):
        shell.obey(text)
    page = Page()
    assert "· Logs 1" in page.parts["result-1"]
    assert '`undo` took back the input that began: load "b.csv" estimate on' in page.parts["script"]


def test_the_script_shows_what_was_included_in_its_place():
    Path("inner.cg").write_text("# inner\nB[t] -> A[t]\n")
    Path("outer.cg").write_text('A[t] -> B[t+1]\ninclude "inner.cg"\n# after\ncheck S[t] = <B[t]>\n# end\n')
    session = statewise.Session()
    session.run_file(Path("outer.cg").resolve())
    session.report("study.html")
    expected = 'outer.cg A[t] -> B[t+1] include "inner.cg" inner.cg # inner B[t] -> A[t] outer.cg # after check'
    assert expected in Page().parts["script"]
    assert "outer.cg, line 4" in Page().parts["result-1"]
    assert not Page().holds(str(Path.cwd()))


def test_from_python_with_a_frame_whose_digest_follows_its_cells():
    def digest(frame):
        model = statewise.Model()
        model.session.run(POINT)
        model.load(frame, id="id")
        model.estimate(model.policies["on"])
        assert model.report(Path("study.html")).results == 2
        assert 'load "<DataFrame>" id id estimate on' in Page().parts["script"].replace('"id"', "id")
        return re.search("[0-9a-f]{64}", Page().parts["logs-1"])[0]

    changed = people()
    changed.loc[7, "Y"] += 1e-6
    assert digest(people()) == digest(people()) != digest(changed)


def test_a_column_that_no_script_can_spell_does_not_cost_the_report():
    session = statewise.Session()
    session.run(POINT)
    session.load(people().rename(columns={"L": "blood\npressure"}), columns={"L": "blood\npressure"})
    assert "blood pressure (as L)" in reported("estimate on", session)[1].parts["logs-1"]


def test_no_id_no_row_and_no_folder_reaches_the_page():
    frame = people().assign(ward="east")
    frame.loc[0, ["ward", "A", "Y"]] = "lonely", 0, 987.654321
    frame.to_csv("a.csv", index=False)
    here = Path.cwd()
    script = f"""{POINT}ward -> A, Y  # The file is in {here}/a.csv
        load "{here}/a.csv"
        estimate on by tables; estimate off for each ward to "{here}/wards.svg"
        learn h; save "{here}/saved.cg"; include "{here}/saved.cg"
    """
    results, page = reported(script)
    printed = "\n".join(map(statewise.render, results))
    assert all(word in printed for word in ("secret", "lonely", "987.65", str(here)))
    fingerprint = re.search(r'learned h from "(.*)"', Path("saved.cg").read_text())[1]
    for word in ("secret", "987.65", here.name, fingerprint):
        assert not page.holds(word)
    assert not any("lonely" in text for text in (*page.images, page.parts["result-1"], page.parts["result-2"]))
    assert "east" in page.parts["result-2"]
    assert "are not listed here" in page.parts["result-1"]
    assert "lacks support" in page.parts["summary"]


def test_a_subgroup_of_one_or_one_named_by_its_id_is_held_back():
    frame = people(12).assign(n=50)
    frame.to_csv("a.csv", index=False)
    frame.assign(n=1).to_csv("b.csv", index=False)
    script = f'{POINT}variable id; load "a.csv" weight n; estimate null for each id'
    results, page = reported(script)
    assert "secret" in statewise.render(results[1])
    assert not page.holds("secret")
    (*_, alone), page = reported(f"{POINT}variable id; load \"b.csv\"; estimate null where id == 'secret0003'")
    assert alone.value == frame.Y[3]
    assert not page.holds(f"{alone.value:.6g}")


def test_text_stays_text():
    name, word = "</math></svg><script>alert(1)</script>&amp;{{7*7}}\\href{x}", "<img src=//x onerror=alert(1)>"
    frame = people().rename(columns={"L": name}).assign(kind=[word, "--></style><b>"] * 200)
    frame.to_csv("<i>.csv", index=False)
    script = POINT.replace("L", f'"{name}"') + 'kind -> Y; load "<i>.csv"  # </pre><iframe>\n'
    _, page = reported(script + 'estimate on vs off for each kind; show graph; draw "g.svg"; identify on')
    assert not {"script", "iframe", "i", "style"} & {tag for tag, _ in page.tags}
    for tag, attributes in page.tags:
        assert not any(key.startswith("on") for key in attributes)
        assert attributes.get("src", "data:").startswith("data:")
        assert attributes.get("href", "#").startswith("#"), tag
    assert name in page.parts["model-1"]
    assert word in page.parts["result-1"]
    assert "alert(1)" in "".join(re.findall("<mtext>(.*?)</mtext>", page.source))
    for image in page.images:
        assert not any(element.tag.endswith(("script", "img")) for element in ElementTree.fromstring(image).iter())


def test_a_biased_estimate_is_flagged_and_given_no_grounds():
    people().to_csv("a.csv", index=False)
    _, page = reported(POINT + 'load "a.csv"; estimate on using S[t] = <> anyway; assert S')
    assert re.search("biased .* assertion failed", page.parts["summary"])
    assert "may be biased" in page.parts["result-1"]
    assert "why it holds" not in page.text


@pytest.mark.parametrize(
    ("outcome", "option", "words"),
    [("M", "", "The formula"), ("A", "instrument Z[t] additive", "shifts the outcome alike")],
)
def test_an_estimate_past_a_hedge_gives_its_own_grounds(outcome, option, words):
    _, page = reported(f"""
        U[t] ~ bernoulli(0.5); latent U; Z[t] ~ bernoulli(0.5); A[t] ~ bernoulli(0.1 + 0.4 * Z[t] + 0.3 * U[t])
        M[t] ~ bernoulli(0.2 + 0.5 * A[t]); Y[t] ~ bernoulli(0.1 + 0.3 * {outcome}[t] + 0.4 * U[t])
        action A; reward Y[t]; horizon 2; policy on: A[t] ~ 1; simulate 2000 episodes seed 1; estimate on {option}
    """)
    assert words in page.parts["result-1"]
    assert "Hidden causes of an action bear only on the next step" in page.parts["result-1"]
    assert "unconfounded" not in page.parts["result-1"]


def test_cutting_a_formula_into_pieces_keeps_every_symbol():
    from math_core import LatexToMathML

    model = (EXAMPLES / "cohort_truth.cg").read_text() + "horizon any; state S[t] = <sex, high_bp[t]>"
    for result in statewise.run(f"{model}; identify S; identify S as bellman")[-2:]:
        pieces = [piece for row in breakable(result.latex) for factor in row for piece in factor]
        whole = LatexToMathML().convert_with_local_state(result.latex, displaystyle=True)
        assert len(pieces) > 10
        assert re.sub(r"<.*?>|\s", "", "".join(pieces)) == re.sub(r"<.*?>|\s", "", whole)


def test_the_journal_keeps_no_logs_and_says_what_it_forgot(monkeypatch):
    monkeypatch.setattr(journal, "MAX_RESULTS", 2)
    session = statewise.Session()
    session.run("A ~ bernoulli(0.5); Y ~ normal(A, 1); reward Y; policy on: A ~ 1; simulate 50 episodes; estimate on")
    logs = weakref.ref(session.workspace.declared.logs)
    session.run("reset")
    gc.collect()
    assert logs() is None
    assert session.run('X -> Y; show graph; report "study.html"')[-1].notes == (
        "earlier results that are no longer kept: 1",
    )
    assert "simulate 50 episodes" in Page().parts["logs-1"]


def test_mistakes_are_refused_before_the_script_runs(monkeypatch):
    Path("a.cg").write_text("X -> Y; show graph")
    for arguments, cause in {
        ("a.pdf",): "print that to PDF",
        ("no/a.html",): "no folder",
        ("a.html", "a.cg"): "one script",
    }.items():
        run = cg("run", "a.cg", "--report", *arguments)
        assert (run.returncode, run.stdout) == (2, "")
        assert cause in run.stderr
    with pytest.raises(statewise.Error, match="may not use files"):
        statewise.run('report "a.html"', files=False)
    monkeypatch.delitem(sys.modules, "statewise.repl.page")
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(statewise.Error, match=r"\.\[report\]"):
        statewise.run('report "a.html"')
    assert not Path("a.html").exists()
