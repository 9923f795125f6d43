"""A real Dask cluster on loopback, started with the commands of the docs, gives the answers of the local cores."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from time import sleep

import distributed
import pytest
import statewise
from statewise.repl import dask_executor
from statewise.repl.cluster import executor_at

MODEL = """param b = 0.5
L[t] ~ bernoulli(0.3 + 0.4 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.4 * L[t]); Y[t] ~ normal(b * A[t] - L[t], 1)
reward Y[t]; horizon 5
"""
SIMULATE = MODEL + "simulate 400000 episodes seed 7"
SWEEP = """simulate 50 episodes seed 1 to "logs.csv"; load "logs.csv"
policy g: A[t] ~ L[t] < b; estimate g
sweep b = 0, 1: test S[t] = <L[t]> then estimate g
sweep b = 1..4: simulate 1000 episodes seed 2"""
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask(*arguments):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as stack:
        file = tmp_path / "scheduler.json"
        scheduler = stack.enter_context(dask("scheduler", "--port", 0, "--scheduler-file", file))
        while not (file.exists() and file.read_text().endswith("}")):
            assert scheduler.poll() is None
            sleep(0.05)
        address = json.loads(file.read_text())["address"]
        options = "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path
        yield address, scheduler, [stack.enter_context(dask("worker", address, *options)) for _ in range(2)]


def test_same_results_while_the_cluster_falls_apart(cluster, tmp_path, monkeypatch):
    address, scheduler, workers = cluster
    monkeypatch.chdir(tmp_path)
    expected = [result.to_dict() for result in statewise.run(f"{SIMULATE}\n{SWEEP}")]

    def lose_a_worker(task, share):
        if share and share > 0.3:
            workers[0].kill()

    with executor_at(address) as executor:
        executor.client.wait_for_workers(2)
        session = statewise.Session(executor=executor, progress=lose_a_worker)
        assert session.run(SIMULATE)[0].to_dict() == expected[0]
        assert len(executor.client.nthreads()) == 1
        with pytest.raises(statewise.Error, match=r"with b = 7, .*bernoulli") as caught:
            session.run("\nsweep b = 7: A[t] ~ bernoulli(b) then value null")
        assert (caught.value.line, caught.value.column) == (2, 21)

        (tmp_path / "script.cg").write_text(f"{SIMULATE}\n{SWEEP}")
        command = "from statewise.repl.cli import main; main()", "run", "--json", "--scheduler", address, "script.cg"
        printed = subprocess.run([sys.executable, "-c", *command], capture_output=True, text=True, check=True)
        assert list(map(json.loads, printed.stdout.splitlines())) == expected
        assert not printed.stderr

        monkeypatch.setattr(dask_executor, "WORKER_SECONDS", 0.2)
        monkeypatch.setattr(dask_executor, "_POLL_SECONDS", 0.2)
        workers[1].kill()
        with pytest.raises(statewise.Error, match="no workers"):
            session.run(SIMULATE)
        scheduler.kill()
        scheduler.wait()
        executor.client._timeout = 0.5
        with pytest.raises(statewise.Error, match="has gone"):
            session.run(SIMULATE)


def test_no_scheduler(monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        with pytest.raises(statewise.Error, match="cannot reach a Dask scheduler"), executor_at(address):
            pass


def test_a_hosts_own_client_that_is_closed(cluster):
    with distributed.Client(cluster[0], set_as_default=False) as client:
        session = statewise.Session(executor=client.get_executor())
    with pytest.raises(statewise.Error, match="takes no work"):
        session.run(SIMULATE)


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_large_block_of_rows_is_sent_without_a_warning(cluster):
    with executor_at(cluster[0]) as executor:
        assert executor.submit(len, bytes(12_000_000)).result() == 12_000_000
