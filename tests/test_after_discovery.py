"""Estimates and policies that rest on a learned graph."""

import numpy as np
from statewise.engine.estimation.holdout.split import Provenance, Roster
from test_discover import loaded, panel


def heeding(past, noise, random):
    """The action heeds `z`, which has no effect on anything else."""
    x, z = 1 * (noise() + past("x") > 0.5), 1 * (noise() > 0)
    a = 1 * (x + z + noise() > 1)
    return {"x": x, "z": z, "idle": noise(), "A": a, "Y": x + a * (2 * x - 1) + noise()}


def members(result):
    return {name for name in ("x", "z", "idle") if f"{name}[" in " ".join(result.state)}


def test_estimates_adjust_for_the_causes_of_the_action_too():
    session = loaded(panel(heeding, episodes=600, steps=3), "reward Y[t]; start fresh; policy g: A[t] ~ x[t]")
    discovery, search, found, given = session.run(
        "discover after Y; find state; estimate g; estimate g using S[t] = <x[t]>"
    )
    assert ["x[t]"] in search.to_dict()["states"]
    assert members(found) == members(given) == {"x", "z", *(term.removesuffix("[t]") for term in discovery.suspects)}
    assert all("the graph was learned" in " ".join(result.notes) for result in (search, found, given))


def test_many_causes_that_are_too_faint_for_an_edge_are_adjusted_for():
    def step(past, noise, random):
        causes = {f"x{n}": noise() for n in range(14)}
        score = sum(causes.values()) / np.sqrt(14)
        return causes | {"A": 1 * (0.33 * score + noise() > 0), "Y": 0.3 * score + noise()}

    session = loaded(panel(step, episodes=1500, steps=1).drop(columns="time"), "reward Y; policy g: A ~ 1")
    discovery, estimate = session.run("discover after Y; estimate g")
    assert len({cause for cause, *_ in discovery.edges} - {"A"}) <= 9
    assert estimate.state[0].count("x") >= 12


def test_a_rule_reads_only_what_matters_and_owes_nothing_to_the_episodes_held_out():
    frame = panel(heeding, episodes=800, steps=3)

    def learned(logs):
        session = loaded(logs, "reward Y[t]; start fresh")
        discovery, result = session.run("discover after Y; learn h")
        return discovery, result, session.workspace.declared.policies["h"].rules

    _, result, rules = learned(frame)
    assert members(result) >= {"x", "z"}
    assert "the rule may read only x[t];" in " ".join(result.notes)

    session = loaded(frame, "reward Y[t]; start fresh; discover after Y; learn h")
    provenance = Provenance.parse(session.workspace.declared.policies["h"].provenance)
    held = Roster(session.workspace.logs, provenance.names).split(provenance).weights(0, np.ones(800), 1)[0]
    discovery, _, same = learned(frame.assign(Y=frame.Y + 5 * frame.idle * frame.A * held[frame.id]))
    assert ("idle", "->", "Y", 0) in discovery.edges
    assert same == rules


def test_one_long_series_is_discovered_again_by_stretches():
    frame = panel(heeding, episodes=1, steps=3000).drop(columns="id")
    result = loaded(frame).run("stationary; start running; horizon 5; discover after Y; learn h")[-1]
    assert "discovered again" in " ".join(result.notes)
    assert [result.decide({"x": x}, t=1) for x in (0, 1)] == [0, 1]
