"""`discover` proposes the summary that made the logs, and none where no summary did."""

import numpy as np
import pandas as pd
import pytest
from statewise import Session
from test_discover import loaded, panel


def discovered(memory, steps=16, episodes=250, first=0, script="start fresh", seed=0):
    """`memory(A, X, rng)` has a row for each step, and adds to the outcome. Rows before `first` are not logged."""
    rng = np.random.default_rng(seed)
    x = rng.normal(0, 1, (steps, episodes))
    a = (x + rng.normal(0, 2, x.shape) > 0).astype(int)
    y = a + memory(pd.DataFrame(a), pd.DataFrame(x), rng).to_numpy() + rng.normal(0, 0.5, x.shape)
    ids, times = np.meshgrid(range(episodes), range(steps))
    columns = {"id": ids, "t": times, "X": x, "A": a, "Y": y}
    session = Session()
    session.load(pd.DataFrame({name: cells[first:].T.ravel() for name, cells in columns.items()}), all=True)
    return session, session.run(f"action A; reward Y[t]; stationary; {script}; discover after Y depth 6")[0]


def fading(a, x, rng):
    return 6 * a.shift(fill_value=0).ewm(alpha=0.3, adjust=False).mean()


@pytest.mark.parametrize(
    ("memory", "summary", "state"),
    [
        (fading, "define A_ewma[t] = ewma(A[t-1], 0.3)", {"A_ewma[t]", "X[t]"}),
        (lambda a, x, _: -a.shift(fill_value=0).cumsum() / 2, "define A_sum[t] = sum(A[1..t-1])", {"A_sum[t]", "X[t]"}),
        (lambda a, x, _: 3 * x.rolling(5, min_periods=1).mean(), "define X_mean[t] = mean(X[t-4..t])", None),
    ],
)
def test_the_summary_that_made_the_logs_is_found(memory, summary, state):
    session, found = discovered(memory)
    assert found.summaries == (summary,)
    assert found.memory_ends
    assert summary in found.statements
    if state:
        assert set(session.run("find sufficient state")[0].states[0]) | {"X[t]"} == state


def test_a_fading_mean_is_found_in_a_running_process():
    _, found = discovered(fading, steps=60, episodes=120, first=20, script="start running")
    assert found.summaries == ("define A_ewma[t] = ewma(A[t-1], 0.3)",)


def test_no_summary_disguises_a_hidden_cause_or_stands_for_lags_that_it_does_not_fit():
    _, hidden = discovered(lambda a, x, rng: 0 * x + rng.normal(0, 1, x.shape[1]))
    assert (hidden.summaries, hidden.memory_ends) == ((), False)
    _, zigzag = discovered(lambda a, x, _: sum((-1) ** k * x.shift(k, fill_value=0) for k in range(1, 5)))
    assert (zigzag.summaries, zigzag.memory_ends) == ((), True)


def test_a_declared_summary_is_a_candidate_and_gets_no_other_cause():
    _, found = discovered(fading, script="start fresh; define D[t] = ewma(A[t-1], 0.3)")
    assert not found.summaries
    assert {edge for edge in found.edges if "D" in edge} == {
        ("D", "->", "Y", 0),
        ("A", "->", "D", 1),
        ("D", "->", "D", 1),
    }


def test_an_action_that_heeds_a_lasting_hidden_cause_is_not_summarised():
    def step(past, noise, random):
        mood = 0.97 * past("mood") + 0.25 * noise()
        guesses = {f"guess{n}": mood + 2 * noise() for n in range(3)}
        return guesses | {"mood": mood, "A": sum(guesses.values()) + 0.3 * noise(), "Y": mood + 4 * noise()}

    frame = panel(step, episodes=400, steps=30).drop(columns="mood")
    result = loaded(frame, "reward Y[t]; stationary; start running").run("discover after Y")[-1]
    assert not result.summaries
    assert not result.memory_ends
