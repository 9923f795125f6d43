"""`simulate`: seeds, executors, files, and what reaches the logs."""

import pickle
from concurrent.futures import Executor, Future, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.simulation import logs
from worlds import World

CLINIC = """
Sex ~ choice('f', 'm'); U[t] ~ normal(0, 1); latent U
L[t] ~ 0.5 * L[t-1] + U[t]
A[t] ~ if(L[t] > 0 and Sex == 'f', 'treat', choice('wait', 'treat'))
Y[t] ~ bernoulli(0.2 + 0.3 * (A[t] == 'treat'))
reward Y[t]; horizon 4
"""


class Elsewhere(Executor):
    """Sends work and results through pickle, as a cluster does."""

    chunks = 0

    def submit(self, *call):
        task, *arguments = pickle.loads(pickle.dumps(call))
        self.chunks, future = self.chunks + 1, Future()
        try:
            future.set_result(pickle.loads(pickle.dumps(task(*arguments))))
        except statewise.Error as error:
            future.set_exception(pickle.loads(pickle.dumps(error)))
        return future


def frame(script, **options):
    return statewise.Session(**options).run(script)[-1].to_frame()


@pytest.mark.parametrize("model", [CLINIC, World(3).script(), World(4, ends=True).script()])
def test_a_seed_gives_the_same_episodes_on_any_executor(model):
    script, elsewhere = f"{model}\nsimulate 30000 episodes seed 7", Elsewhere()
    local = frame(script)
    with ThreadPoolExecutor(1) as one_core:
        assert frame(script, executor=one_core).equals(local)
    assert frame(script, executor=elsewhere).equals(local)
    assert elsewhere.chunks == 2
    assert not frame(script.replace("seed 7", "seed 8")).equals(local)


def test_a_fault_on_another_machine_keeps_its_place():
    with pytest.raises(statewise.Error, match="division by zero") as caught:
        frame("A[t] ~ choice(0, 1)\nY[t] ~ normal(1 / A[t], 1); horizon 3; simulate 99 episodes", executor=Elsewhere())
    assert caught.value.line == 2


def test_the_order_of_mechanisms_does_not_change_the_episodes():
    lines = ["L[t] ~ normal(0, 1)", "M[t] ~ normal(5, 1)", "A[t] ~ L[t] > M[t]"]
    first, second = (frame("\n".join([*o, "horizon 3; simulate 9 episodes seed 1"])) for o in (lines, lines[::-1]))
    assert first.equals(second[first.columns])


def test_logs_too_large_to_keep_are_drawn_again(monkeypatch):
    script = CLINIC + "simulate 50 episodes seed 1"
    kept = frame(script)
    monkeypatch.setattr(logs, "KEPT_BYTES", 0)
    monkeypatch.setattr(logs, "_CELLS", 40)
    assert frame(script).equals(kept)


def test_the_frame_obeys_the_mechanisms():
    result = statewise.run(CLINIC + "simulate 200 episodes seed 1 with latents")[-1]
    rows = result.to_frame()
    assert rows.time.tolist() == [1, 2, 3, 4, 5] * 200
    assert np.allclose(rows.L, 0.5 * rows.groupby("id").L.shift(fill_value=0) + rows.U)
    assert (rows.A.isna() == (rows.time == 5)).all()
    assert (rows[(rows.L > 0) & (rows.Sex == "f")].A.dropna() == "treat").all()
    assert rows.groupby("id").Y.sum().mean() == pytest.approx(result.value)
    assert "U" not in frame(CLINIC + "simulate 1 episode")


@pytest.mark.parametrize("ending", ["", "terminal Y[t] == 1"])
@pytest.mark.parametrize(("suffix", "read"), [("csv", pd.read_csv), ("parquet", pd.read_parquet)])
def test_the_file_holds_the_same_episodes(suffix, read, ending, tmp_path):
    script, path = f"{CLINIC} {ending}; simulate 40 episodes seed 1", tmp_path / f"logs.{suffix}"
    statewise.run(f'{script} to "{path}"')
    pd.testing.assert_frame_equal(read(path), frame(script), check_dtype=False)


def test_a_fault_leaves_the_old_file_and_logs(tmp_path):
    session, path = statewise.Session(), tmp_path / "logs.csv"
    session.run(f'{CLINIC} simulate 5 episodes to "{path}"')
    before = path.read_bytes(), session.workspace.declared.logs
    with pytest.raises(statewise.Error, match="no finite value"):
        session.run(f'L[t] ~ sqrt(4 + U[t]); simulate 100000 episodes seed 1 to "{path}"')
    assert (path.read_bytes(), session.workspace.declared.logs) == before
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("statement", ['simulate 1 episodes to "a.csv"', 'compare null to "a.png"', 'save "a.cg"'])
def test_files_can_be_refused(statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(statewise.Error, match="may not use files"):
        statewise.run(CLINIC + statement, files=False)
    assert not list(tmp_path.iterdir())


def test_variables_called_id_and_time_keep_their_columns():
    rows = frame("id ~ 7; Time[t] ~ 3 * t; A[t] ~ Time[t]; horizon 1; simulate 1 episode")
    assert rows.iloc[0].to_dict() == {"_id": 1, "_time": 1, "id": 7, "Time": 3, "A": 3}


SAME_ROW = "L[t] ~ t; A[t] ~ 10 * L[t]; Y[t] ~ A[t] + 1; reward Y[t]; horizon 4\n"
NEXT_ROW = "L[t] ~ t; A[t] ~ 10 * L[t]; Y[t] ~ A[t-1] + 1; reward Y[t]; horizon 4\n"


@pytest.mark.parametrize(
    ("script", "rows", "total"),
    [
        (SAME_ROW + "terminal Y[t] > 20", "1,10,11 2,20,21", 32),
        (SAME_ROW + "terminal L[t] == 2", "1,10,11 2,,", 11),
        (SAME_ROW + "terminal L[t] == 1", "1,,", 0),
        (SAME_ROW + "terminal at end", "1,10,11 2,20,21 3,30,31 4,40,41 5,,", 104),
        (NEXT_ROW + "terminal Y[t] == 21", "1,10,1 2,20,11 3,,21", 32),
        (NEXT_ROW + "terminal A[t] == 20", "1,10,1 2,20,11 3,,21", 32),
        (SAME_ROW + "C[t] ~ A[t] == 20; censored C[t]", "1,10,11,0 2,20,,1", 104),
        (SAME_ROW + "C[t] ~ L[t] == 2; censored C[t]", "1,10,11,0 2,,,1", 104),
        (NEXT_ROW + "C[t] ~ A[t-1] == 20; censored C[t]", "1,10,1,0 2,20,11,0 ,,,1", 104),
        (SAME_ROW + "C[t] ~ A[t] == 30; censored C[t]; terminal Y[t] == 21", "1,10,11,0 2,20,21,0", 32),
    ],
)
def test_logs_stop_at_the_ending(script, rows, total):
    result = statewise.run(script + "; simulate 1 episode")[-1]
    logged = result.to_frame().drop(columns=["id", "time"]).to_csv(header=False, index=False, float_format="%g")
    assert (logged.split(), result.value) == (rows.split(), total)
