"""`discover` finds the true graph when an oracle takes the place of its test, and what was planted in made-up logs."""

from itertools import chain

import numpy as np
import pandas as pd
import pytest
import statewise
from scipy.special import expit
from statewise.engine.discovery.blocks import blocks_of
from statewise.engine.discovery.graph import learn_graph
from statewise.engine.discovery.knowledge import Knowledge
from statewise.engine.independence.dependence import Evidence
from statewise.engine.model.terms import Term


class Oracle:
    """Answers by m-separation in the true graph."""

    def __init__(self, script):
        self.session = statewise.Session()
        self.session.run(script)

    def __call__(self, left, right, given, notable=0):
        query = f"check {left} _||_ {right}" + f" | {', '.join(map(str, given))}" * bool(given)
        return Evidence(0 if self.session.run(query)[-1].holds else -100)

    def screen(self, lefts, right, given):
        return [self(left, right, given).log_p for left in lefts]

    def pair(self, lefts, right, given):
        return (), 0


def by_oracle(truth, names, after, depth, oldest):
    session = statewise.Session()
    session.run(f"variable {', '.join(f'{name}[t]' for name in names)}")
    template = session.workspace.template
    blocks = blocks_of(template, names, (), [Term(name) for name in after])
    oracle = Oracle(f"{truth}; start running; horizon 1")
    return learn_graph(oracle, blocks, Knowledge(template, names, ()), depth, oldest, lambda *_: None)


@pytest.mark.parametrize("seed", range(6))
def test_an_oracle_gives_the_true_graph(seed):
    random, blocks = np.random.default_rng(seed), ["KLM", "A", "YZ"]
    names = list(chain(*blocks))
    edges = {"A[t] -> Y[t]", "A[t] -> Z[t]"}
    for place, block in enumerate(blocks):
        for effect in block:
            causes = [f"{name}[t]" for name in chain(*blocks[:place])] + [f"{n}[t-{k}]" for n in names for k in (1, 2)]
            edges |= {f"{cause} -> {effect}[t]" for cause in causes if random.random() < 0.15}
            edges |= {f"{other}[t] <-> {effect}[t]" for other in block[: block.index(effect)] if random.random() < 0.4}
    graph = by_oracle(f"variable {', '.join(f'{n}[t]' for n in names)}; {'; '.join(edges)}", names, "YZ", 2, 3)
    assert {str(link.edge) for link in graph.links} == edges
    assert not graph.lasting


def test_an_oracle_shows_a_lasting_hidden_cause_as_memory_that_does_not_end():
    graph = by_oracle("U[t-1] -> U[t] -> L[t] -> A[t] -> Y[t]; latent U", "LAY", "Y", 2, 3)
    assert {str(effect): str(cause) for effect, cause in graph.lasting.items()} == {"L[t]": "L[t-3]"}


def panel(step, episodes=300, steps=12, seed=0):
    """`step(past, noise, random)` gives a row. `past(name, lag)` is 0 before the start."""
    random, rows = np.random.default_rng(seed), []

    def past(name, lag=1):
        return rows[-lag][name] if lag <= len(rows) else np.zeros(episodes)

    for time in range(steps):
        rows.append(
            {"id": np.arange(episodes), "time": time} | step(past, lambda: random.normal(size=episodes), random)
        )
    return pd.concat(map(pd.DataFrame, rows), ignore_index=True)


def plain(outcome, **options):
    def step(past, noise, random):
        x, w = 0.5 * past("x") + noise(), noise()
        a = 1 * (x + noise() > 0)
        return {"x": x, "w": w, "A": a, "Y": a + outcome(x, w, past, noise)}

    return panel(step, **options)


PLAIN = {"x[t-1] -> x[t]", "x[t] -> A[t]", "A[t] -> Y[t]"}


def loaded(frame, script="reward Y[t]", **options):
    session = statewise.Session()
    session.load(frame, all=True, **options)
    session.run(script)
    return session


def edges(result):
    return {each.edge for each in result.evidence}


def found(frame, query="discover after Y", **options):
    return loaded(frame, **options).run(query)[-1]


@pytest.mark.parametrize(
    ("outcome", "causes"),
    [
        (lambda x, w, past, noise: 0.3 * abs(w) + noise(), ["w[t]"]),
        (lambda x, w, past, noise: 0.3 * np.sin(3 * w) + noise(), ["w[t]"]),
        (lambda x, w, past, noise: 0.2 * w * past("w", 2) + noise(), ["w[t]", "w[t-2]"]),
        (lambda x, w, past, noise: np.exp(0.2 * w) * noise(), ["w[t]"]),
        (lambda x, w, past, noise: 0.5 * past("A", 7) + noise(), ["A[t-7]"]),
        (lambda x, w, past, noise: np.exp(0.4 * w + 3 * noise()), ["w[t]"]),
    ],
    ids=["bend", "wave", "product", "spread", "weekly", "heavy tails"],
)
def test_shapes_of_dependence(outcome, causes):
    result = found(plain(outcome))
    assert edges(result) == PLAIN | {f"{cause} -> Y[t]" for cause in causes}
    assert result.memory_ends


def test_evidence_and_keys():
    result = found(plain(lambda x, w, past, noise: w + noise()), "discover after Y depth 2").to_dict()
    assert ["x", "->", "x", 1] in result["edges"]
    evidence = result["evidence"][result["edges"].index(["w", "->", "Y", 0])]
    assert (evidence["share"], result["depth"]) == (pytest.approx(0.5, abs=0.03), 2)
    assert evidence["p"] < 1e-12


def test_counts_categories_and_codes():
    site = np.arange(300) % 60
    effects = np.random.default_rng(1).normal(size=60)

    def step(past, noise, random):
        ward = random.choice(list("abcd"), 300)
        visits = random.poisson(2 + past("A"))
        a = 1 * ((ward == "c") + noise() > 0)
        return {"site": site, "ward": ward, "visits": visits, "A": a, "Y": a + 0.2 * visits + effects[site] + noise()}

    assert edges(found(panel(step))) == {
        *("A[t-1] -> visits[t]", "ward[t] -> A[t]", "A[t] -> Y[t]", "visits[t] -> Y[t]", "site -> Y[t]")
    }


def test_constant_duplicate_and_collinear_columns():
    frame = plain(lambda x, w, past, noise: x + noise()).assign(same=1, twin=lambda f: 1.8 * f.x + 32)
    discovery, search = loaded(frame.assign(total=frame.x + frame.w)).run("discover after Y; find sufficient state")
    assert search.to_dict()["states"] == [["x[t]"]]
    assert "these never vary, so they have no edges: same" in discovery.notes


def test_one_long_series():
    frame = plain(lambda x, w, past, noise: 0.5 * past("w", 2) + noise(), episodes=1, steps=600).drop(columns="id")
    with pytest.raises(statewise.Error, match="too few independent episodes"):
        found(frame)
    assert edges(found(frame, "stationary; start running; discover after Y")) == PLAIN | {"w[t-2] -> Y[t]"}


def test_what_clusters_share_is_no_edge():
    site, shared = np.arange(300) % 20, np.random.default_rng(1).normal(size=(12, 20))
    frame = plain(lambda x, w, past, noise: noise(), steps=1).drop(columns="time").assign(site=site)
    frame = frame.assign(Y=frame.Y + 2 * shared[0][site], **{f"b{n}": shared[n][site] + frame.w for n in range(1, 12)})

    def false(**options):
        result = found(frame, script="reward Y", **options)
        return [cause for cause, _, effect, _ in result.edges if effect == "Y" and cause != "A"]

    assert false(skip=["site"])
    assert not false(cluster="site")


def test_a_cause_that_all_episodes_share_is_found_when_steps_are_pooled():
    frame = plain(lambda x, w, past, noise: noise()).assign(holiday=lambda f: 1 * f.time.isin([2, 3, 7, 11]))
    result = found(frame.assign(Y=frame.Y + frame.holiday), "stationary; discover after Y")
    assert "holiday[t] -> Y[t]" in edges(result)


def test_a_cause_of_only_the_first_decision_is_found_after_a_fresh_start():
    def step(past, noise, random):
        x = noise()
        return {"x": x, "A": past("A") if past("Y").any() else 1 * (x + noise() > 0), "Y": x + noise()}

    frame = panel(step, steps=3)
    frame.loc[len(frame) - 1, "A"] ^= 1
    assert "x[t] -> A[t]" in edges(found(frame, "start fresh; discover after Y"))


def test_endings_and_losses():
    def step(past, noise, random):
        x = 0.5 * past("x") + noise()
        a = 1 * (x + noise() > 0)
        lost = 1 * (random.random(len(x)) < expit(a - 3))
        return {"x": x, "A": a, "lost": lost, "Y": np.where(lost, np.nan, random.random(len(x)) < expit(x - a - 2))}

    frame = panel(step, episodes=2000, steps=5)
    stops = (frame.Y == 1) | (frame.lost == 1)
    frame = frame[stops.groupby(frame.id).cumsum() == stops]
    result = found(frame, "terminal Y[t] == 1; censored lost[t] == 1; discover after Y, lost")
    assert edges(result) == PLAIN | {"x[t] -> Y[t]", "A[t] -> lost[t]"}
    assert not [note for note in result.notes if "blanks" in note]


def test_one_decision_and_then_steps():
    age, luck = np.random.default_rng(1).normal(size=(2, 1000))

    def step(past, noise, random):
        dose = past("A") if past("Y").any() else None
        x = noise() + (0 if dose is None else dose)
        a = 1 * (age + x + luck > 0) if dose is None else dose
        return {"age": age, "x": x, "A": a, "Y": x + a + noise()}

    discovery, _ = loaded(panel(step, episodes=1000, steps=4)).run("discover after Y; identify S[t] = <age, x[1]>")
    assert edges(discovery) == {"age -> A", "x[1] -> A", "A -> x[2..T+1]", "A -> Y[t]", "x[t] -> Y[t]"}


def test_a_final_outcome():
    frame = plain(lambda x, w, past, noise: noise(), steps=3)
    last = frame.groupby("id").transform("last")
    result = found(frame.assign(Y=last.Y + last.w), script="reward Y")
    assert edges(result) == {"x[t-1] -> x[t]", "x[t] -> A[t]", "A[T] -> Y", "w[T] -> Y"}


def drifting(past, noise, random):
    mood = 0.9 * past("mood") + 0.45 * noise()
    return {"mood": mood, "A": 1 * (noise() > 0), "Y": mood + noise()}


@pytest.mark.parametrize("depth", ["", "depth 1"])
def test_memory_that_does_not_end_is_named_here_and_later(depth):
    session = loaded(panel(drifting, episodes=1000, steps=25).drop(columns="mood"))
    discovery, search = session.run(f"stationary; start running; discover after Y {depth}; find state")
    assert (discovery.memory_ends, list(discovery.lasting)) == (False, ["Y[t]"])
    assert "memory did not end" in " ".join(search.notes)


def test_an_outcome_that_the_action_does_not_move_still_follows_it():
    frame = plain(lambda x, w, past, noise: noise()).assign(Y=lambda f: f.Y - f.A)
    session = loaded(frame)
    assert session.run("discover after Y")[-1].evidence[-1].basis == "order"
    with pytest.raises(statewise.Error, match="not yet known"):
        session.run("check S[t] = <Y[t]>")


def test_what_the_user_knows():
    session = loaded(plain(lambda x, w, past, noise: w + past("w") + noise()), "reward Y[t]; w[t-3] -> x[t]")
    for options, lags in [("before x, w without w -> Y", set()), ("without w[t] -> Y[t] after Y", {1})]:
        result = session.run(f"discover {options}")[-1]
        assert {lag for cause, _, effect, lag in result.edges if (cause, effect) == ("w", "Y")} == lags
        assert edges(result) >= PLAIN | {"w[t-3] -> x[t]"}
    assert "w[t] -> Y[t]" in edges(session.run("x[t], w[t] -> A[t] -> Y[t]; discover")[-1])


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("discover", "which of x, w, Y come before the decision, and which after"),
        ("discover before x after Y", "which of w come before"),
        ("A[t] -> x[t]; discover before x", "`x` would come both before and after"),
        ("discover after A", "the decision itself"),
        ("discover after y2", "there is no variable `y2`"),
        ("discover after Y[t-1]", "at all its steps"),
        ("discover after Y after w", "given twice"),
        ("discover after Y without A -> Y", "only by the edge"),
        ("reset; A -> Y; discover", "no logs"),
    ],
)
def test_refusals(script, message):
    with pytest.raises(statewise.Error, match=message):
        loaded(plain(lambda x, w, past, noise: noise(), episodes=20, steps=3)).run(script)


def test_a_learned_graph_is_saved_pasted_and_replaced(tmp_path):
    frame = plain(lambda x, w, past, noise: x + noise())
    discovery, search, _ = loaded(frame).run(f'discover after Y; find state; save "{tmp_path / "model.cg"}"')
    for script in ((tmp_path / "model.cg").read_text(), "\n".join([*discovery.statements, "reward Y[t]"])):
        session = statewise.Session()
        (again,) = session.run(f"{script}\nfind state")
        assert (again.states, again.notes) == (search.states, search.notes)
        assert "the graph was learned" in " ".join(again.notes)
        session.load(frame.assign(Y=frame.Y - frame.x))
        assert edges(session.run("discover after Y")[-1]) == PLAIN


def test_from_python():
    model = statewise.Model()
    model.load(plain(lambda x, w, past, noise: w + noise()), all=True)
    assert edges(model.group("early", "x", "w*").discover(before=["early"], depth=1, without=[("w", "Y")])) == PLAIN


@pytest.mark.parametrize("shape", [lambda x, w: 3 * ((x > 0) & (w > -0.3)), lambda x, w: 3 * np.tanh(2 * x * w)])
def test_a_shape_that_two_variables_share_is_no_edge(shape):
    def step(past, noise, random):
        x, w = noise(), noise()
        return {"x": x, "w": w, "A": shape(x, w) + noise(), "Y": shape(x, w) + noise()}

    for seed in range(3):
        result = loaded(panel(step, episodes=4000, steps=1, seed=seed), "reward Y").run("discover after Y")[-1]
        assert [own.basis for own in result.evidence if own.edge == "A -> Y"] == ["order"]


def test_a_lasting_cause_of_many_columns_is_not_sought_in_each(monkeypatch):
    monkeypatch.setattr("statewise.engine.discovery.graph._ALL_IN_A_CROWD", 0)

    def step(past, noise, random):
        mood = past("mood") + noise()
        return {f"x{n}": mood + 2 * noise() for n in range(20)} | {"mood": mood, "A": 1 * (noise() > 0), "Y": noise()}

    frame = panel(step, episodes=4000, steps=6).query("time > 2").drop(columns="mood")
    result = loaded(frame).run("stationary; start running; discover after Y depth 1")[-1]
    assert "more parents than were sought" in " ".join(result.notes)
    assert sum(arrow == "<->" for _, arrow, *_ in result.edges) > 0.95 * 20 * 19 / 2
    assert not result.memory_ends
