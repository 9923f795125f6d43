"""A sweep gives what the same statements give one at a time."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import statewise

MODEL = """param b = 0.5; param c = 0
A[t] ~ bernoulli(0.5); Y[t] ~ bernoulli(b * A[t]) + c
reward Y[t]; horizon 10
policy always: A[t] ~ 1
"""


def test_every_combination_and_no_change_to_the_model():
    swept, after = statewise.run(MODEL + "sweep b = 0.1, 0.9 and c = -1..1: value always; value always")
    assert [point.params for point in swept.points] == [{"b": b, "c": c} for b in (0.1, 0.9) for c in (-1, 0, 1)]
    for point in swept.points:
        assert point.results[0]["value"] == pytest.approx(10 * (point.params["b"] + point.params["c"]))
    assert after.value == pytest.approx(5)


def test_several_statements():
    (swept,) = statewise.run(
        MODEL + "sweep b = 0.2: policy g: A[t] ~ 0 then simulate 50 episodes seed 3 then compare g, null"
    )
    (alone,) = statewise.run(MODEL + "param b = 0.2; simulate 50 episodes seed 3")
    simulated, compared = swept.points[0].results
    assert (simulated["query"], simulated["value"]) == (alone.query, alone.value)
    assert compared["query"] == "compare g, null"
    assert statewise.render(swept).splitlines()[1:3] == ["    b  g  null", "  0.2  0     1"]


def test_a_failed_assertion_counts():
    (swept,) = statewise.run(MODEL + "sweep b = 0: assert A[t] _||_ Y[t]")
    assert swept.is_failed_assertion


def test_its_words_are_not_reserved():
    assert statewise.run("sweep -> then -> Y; check sweep _||_ Y | then")[0].holds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sweep bb = 1: value null", "did you mean `b`"),
        ("sweep b = 1 and b = 2: value null", "swept twice"),
        ("sweep b = 0.5, 7: value null", "with b = 7, .*bernoulli"),
        ("sweep b = 1: horizon 3", "asks nothing"),
        ("sweep b = 0.1..0.5: value null", "whole numbers"),
        ("sweep b = 1..1000 and c = 1..1000: value null", "at most 10,000"),
        ("sweep b = 1: sweep c = 1: value null", "cannot hold"),
        ('sweep b = 1: save "m.cg"', "cannot read or write"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(statewise.Error, match=message):
        statewise.run(MODEL + text)


def test_points_do_not_wait_on_the_pool_that_they_occupy(tmp_path):
    model = "param b = 1; A[t] ~ bernoulli(0.5); reward b * A[t]; horizon 2; policy g: A[t] ~ 1"
    with ThreadPoolExecutor(1) as pool:
        session = statewise.Session(executor=pool)
        session.run(f'{model}; simulate 200 episodes seed 1 to "{tmp_path}/logs.csv"')
        [sweep] = session.run("sweep b = 1, 2: estimate g")
    assert [point.results[-1]["value"] for point in sweep.points] == pytest.approx([2, 4])
