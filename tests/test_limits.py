"""What is too large, takes too long or is cut short fails cleanly."""

import math
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import pytest
import statewise
from statewise.engine.search import separators

DENSE = "L[1..t] -> A[t]; A[1..t] -> L[t+1]; horizon 20000; "
WIDE_STATE = "".join(f"X{i}[t] -> A[t]; " for i in range(300)) + "check S[t] = <{}>".format(
    ", ".join(f"X{i}[t-100000..t]" for i in range(300))
)
PROCESS = "param p = 0.5; A[t] ~ bernoulli(p); Y[t] ~ normal(A[t], 1); reward Y[t]; "
ENDLESS = "horizon 100; simulate 1000000000 episodes"


@pytest.mark.parametrize(
    ("script", "message"),
    [
        (DENSE + "find separator L[1], L[T]", "unrolled edges"),
        (DENSE + "find independencies", "unrolled edges"),
        (DENSE + "show projection", "unrolled edges"),
        (WIDE_STATE, "this state can hold more than"),
        (PROCESS + "horizon 1000000; simulate 1000000000 episodes", "these episodes would hold"),
        ("A -> B  # \ud800", "lone surrogate"),
    ],
    ids=["separator", "independencies", "projection", "state", "simulate", "surrogate"],
)
def test_refusals(script, message, monkeypatch):
    monkeypatch.setattr(separators, "MAX_EDGES", 100_000)
    with pytest.raises(statewise.Error, match=message):
        statewise.run(script)


def test_a_position_that_is_no_number():
    graph = nx.DiGraph([("A", "Y")])
    graph.nodes["A"]["pos"] = (math.nan, 0)
    with pytest.raises(statewise.Error, match="`pos` of `A`"):
        statewise.Session().import_networkx(graph)


def test_running_out_of_memory():
    def progress(*_):
        raise MemoryError

    with pytest.raises(statewise.Error, match="not enough memory") as caught:
        statewise.Session(progress=progress).run(PROCESS + "horizon 2\nsimulate 5 episodes")
    assert caught.value.line == 2


@pytest.mark.parametrize(
    "script",
    [
        ENDLESS + ' to "logs.csv"',
        "horizon 100; sweep p = 0.1, 0.2: simulate 1000000000 episodes",
        "L[1..t] -> A[t]; A[1..t] -> L[t+1]; horizon 300; find independencies limit 100000",
    ],
    ids=["simulate", "sweep", "search"],
)
def test_a_time_limit_stops_a_script_in_any_thread(script, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    session = statewise.Session(time_limit=0.3)
    with ThreadPoolExecutor(1) as pool, pytest.raises(statewise.Error, match="time limit"):
        pool.submit(session.run, PROCESS + script).result()
    assert not list(tmp_path.iterdir())
    session.time_limit = 600
    assert session.run(f"reset; {PROCESS} horizon 2; value null")[-1].value == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("seconds", [0, -1, math.nan])
def test_a_time_limit_is_positive(seconds):
    with pytest.raises(statewise.Error, match="above 0"):
        statewise.Session(time_limit=seconds)


SIGNALLED = """
import os, signal, sys, statewise

def progress(*_):
    if os.listdir():
        signal.raise_signal(int(sys.argv[1]))

signal.signal(int(sys.argv[1]), signal.SIG_DFL)
statewise.Session(progress=progress).run(sys.argv[2])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_files(name, tmp_path):
    number, script = signal.Signals[name], f'{PROCESS}{ENDLESS} to "logs.csv"'
    ended = subprocess.run([sys.executable, "-c", SIGNALLED, str(number.value), script], cwd=tmp_path)
    assert ended.returncode == -number
    assert not list(tmp_path.iterdir())
