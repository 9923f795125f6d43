"""Files with value labels give the answers of the same files with plain codes."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import statewise
from loading import load_frame

WRITERS = {"dta": pyreadstat.write_dta, "sav": pyreadstat.write_sav}
LABELS = {"L": {1: "low", 2: "high", 5: "severe"}, "A": {0: "placebo", 1: "drug"}, "Y": {0: "no", 1: "died"}}
MODEL = "L[t] -> A[t] -> Y[t]; L[t] -> Y[t], L[t+1]; reward Y[t]; start fresh; "


@pytest.fixture(params=WRITERS)
def write(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(cells, labels, name="logs", **options):
        path = f"{name}.{request.param}"
        WRITERS[request.param](pd.DataFrame(cells), path, variable_value_labels=labels, **options)
        return path

    return write


def trial(people=600, steps=2):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"id": np.repeat(range(people), steps), "t": [*range(steps)] * people})
    frame["L"] = rng.choice([1, 2, 5], len(frame))
    frame["A"] = rng.binomial(1, 0.3 + 0.05 * frame.L)
    frame["Y"] = rng.binomial(1, 0.1 + 0.05 * frame.L + 0.2 * frame.A)
    return frame


def both(frame, path, script, options=""):
    frame.to_csv("plain.csv", index=False)
    before, after = script.split("LOAD")
    return [statewise.run(f'{before} load "{name}" {options} {after}')[-1] for name in (path, "plain.csv")]


@pytest.mark.parametrize(
    "script",
    [
        "LOAD; policy g: A[t] ~ 1; estimate g",
        "LOAD; policy g: A[t] ~ L[t] > 1; estimate g",
        "LOAD; policy g: A[t] ~ bernoulli(0.1 * L[t] + 0.2 * A[t-1]); estimate g",
        "LOAD; policy g: A[t] ~ if(L[t] == 5, 1, natural(A[t])); estimate g",
        "LOAD; terminal Y[t] == 1; policy g: A[t] ~ 0; estimate g",
        "LOAD; reward Y[t] * L[t] - A[t]; policy g: A[t] ~ 1 - A[t-1]; estimate g",
        "LOAD keep L >= 2; estimate null",
        "LOAD; allow A[t] == 0 or L[t] > 1; reward Y[t] + A[t]; learn h; estimate h",
        "LOAD; policy g: A[t] ~ 1; estimate g where L[1] == 5",
        "LOAD; define sick[t] = L[t] > 1; policy g: A[t] ~ sick[t]; estimate g",
    ],
)
def test_a_script_may_write_codes(write, script):
    labelled, plain = both(trial(), write(trial(), LABELS), MODEL + script + " by tables")
    assert labelled.value == pytest.approx(plain.value, abs=0.1 if "learn" in script else 1e-9)


@pytest.mark.parametrize("reward", ["Y", "Y == 1", "Y * L + (A == 0)"])
def test_codes_in_the_front_door_formula(write, reward):
    frame = trial(steps=1).drop(columns="t")
    script = f"A -> L -> Y; A <-> Y; action A; reward {reward}; policy g: A ~ 1; LOAD; estimate g"
    labelled, plain = both(frame, write(frame, LABELS), script)
    assert labelled.value == pytest.approx(plain.value)
    with pytest.raises(statewise.Error, match="text"):
        both(frame, write(frame, LABELS), script, "text Y")


def test_labels_and_codes_mix_and_policies_give_labels(write):
    session = statewise.Session()
    session.run(f'{MODEL} load "{write(trial(), LABELS)}"')
    session.run("policy g: A[t] ~ L[t] == 5; policy h: A[t] ~ if(L[t] == 'severe', 'drug', 0); policy k: A[t] ~ 7")
    by_code, by_label = session.run("estimate g; reward Y[t] == 'died'; estimate h")
    assert by_code.value == by_label.value
    assert pickle.loads(pickle.dumps(session.workspace.logs.categories))["A"].codes == {"placebo": 0, "drug": 1}
    policy = session.policy("g")
    for cells in (["low", "severe"], [1, 5]):
        assert policy(pd.DataFrame({"L": cells})).tolist() == ["placebo", "drug"]
    with pytest.raises(statewise.Error, match="no label"):
        session.run("estimate k")


def test_a_labelled_event_is_0_until_the_end_of_its_duration(write):
    frame = trial(steps=1).drop(columns="t").assign(days=np.arange(600) % 3 + 1)
    script = "L -> A -> Y[t]; L -> Y[t]; reward Y[t]; terminal Y[t] == 1; censored at end; LOAD; estimate null"
    labelled, plain = both(frame, write(frame, LABELS), script, "duration days")
    assert labelled.value == pytest.approx(plain.value)


@pytest.mark.parametrize(
    ("codes", "labels"), [([1, 2, 4], ["first", "second", "fourth"]), ([1, 2, 3], ["0", "6", "24"])]
)
def test_uneven_waves_are_seen(write, codes, labels):
    path = write({"id": 1, "t": codes, "A": [5, 6, 7]}, {"t": dict(zip(codes, labels, strict=True))})
    with pytest.raises(statewise.Error, match="split at gaps"):
        load_frame(path)
    assert load_frame(path, order="t") == {1: {"A": [5, 6, 7]}}


def test_an_origin_is_a_label_or_a_code(write):
    path = write({"id": 1, "t": [1, 2, 3], "A": [5, 6, 7]}, {"t": {1: "z", 2: "visit", 3: "visit"}})
    assert load_frame(path, origin="z") == {1: {"A": [5, 6, 7]}}
    assert load_frame(path, origin=2) == {1: {"A": [6, 7]}}


def test_a_score_that_is_labelled_at_its_ends_is_a_number(write):
    ends = {0: "none", 10: "worst"}
    path = write({"id": [1, 2], "L1": [0, 10], "L2": [2.5, 10], "L3": [4, None]}, {"L1": ends, "L2": ends})
    assert load_frame(path, "L[t] -> L[t+1]") == {1: {"L": [0, 2.5, 4]}, 2: {"L": [10, 10]}}
    assert "10 for 'worst'" in statewise.run(f'L[t] -> L[t+1]; load "{path}"')[0].notes[0]
    assert load_frame(path, "L[t] -> L[t+1]", text="L1")[2] == {"L": ["worst", "worst"]}


@pytest.mark.parametrize(
    ("values", "labels", "blanks"),
    [
        ([1, 4, 7, 99], {99: "Refused"}, [99]),
        ([1, 4, 7, 8, 9], {1: "low", 7: "high", 8: "Don't know", 9: "n/a"}, [8, 9]),
        ([18, 60, 998, 999], {998: "weiß nicht", 999: "keine Angabe"}, [998, 999]),
        ([-1, 0, 3], {-1: "keine Angabe"}, [-1]),
        ([-9, -1, 0, 1], {-9: "keine Angabe"}, [-9]),
        ([-2, 0, 1, 2], {-2: "disagree", 2: "agree"}, []),
        ([18, 60, 89], {89: "89 or older"}, []),
        ([1, 2, 3], {2: "don't know either way"}, []),
        ([1, 4, 6, 7, 8, 9], {7: "Refusal", 8: "Don't know", 9: "No answer"}, [7, 8, 9]),
        ([0, 1, 5, 6, 9], {0: "0. Missing", 6: "Refused/other", 9: "declined"}, [0, 6, 9]),
        ([0, 40, 99, 5000], {99: "Refused"}, [99]),
        ([18, 60, 94, 99], {99: "99 or older"}, []),
        ([0, 500, 99_997, 99_999], {99_997: "99997+", 99_999: "keine Angabe"}, [99_999]),
        ([1, 2, 4, 5], {1: "declined", 5: "improved"}, []),
        ([0, 1, 2, 3], {0: "no response", 3: "complete response"}, []),
        ([0, 3, 32], {0: "none missing", 32: "all missing"}, []),
        ([1, 4, 8, 9], {1: "very inappropriate", 9: "always refuses food"}, []),
        ([1, 3, 5], {1: "do not approve", 5: "not as bad as feared"}, []),
    ],
)
def test_a_code_for_no_answer_is_a_blank(write, values, labels, blanks):
    logs = load_frame(write({"id": range(len(values)), "t": 1, "L": values, "A": 1}, {"L": labels}))
    assert [own["L"] for own in logs.values()] == [[None if value in blanks else value] for value in values]


def test_a_category_for_no_answer_is_no_amount(write):
    path = write({"A": [0, 1, 1, 1], "Y": [0, 1, 1, 9]}, {"Y": {0: "no", 1: "yes", 9: "refused"}})
    with pytest.raises(statewise.Error, match="code 9 stands for 'refused'"):
        statewise.run(f'A -> Y; reward Y; load "{path}"; estimate null')
    assert statewise.run(f'A -> Y; reward Y == 1; load "{path}"; estimate null')[-1].value == 0.5


def test_values_with_one_label_stay_apart(write):
    path = write(
        {"id": 1, "t": [1, 2], "A": [8, 9], "x": [1, 2]}, {"A": {8: "other", 9: "other"}, "x": {1: "a", 2: "a"}}
    )
    assert load_frame(path) == {1: {"A": ["other (8)", "other (9)"]}}


def test_codes_that_differ_among_files_cannot_be_written(write):
    for number, labels in enumerate([{0: "no", 1: "yes"}, {0: "yes", 1: "no"}]):
        path = write({"id": number, "t": [1, 2], "A": [0, 1]}, {"A": labels}, f"part{number}")
    pattern = path.replace("1", "*")
    assert load_frame(pattern) == {0: {"A": ["no", "yes"]}, 1: {"A": ["yes", "no"]}}
    with pytest.raises(statewise.Error, match="number where text"):
        load_frame(pattern, keep="A == 1")


def test_a_far_off_date_spoils_only_its_own_column(write):
    is_stata = write({"x": [1]}, {}).endswith("dta")
    form, day, start = ("%td", 1, 0) if is_stata else ("DATE11", 86_400, 86_400 * 137_775)
    cells = {"id": 1, "t": [start + 2 * day, start + day, start], "A": [3, 2, 1], "far": [1e17, 0, 0]}
    path = write(pd.DataFrame(cells, dtype=float), {}, variable_format={"t": form, "far": form})
    assert load_frame(path, origin="1960-01-02") == {1: {"A": [2, 3]}}
    with pytest.raises(statewise.Error, match="`far`"):
        load_frame(path, time="far")


def test_encoding(write):
    path = Path(write({"id": [1], "t": 1, "Sex": "xxx", "A": 1}, {"A": {1: "yyy"}}))
    path.write_bytes(path.read_bytes().replace(b"xxx", "жен".encode("cp1251")).replace(b"yyy", "нет".encode("cp1251")))
    assert load_frame(path, encoding="cp1251") == {1: {"Sex": "жен", "A": ["нет"]}}


def test_statas_months_and_single_precision(tmp_path):
    frame = pd.DataFrame(
        {"id": 1, "t": pd.date_range("2024-11", periods=3, freq="MS"), "A": np.float32([1, 0.1, 9.99])}
    )
    frame.to_stata(tmp_path / "logs.dta", convert_dates={"t": "tm"})
    assert load_frame(tmp_path / "logs.dta", origin="2024-12-01") == {1: {"A": [0.1, 9.99]}}
