"""Durations, start-stop rows, visits, gaps and emulated trials, against the episodes that they came from."""

import random
from datetime import date, timedelta
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statewise
from loading import episodes_of, load
from statewise.engine.logs import stepping

COHORT = "Sex -> L[t] -> A[t] -> Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end; start fresh\n"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def people(rng, change):
    found = {}
    for person in range(1, rng.randint(2, 30)):
        own = {"Sex": rng.choice("fm"), "L": [], "A": [], "Y": []}
        for _ in range(rng.randint(1, 9)):
            is_new = not own["L"] or rng.random() < change
            own["L"].append(rng.choice([-1.5, 2, 300]) if is_new else own["L"][-1])
            own["A"].append(rng.choice(["off", "on"]) if is_new else own["A"][-1])
            own["Y"].append(0)
        own["Y"][-1] = rng.randint(0, 1)
        found[person] = own
    return found


def as_durations(own, rng):
    yield 0, len(own["Y"]) - own["Y"][-1] * rng.choice([0, 0.25, 0.75]), own["L"][0], own["A"][0], own["Y"][-1]


def as_spells(own, rng):
    """A change takes effect at the next step's start, so it may be logged at any time in the step before."""
    pairs = list(zip(own["L"], own["A"], strict=True))
    firsts = [k for k, pair in enumerate(pairs) if not k or pair != pairs[k - 1] or rng.random() < 0.2]
    begins = [k - rng.choice([0, 0.5]) * (k > 0) for k in firsts]
    ((_, end, *_),) = as_durations(own, rng)
    for k, begin, stop in zip(firsts, begins, [*begins[1:], end], strict=True):
        yield begin, stop, *pairs[k], own["Y"][-1] * (stop == end)


def as_visits(own, rng):
    for begin, end, *cells, event in as_spells(own, rng):
        yield begin, None, *cells, 0
        last = end, None, None, None, event
    yield last


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(
    ("rows_of", "options"),
    [(as_durations, "duration end"), (as_spells, "begin start, end end"), (as_visits, "time start, skip end")],
)
def test_round_trip(rows_of, options, seed, monkeypatch):
    rng = random.Random(seed)
    monkeypatch.setattr(stepping, "_BATCH_ROWS", rng.choice([7, 1000]))
    expected = people(rng, change=0 if rows_of is as_durations else 0.4)
    are_dates = rows_of is not as_durations and rng.random() < 0.5
    rows = []
    for person, own in expected.items():
        zero = date(2020, 1, 1) + timedelta(rng.randrange(900))
        for *times, level, action, event in rows_of(own, rng):
            times = [t if t is None else zero + timedelta(28 * t) if are_dates else 28 * t for t in times]
            rows.append((person, *times, own["Sex"], level, action, event))
    rng.shuffle(rows)
    frame = pd.DataFrame(rows, columns=["id", "start", "end", "Sex", "L", "A", "Y"])
    path = rng.choice(["logs.csv", "logs.parquet"])
    frame.to_csv(path, sep=rng.choice(",;\t"), index=False) if path == "logs.csv" else frame.to_parquet(path)
    statements = [f'load "{path}" {options}, every {"4 weeks" if are_dates else 28}', COHORT.partition(";")[2]]
    session = statewise.Session()
    (result,) = session.run("\n".join([COHORT.partition(";")[0], *rng.sample(statements, 2)]))
    assert episodes_of(session) == expected
    assert (result.rows, result.episodes) == (len(rows), len(expected))
    assert (result.step_length, result.step_unit == "week") == ((4, True) if are_dates else (28, False))


@pytest.mark.parametrize("seed", range(6))
def test_round_trip_of_gaps_trials_and_keep(seed):
    rng = random.Random(seed)
    expected = people(rng, change=0.4)
    rows, trials = [], []
    for number, own in expected.items():
        for k, cells in enumerate(zip(own["L"], own["A"], own["Y"], strict=True)):
            rows.append((number // 3, date(2020, 1, 1) + timedelta(7 * (11 * number + k)), own["Sex"], *cells))
            if cells[0] > 0 and cells[1] == "on":
                trials.append({name: cells if name == "Sex" else cells[k:] for name, cells in own.items()})
    rng.shuffle(rows)
    pd.DataFrame(rows, columns=["id", "t", "Sex", "L", "A", "Y"]).to_csv("logs.csv")
    session = statewise.Session()
    session.run(f'{COHORT} load "logs.csv" split at gaps')
    assert listed(session) == [(number // 3, own) for number, own in expected.items()]
    session.run("load \"logs.csv\" split at gaps, from each L > 0, keep A == 'on'")
    assert [own for _, own in listed(session)] == trials


def test_neighbouring_pieces_of_a_series_with_no_id_share_a_unit():
    times, covered = np.arange(1500) + np.arange(1500) // 3, 0
    for seed in range(20):
        slow = np.convolve(np.random.default_rng(seed).normal(size=1529), np.ones(30), "valid")
        session = statewise.Session()
        session.run("Y[t-1], A[t] -> Y[t]; reward Y[t]; start running")
        assert session.load(pd.DataFrame({"t": times, "A": 1, "Y": slow}), split_at_gaps=True).episodes == 500
        low, high = session.run("estimate null")[0].interval
        covered += low < 0 < high
    assert covered >= 17


def listed(session):
    """Each episode's cluster and cells, where ids may repeat."""
    logs, found = session.workspace.logs, []
    for block in logs.blocks(logs.names):
        for i, cluster in enumerate(block.clusters.tolist()):
            cells = {
                name: np.array(logs.categories.get(name, ()), object)[c] if name in logs.categories else c
                for name, c in block.columns.items()
            }
            found.append(
                (cluster, {n: c[i] if c.ndim == 1 else c[: block.lengths[i], i].tolist() for n, c in cells.items()})
            )
    return found


def kaplan_meier(times, events, until):
    order = np.lexsort([~events, times])
    at_risk = len(times) - np.arange(len(times))
    return 1 - np.prod(1 - (events[order] & (times[order] <= until)) / at_risk)


def cohort(size, seed=0):
    """Half of the people are lost a quarter of the way through some step, and follow-up closes within the last."""
    rng = np.random.default_rng(seed)
    death = rng.exponential(300, size)
    loss = np.minimum(np.where(rng.random(size) < 0.5, 30 * rng.integers(0, 4, size) + 7.5, np.inf), 130)
    frame = pd.DataFrame({"days": np.minimum(death, loss), "A": 1, "Y": 1 * (death <= loss), "C": 1 * (death > loss)})
    return frame, kaplan_meier(frame.days.to_numpy(), death <= loss, 120)


@pytest.mark.parametrize(
    "graph",
    [
        "A -> Y[t]; censored at end",
        "A[t] -> Y[t]; censored at end",
        "A[t] -> Y[t+1]; censored at end",
        "A[t] -> Y[t], C[t]; censored C[t] == 1",
        "A -> Y[t], C[t]; censored C[t] == 1",
        "A[t] -> Y[t], C[t]; C[t] -> Y[t]; censored C[t] == 1",
        "A[t] -> Y[t+1], C[t+1]; C[t] -> Y[t]; censored C[t] == 1",
        "A[t] -> Y[t], C[t+1]; censored C[t] == 1",
        "A[t] -> Y[t+1], C[t]; censored C[t] == 1",
        "A[t] -> Y[t] -> C[t]; censored C[t] == 1",
    ],
)
def test_a_partly_seen_step_counts_by_its_share(graph):
    frame, risk = cohort(8000)
    session = statewise.Session()
    action = "A[t]" if "A[t]" in graph else "A"
    session.run(f"{graph}; reward Y[t]; terminal Y[t] == 1; start fresh; policy g: {action} ~ 1")
    frame.to_csv("logs.csv")
    _, result = session.run('load "logs.csv" duration days, every 30; estimate g')
    assert result.horizon == 4
    assert result.value == pytest.approx(risk, abs=0.008 if "Y[t] -> C[t]" in graph else 0.003)
    assert any("the logs stop at time 120" in note for note in result.notes)


def test_a_count_is_shared_between_seen_and_unseen():
    text = "days,A,Y,n\n10,1,1,10\n15,1,0,40\n30,1,0,70\n"
    load(text, "duration days, every 30, weight n", model="A -> Y[t]")
    script = 'A -> Y[t]; reward Y[t]; load "logs.csv" duration days, every 30, weight n; terminal Y[t] == 1\n'
    assert statewise.run(script + "censored at end; estimate null")[-1].value == pytest.approx(10 / 100)
    assert statewise.run(script + "terminal at end; estimate null")[-1].value == pytest.approx(10 / 120)


@pytest.mark.parametrize(
    ("cells", "endings", "before"),
    [
        (("dead", "lost"), "terminal Y[t] == 'dead'", ""),
        ((0, 1), "terminal Y[t] == 0", 1),
        ((2, 1), "terminal Y[t] == 2", 0),
    ],
)
def test_nothing_happens_before_the_last_step(cells, endings, before):
    found, _ = load("days,A,Y\n2,1,{}\n3,1,{}\n".format(*cells), "duration days", f"A -> Y[t]; {endings}")
    assert [own["Y"] for own in found.values()] == [[before, cells[0]], [before, before, cells[1]]]


def test_a_measurement_that_ends_episodes_keeps_its_values():
    text = "id,start,stop,A,L\n1,0,2,1,120\n1,2,3,1,150\n1,3,5,1,190\n"
    found, _ = load(text, "begin start, end stop", "A[t] -> L[t]; terminal L[t] > 180")
    assert found[1]["L"] == [120, 120, 150, 190, 190]


def test_visits_are_read_at_the_start_or_within_the_step():
    text = "id,day,L,A,Y\n1,0,5,0,9\n1,10,6,1,1\n1,20,,0,2\n1,61,7,1,3\n"
    model = "L[t] -> A[t] -> Y[t]; reward Y[t]"
    assert load(text, "time day, every 30", model)[0] == {1: {"L": [5, 6, 6], "A": [0, 0, 0], "Y": [2, None, 3]}}
    assert load(text, "time day, every 30, carry Y", model)[0][1]["Y"] == [2, 2, 3]
    result = statewise.run(f'{model}; load "logs.csv" time day, every 90; estimate null')[-1]
    assert "only the last outcome of each step is read, which leaves 2 unused" in result.notes


def test_months_are_those_of_the_calendar():
    text = "entry,exit,A,Y\n2024-01-31,2024-02-29,1,1\n2024-01-31,2024-03-01,1,1\n2023-07-01,2023-09-01,1,1\n"
    found, _ = load(text, "begin entry, end exit, every 1 month", "A -> Y[t]; terminal Y[t] == 1")
    assert [own["Y"] for own in found.values()] == [[1], [0, 1], [0, 1]]


def test_spans_of_time_from_python():
    session = statewise.Session()
    session.run("A -> Y[t]; terminal Y[t] == 1")
    frame = pd.DataFrame({"followed": pd.to_timedelta([8, 21], "D"), "A": 1, "Y": 1, "age": [17, 40]})
    for every in ("1 week", timedelta(7)):
        result = session.load(frame, duration="followed", every=every, keep="age >= 18")
        assert (episodes_of(session), result.episodes_left_out) == ({2: {"A": 1, "Y": [0, 0, 1]}}, {"keep": 1})


def test_late_entry_in_start_stop_rows():
    text = "id,start,stop,A,Y\n1,-4,2,1,1\n2,0.5,3,1,0\n3,-2,0,1,1\n4,0.2,0.7,1,1\n"
    found, result = load(text, "begin start, end stop, origin 0, every 1", "A[t] -> Y[t]; terminal Y[t] == 1")
    assert found == {1: {"A": [1, 1], "Y": [0, 1]}, 2: {"A": [None, 1, 1], "Y": [None, 0, 0]}}
    assert result.episodes_left_out == {"origin": 1}


def test_gaps_in_start_stop_rows_and_in_working_days():
    session = statewise.Session()
    session.run("A[t] -> Y[t]")
    frame = pd.DataFrame({"id": 7, "start": [0, 2, 9], "stop": [2, 3, 10], "A": [0, 1, 0]})
    session.load(frame, begin="start", end="stop", split_at_gaps=True)
    assert listed(session) == [(7, {"A": [0, 0, 1]}), (7, {"A": [0]})]
    days = pd.bdate_range("2024-01-04", periods=8).delete(4)
    result = session.load(pd.DataFrame({"t": days, "A": range(7)}), split_at_gaps=True)
    assert episodes_of(session) == {1: {"A": [0, 1, 2, 3]}, 2: {"A": [4, 5, 6]}}
    assert result.step_unit == "business day"


def test_a_count_of_people_is_so_many_clusters():
    histories = list(product((0, 1), repeat=4))
    rows = [(n, t, *cells[2 * t : 2 * t + 2], 5 + n) for n, cells in enumerate(histories) for t in (0, 1)]
    counted = pd.DataFrame(rows, columns=["id", "t", "A", "Y", "n"])
    copies = counted.loc[counted.index.repeat(counted.n)]
    copies = copies.assign(id=100 * copies.id + copies.groupby(level=0).cumcount())
    intervals = []
    for frame, weight in ((counted, "n"), (copies, None)):
        session = statewise.Session()
        session.run("A[t] -> Y[t]; reward Y[t]; horizon 1; start fresh; policy g: A[t] ~ 1")
        session.load(frame, weight=weight, from_each="t >= 0")
        intervals.append(session.run("estimate g")[-1].interval)
    assert intervals[0] == pytest.approx(intervals[1], abs=1e-3)


def test_each_trial_reads_an_unindexed_variable_at_its_start():
    session = statewise.Session()
    session.run("age -> A -> Y[t]")
    frame = pd.DataFrame({"id": 1, "t": [1, 2, 3], "age": [50, None, None], "A": [0, 1, 1], "Y": [4, 5, 6]})
    session.load(frame, from_each="t < 3")
    assert listed(session) == [(1, {"age": 50, "A": 0, "Y": [4, 5, 6]}), (1, {"age": 50, "A": 1, "Y": [5, 6]})]


@pytest.mark.parametrize("layout", ["time t", "begin t, end until"])
@pytest.mark.parametrize(
    "script", ["start running; {load}", "{load}; start running", "stationary; start running; {load}"]
)
def test_from_never_moves_time_zero(script, layout):
    """The outcome is 10 times the step since eligibility, plus the last L. Those eligible at once have no last L."""
    rows = []
    for person in range(240):
        wait, level = person % 3, person % 2
        for t in range(wait + 2):
            rows.append((person, t, t + 1, t >= wait, level, person // 6 % 2, 10 * (t - wait + 1) + level))
    pd.DataFrame(rows, columns=["id", "t", "until", "ok", "L", "A", "Y"]).to_csv("logs.csv")
    script = script.format(load=f'load "logs.csv" {layout}, from ok == 1')
    model = "L[t-1] -> A[t], Y[t]; A[t] -> Y[t]; reward Y[t]; policy g: A[t] ~ 1"
    result = statewise.run(f"{model}; {script}; estimate g by tables")[-1]
    assert (result.value, result.horizon, result.episodes) == (pytest.approx(31), 2, 160)
    assert "episodes with too few rows before `from` holds (80) are left out" in result.notes
    with pytest.raises(statewise.Error, match="no episode has them"):
        statewise.run(f'{model}; start running; load "logs.csv" {layout}, from t == 0; estimate g')


DURATIONS = "id,time,A,Y\n1,1,1,1\n2,3,1,0\n"
SPELLS = "id,start,stop,A,Y\n1,0,1,1,1\n2,0,1,1,0\n2,1,3,1,0\n"


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (DURATIONS, "", "`duration time`"),
        (DURATIONS, "all", "`duration time`"),
        ("time,A,Y\n1,1,1\n3,1,0\n3,1,1\n", "", "`duration time`"),
        ("time,A,Y\n1,1,1\n3,1,0\n4,1,1\n", "", "`duration time`"),
        (DURATIONS.replace("time", "futime"), "", "`duration futime`"),
        (DURATIONS.replace("time", "fu_days"), "", "`duration fu_days`"),
        (SPELLS, "", "`begin start, end stop`"),
        (SPELLS, "time start", "`begin start, end stop`"),
        (SPELLS, "order stop", "`begin start, end stop`"),
        (SPELLS.replace("start,stop", "tstart,tstop"), "time tstop", "`begin tstart, end tstop`"),
        ("id,day,A,Y\n1,0,1,0\n1,7,1,0\n1,30,1,0\n", "time day", "`every 30`.*`split at gaps`.*by the visit"),
        ("id,day,A,Y\n1,0,1,0\n1,7,1,0\n1,30,1,0\n1,50,1,0\n", "time day, split at gaps", "`every 30`"),
        (DURATIONS, "duration time, time id", "when each row begins"),
        (SPELLS, "begin start", "when each row begins"),
        (SPELLS, "duration stop", "more than one duration"),
        (SPELLS, "begin stop, end start", "ends before it begins"),
        (SPELLS.replace("2,1,3", "2,2,3"), "begin start, end stop", "`split at gaps`"),
        (SPELLS.replace("2,0,1", "2,0,2"), "begin start, end stop", "overlap"),
        (SPELLS.replace("id", "who"), "begin start, end stop", "`id COLUMN`"),
        (DURATIONS.replace("2,3", "2,-3"), "duration time", "ends before it begins"),
        (DURATIONS.replace("2,3", "2,"), "duration time", "`time` is blank"),
        (DURATIONS.replace("2,3", "2,inf"), "duration time", "infinite"),
        (DURATIONS.replace("2,3", "2,2.5"), "duration time", "`every 0.5`"),
        (DURATIONS.replace("2,3", "2,1e30"), "duration time", "the limit"),
        (DURATIONS, "duration time, every 2 days", "may not count days"),
        (DURATIONS, "duration time, every 0", "above 0"),
        (DURATIONS, "order time, every 2", "there are no times"),
        ("id,t,A\n1,2024-01-01,0\n", "every 30", "`every 4 weeks`"),
        (DURATIONS, "duration time, keep A == 2", "no episode's first row"),
        (DURATIONS, "from A == 1, from each A == 1", "given twice"),
    ],
)
def test_refusals(text, options, message):
    with pytest.raises(statewise.Error) as refusal:
        load(text, options, "A -> Y[t]; reward Y[t]")
    assert refusal.match(f"(?s){message}")


def test_the_new_words_are_not_reserved():
    model = "each[t], every[t], keep[t], end[t], all[t], duration[t] -> A[t]"
    options = "each = x, every = x, keep = x, end = x, all = x, duration = x, from each == 7"
    assert load("id,t,A,x\n1,1,0,7\n", options, model)[0][1]["keep"] == [7]


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("A -> Y; reward Y", r"write `Y\[t\]`"),
        ("A -> Y[t]; reward Y[t]; censored at end", "paid at every step"),
        ("A -> Y[t]; reward Y[t]; terminal Y[t] == 1", "lost from view"),
    ],
)
def test_a_duration_is_never_ignored(model, message):
    load("days,A,Y\n1,1,1\n1.2,1,0\n3,1,0\n", "duration days, every 1", "A -> Y[t]")
    with pytest.raises(statewise.Error, match=message):
        statewise.run(f'{model}; start fresh; load "logs.csv" duration days, every 1; estimate null')


def test_all_gives_an_index_to_a_declared_ending():
    found, result = load(DURATIONS, "all, duration time", "terminal Y[t] == 1")
    assert result.added == ("Y", "A")
    assert found[1] == {"A": 1, "Y": [0, 1]}, "with no edge from the action, Y shows at the start of the next step"
