"""A gap in the held-out episodes alone is luck, and one in all the logs is real."""

import numpy as np
import pandas as pd
import pytest
import statewise
from statewise.engine.estimation.holdout.split import Roster


def session_on(logs):
    session = statewise.Session()
    session.run("x -> A, Y; A -> Y; action A; reward Y")
    session.load(logs)
    return session


@pytest.fixture
def logs():
    """The action is taken less often, and pays more, where x is high. None of those that are held out take it there."""
    rng, size = np.random.default_rng(0), 2400
    x = rng.normal(size=size)
    frame = pd.DataFrame(
        {"id": range(size), "x": x, "A": (rng.random(size) < np.where(x > 0.4, 0.1, 0.5)) * 1, "Y": 0.0}
    )
    roster = Roster(session_on(frame).workspace.logs, ["x", "A", "Y"])
    split = roster.split(roster.provenance(holds_out=True, stretch=None))
    frame.loc[(split.weights(0, np.ones(size), 1)[0] > 0) & (x > 0.4), "A"] = 0
    return frame.assign(Y=rng.normal(frame.A * 2 + x))


def test_the_training_episodes_vouch_for_an_action(logs):
    learned, again = session_on(logs).run("learn h; estimate h")
    assert learned.unsupported == 0
    assert learned.interval[0] < 2 < learned.interval[1]
    assert again.interval == pytest.approx(learned.interval)


def test_a_gap_in_all_the_logs_stays(logs):
    session = session_on(logs)
    session.run("learn h")
    session.load(logs.assign(A=logs.A * (logs.x <= 0.4)))
    assert session.run("estimate h")[-1].unsupported == pytest.approx(0.34, abs=0.05)
