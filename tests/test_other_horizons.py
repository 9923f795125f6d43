"""A law that is written for the last step moves with the horizon, and the logs' last step does not."""

import pytest
import statewise

PROCESS = """
    L[t] ~ bernoulli(0.3 + 0.3 * A[t-1]); A[t] ~ bernoulli(0.3 + 0.4 * L[t])
    Y[t] ~ bernoulli(0.1 + 0.5 * L[t] + 0.2 * A[t])
    action A; reward Y[t]; policy g: A[t] ~ 1; start fresh
"""
LAST = "L[T] ~ bernoulli(0.95)"


def logged(script, is_loaded):
    session = statewise.Session()
    simulated = session.run(f"{PROCESS} {script}; horizon 6; simulate 5000 episodes seed 1")[-1]
    if is_loaded:
        session.load(simulated.to_frame())
    return session


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(
    ("script", "horizon", "query"),
    [
        (LAST, 3, "estimate g"),
        (LAST, 3, "estimate null"),
        (LAST, 3, "learn h"),
        (LAST, 3, "estimate P(Y[3] | do(A[3]))"),
        ("L[T-4] ~ bernoulli(0.95)", 3, "estimate g"),
        ("L[T+1] ~ bernoulli(0.95); stationary", 9, "estimate g"),
        ("Z ~ bernoulli(0.1 + 0.8 * Y[T]); reward Z", 3, "estimate g"),
    ],
)
def test_logs_that_end_elsewhere_do_not_show_the_process(script, horizon, query, is_loaded):
    with pytest.raises(statewise.Error, match=f"is {horizon} here and 6 in the logs") as raised:
        logged(script, is_loaded).run(f"horizon {horizon}; {query}")
    assert "horizon 6" in raised.value.help


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize(
    ("script", "horizon"),
    [
        (LAST, 6),
        (f"{LAST}; stationary", 6),
        ("L[T+1] ~ bernoulli(0.95)", 3),
        ("W[t] ~ L[t]; W[T] ~ 1", 3),
        ("reward Y[T]; policy g: A[t] ~ 1, A[T] ~ 0", 3),
    ],
)
def test_they_do_where_the_end_is_the_same_or_bears_on_nothing(script, horizon, is_loaded):
    truth, found = logged(script, is_loaded).run(f"horizon {horizon}; value g; estimate g")
    assert found.value == pytest.approx(truth.value, abs=3 * found.se)


def test_a_running_process_ends_where_its_logs_do():
    truth, found = logged(f"{LAST}; start running; stationary", is_loaded=False).run("value g; estimate g")
    assert found.value == pytest.approx(truth.value, abs=3 * found.se)


def test_episodes_that_were_all_over_early_may_have_had_this_horizon():
    session = statewise.Session()
    script = f"{PROCESS} {LAST}; D[t] ~ bernoulli(0.4); terminal D[t] == 1; stationary; horizon 40"
    session.load(session.run(f"{script}; simulate 500 episodes seed 1")[0].to_frame())
    truth, found = session.run("value g; estimate g")
    assert found.value == pytest.approx(truth.value, abs=3 * found.se)
