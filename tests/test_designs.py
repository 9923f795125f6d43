"""Every road to a value gives the same one, on every ordinary design of study."""

import pandas as pd
import pytest
import statewise
from designs import designs


@pytest.mark.parametrize("design", designs(44), ids=str)
def test_every_road_gives_the_same_value(design, tmp_path):
    session = statewise.Session()

    def ask(query):
        return session.run(query)[-1]

    session.run(design.script())
    truth = ask("value g").value
    assert ask("estimate g exactly").value == pytest.approx(truth)
    assert statewise.evaluate(ask("identify g"), session, policy="g") == pytest.approx(truth)
    scorer = session.policy("g")
    if not design.is_random:
        session.define_policy("called", scorer, reads="W" if design.decisions == "once" else "L")
        assert ask("value called").value == pytest.approx(truth)

    ask(f'simulate 6000 episodes seed 1 to "{tmp_path}/simulated.csv"')
    logs, options = design.as_kept(pd.read_csv(tmp_path / "simulated.csv"))
    logs.to_csv(tmp_path / "kept.csv", index=False)
    session.run(f"reset\n{design.script_for_logs()}")
    session.load(tmp_path / "kept.csv", **options)
    for method in ("tables", "regression"):
        result = ask(f"estimate g by {method}")
        assert abs(result.value - truth) <= 4 * result.se + 1e-9
        assert result.se < 0.2
