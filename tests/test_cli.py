"""The command `cg`, on pipes and on a terminal."""

import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest
import statewise
from statewise.dsl.text.source import Source
from statewise.repl.interrupts import sparing_imports
from statewise.repl.running import results_of, show
from terminals import CG, Terminal, cg

CONFOUNDED = "A[t] <-> B[t+1]\nstate S[t] = <A[t-1]>\n"
COIN = "A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t-1], 1); reward Y[t]; horizon 50\n"


def test_text_a_file_and_standard_input_print_the_same(tmp_path):
    script = CONFOUNDED + "check S\ncheck memoryless S"
    (tmp_path / "a.cg").write_bytes(b"\xef\xbb\xbf" + script.replace("\n", "\r\n").encode())
    runs = [cg("-c", script), cg("run", tmp_path / "a.cg"), cg("run", "-", input=script), cg(input=script)]
    expected = "\n\n".join(map(statewise.render, statewise.run(script))) + "\n"
    assert {(run.returncode, run.stdout, run.stderr) for run in runs} == {(0, expected, "")}


def test_json_has_a_line_for_each_query_and_a_failed_assertion_does_not_stop_the_script():
    run = cg("--json", "-c", CONFOUNDED + "assert S\nassert memoryless S")
    answers = [json.loads(line) for line in run.stdout.splitlines()]
    assert [(a["query"], a["line"], a["holds"]) for a in answers] == [
        ("assert S", 3, False),
        ("assert memoryless S", 4, True),
    ]
    assert run.returncode == 1


def test_each_file_has_its_own_session_and_an_error_outranks_a_failed_assertion(tmp_path):
    (tmp_path / "a.cg").write_text(CONFOUNDED + "assert S")
    (tmp_path / "b.cg").write_text("A[t] -> B[t+1]\ncheck S")
    run = cg("run", "a.cg", "b.cg", "--json", cwd=tmp_path)
    assert (run.returncode, json.loads(run.stdout)["holds"]) == (2, False)
    assert run.stderr.startswith("error: there is no state `S`\n --> b.cg:2:7")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.cg"], "cannot read missing.cg"),
        (["model.cg"], "write `cg run model.cg`"),
        (["run", "-i", "a.cg", "b.cg"], "continues from one script"),
        (["-c", "X -> Y; show graph; chekc S"], "did you mean `check`?"),
    ],
)
def test_mistakes_exit_with_2_and_print_no_result(arguments, message, tmp_path):
    run = cg(*arguments, cwd=tmp_path)
    assert (run.returncode, run.stdout) == (2, "")
    assert message in run.stderr


def test_a_closed_pipe_ends_the_run_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    run = subprocess.run([CG, "-c", "help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_an_error():
    with Path("/dev/full").open("w") as full:
        run = subprocess.run([CG, "-c", "help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr) == (2, "error: cannot write the output: No space left on device\n")


def test_output_that_is_not_utf8_is_spelt_in_ascii():
    run = cg("-c", '"é" → Y; check "é" ⊥ Y', env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert run.stdout.startswith('check "\\xe9" _||_ Y\n  fails')


def test_a_pipe_gets_utf8_in_any_locale():
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "PYTHONIOENCODING": ""}
    assert "Größe -> Y" in cg(input="Größe → Y; show graph", env=os.environ | ascii_locale).stdout


def test_a_narrow_terminal_gets_every_word_on_short_lines(tmp_path):
    script = CONFOUNDED + "check S"
    with Terminal(tmp_path, "-c", script, columns=40) as screen:
        _, output = screen.finish()
    assert max(map(len, output.splitlines())) <= 40
    assert output.split() == statewise.render(statewise.run(script)[0]).split()


def test_only_a_terminal_sees_progress_and_ctrl_c_exits_with_130(tmp_path):
    assert cg("-c", COIN + "simulate 10 episodes").stderr == ""
    os.mkfifo(tmp_path / "endless.cg")
    with Terminal(tmp_path, "-c", COIN + 'simulate 10 episodes; include "endless.cg"') as screen:
        screen.press("", until="% simulating")
        with (tmp_path / "endless.cg").open("w"):
            screen.child.sendintr()
            status, output = screen.finish()
    assert status == 130
    assert "10 episodes" in output and output.endswith("interrupted\n")


def test_the_prompt_does_not_wait_for_the_language():
    code = "import sys, statewise.repl.cli, statewise.repl.editor; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "prompt_toolkit" in loaded
    assert not {"lark", "statewise.engine.model", "numpy"}.intersection(loaded)


def interrupt(*_):
    raise KeyboardInterrupt


def test_ctrl_c_in_the_search_for_a_repair_keeps_the_verdict(monkeypatch):
    monkeypatch.setattr("sys.stdout", printed := io.StringIO())
    with pytest.raises(KeyboardInterrupt):
        show(replace(statewise.run(CONFOUNDED + "check S")[0], find_repair=interrupt))
    assert "open path: A[1] <-> B[2]" in printed.getvalue()


def test_ctrl_c_waits_for_an_import(tmp_path, monkeypatch):
    (tmp_path / "slow_library.py").write_text("import signal; signal.raise_signal(signal.SIGINT); is_whole = True")
    monkeypatch.syspath_prepend(tmp_path)
    outer = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt), sparing_imports():
        import_module("slow_library")
        for _ in range(6000):
            time.sleep(0.01)
    signal.signal(signal.SIGINT, outer)
    assert sys.modules.pop("slow_library").is_whole


def test_an_interrupted_search_reports_and_then_stops_the_script(monkeypatch):
    session = statewise.Session()
    found = replace(session.run("A[t] -> B[t+1]; find state")[0], interrupted=True)
    monkeypatch.setattr(session, "stream", lambda _: iter([found, found]))
    results = results_of(Source(""), session)
    assert next(results) is found
    with pytest.raises(KeyboardInterrupt):
        next(results)
