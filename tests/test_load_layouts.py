"""`split`, `from`, `origin` and `carry`, and the count of the rows that they leave out."""

import pandas
import pytest
import statewise
from loading import MODEL, episodes_of, load, load_frame
from statewise.dsl.rehearsal import Rehearsal
from statewise.dsl.text.parser import parse_source
from statewise.dsl.text.source import Source

TEXT = (
    "id,t,L,A,ok,n\n1,1,5,0,0,1\n1,2,,1,1,1\n1,3,,2,0,1\n1,4,,,0,1\n2,3,,3,1,1\n2,4,6,4,,1\n3,1,7,5,0,1\n4,1,8,6,1,0\n"
)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logs.csv").write_text(TEXT)


def loaded(options):
    session = statewise.Session()
    (result,) = session.run(f'{MODEL}; load "logs.csv" {options}')
    (block,) = session.workspace.declared.logs.blocks(["L", "A"])
    return episodes_of(session), block, result


def test_every_row_is_accounted_for():
    found, block, result = loaded("weight n, origin 2, from ok == 1")
    assert found == {1: {"L": [None, None], "A": [1, 2]}, 2: {"L": [None, None, 6], "A": [None, 3, 4]}}
    assert (result.rows, result.left_out, result.steps) == (8, {"blank": 1, "weight": 1, "origin": 2}, 3)
    assert block.entries.tolist() == [1, 2]
    assert result.episodes_left_out == {"origin": 1}
    assert "episodes left out whole: 1" in statewise.render(result)


def test_a_value_is_carried_from_before_the_start_and_not_past_the_end():
    found, block, result = loaded("carry L, from ok[t] == 1")
    assert found == {1: {"L": [5, 5], "A": [1, 2]}, 2: {"L": [None, 6], "A": [3, 4]}, 4: {"L": [8], "A": [6]}}
    assert block.carried["L"].T.tolist() == [[True, True], [False, False], [False, False]]
    assert not (block.carried["L"] & block.blanks["L"]).any()
    assert (block.entries, result.left_out) == (None, {"blank": 1, "from": 2})


@pytest.mark.parametrize(
    ("condition", "starts"),
    [("L != 5", {2: 4, 3: 5, 4: 6}), ("not L == 5", {2: 4, 3: 5, 4: 6}), ("L > 7 or t >= 3", {1: 2, 2: 3, 4: 6})],
)
def test_a_condition_that_a_blank_leaves_open_does_not_hold(condition, starts):
    found, _, result = loaded(f"from {condition}")
    assert {episode: own["A"][0] for episode, own in found.items()} == starts
    assert any("leaves it open" in note for note in result.notes)


def test_split_within_ids():
    found, block, _ = loaded("split ok == 1, cluster id")
    assert [own["A"] for own in found.values()] == [[0, 1], [2], [3], [4], [5], [6]]
    assert block.clusters.tolist() == [1, 1, 2, 2, 3, 4]


def test_an_unfinished_last_episode_is_kept():
    found, result = load("A,done\n1,true\n2,false\n", "split done")
    assert found == {1: {"A": [1]}, 2: {"A": [2]}}
    assert "the last episode has no row where `split` holds" in result.notes


def test_from_in_wide_rows():
    assert load("L1,L2,A1,A2\n0,1,5,6\n0,0,7,8\n", "from L == 1")[0] == {1: {"L": [1], "A": [6]}}


def test_wide_columns_named_by_year():
    assert load("A2010,A2012,Y2012,Y2014\n1,2,3,4\n")[0] == {1: {"A": [1, 2, None], "Y": [None, 3, 4]}}


def test_late_entry_on_business_days():
    text = "id,t,A\n1,2024-01-05,0\n1,2024-01-08,1\n1,2024-01-09,2\n2,2024-01-09,3\n"
    assert load(text, "origin '2024-01-04'")[0] == {1: {"A": [None, 0, 1, 2]}, 2: {"A": [None, None, None, 3]}}


def test_options_are_not_reserved_words():
    model = "from[t], origin[t], format[t], split[t], carry[t] -> A[t]"
    found, _ = load("id,t,A,x\n1,1,0,7\n", "from = x, origin[t] = x, format = x, split = x, carry = x", model)
    assert found[1]["from"] == found[1]["carry"] == [7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("from ok == 2", "no row meets"),
        ("from okay == 1", "did you mean `ok`"),
        ("from ok[t-1] == 1", "one row at a time"),
        ("split ok == 'yes'", "number where text"),
        ("split bernoulli(0.5)", "random draw"),
        ("origin 9", "before the origin"),
        ("origin 0.5", "cannot count the steps"),
        ("origin -1e9", "cannot count the steps"),
        ("origin '2024-01-01'", "not a time like"),
        ("origin 1, order t", "rise by one amount"),
        ("origin 1, A[2] = ok", "one column for all steps"),
        ("carry Sex", "cannot be carried"),
        ("carry W", "W"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(statewise.Error, match=message):
        loaded(options)


WIDE_OPEN = "id,t,age,dose,last,notes,n\n1,1,50,0,,a,1\n1,2,50,1,7,3,1\n2,1,60,1,,b,2\n2,2,,1,8,c,2\n"


def test_all_makes_a_variable_of_each_column_that_has_no_job():
    found, result = load(WIDE_OPEN, "all, skip notes, weight n", model="")
    assert found[2] == {"age": 60, "dose": [1, 1], "last": [None, 8]}
    assert result.added == ("age", "dose", "last")


@pytest.mark.parametrize("script", ["{roles}; {load}", "{load}; {roles}"])
def test_with_all_roles_come_before_or_after(script):
    load(WIDE_OPEN, "all, skip notes", model="")
    script = script.format(roles="action dose; reward Y[T]", load='load "logs.csv" all, skip notes, Y = last')
    results = statewise.run(f"{script}; age -> dose[t] -> Y[t]; check S[t] = <age>; estimate null")
    assert results[-1].value == pytest.approx(7.5)


def test_all_keeps_what_was_declared_and_names_skip():
    found, result = load(WIDE_OPEN, "all, skip notes", model="variable AGE[t]")
    assert (found[1]["AGE"], result.added) == ([50, 50], ("dose", "last", "n"))
    with pytest.raises(statewise.Error) as refusal:
        load(WIDE_OPEN, "all", model="")
    assert "`skip notes`" in refusal.value.help
    with pytest.raises(statewise.Error, match="another column"):
        load("x,x,y\n1,2,3\n", "all", model="")
    assert load(",x,x,y,Y\n0,1,2,3,4\n", "all, skip x", model="")[0] == {1: {"y": 3, "Y": 4}}


def test_all_from_python():
    frame = pandas.DataFrame({"t": [1, 2], "x": [1, 2], "my notes": ["a", "b"]})
    assert load_frame(frame, model="", all=True, skip="my notes") == {1: {"x": [1, 2]}}


def test_an_editor_does_not_miss_the_variables_of_all():
    source = Source('load "logs.csv" all; action A; policy g: A[t] ~ L[t] > 1; check S[t] = <L[t]>; estimate g')
    assert not Rehearsal(source, parse_source(source), lambda: True).errors
