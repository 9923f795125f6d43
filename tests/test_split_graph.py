"""The criteria of the split graph, and queries in d-SWIGs. `test_criteria.py` has the checks against brute force."""

import random
from dataclasses import replace
from functools import cache

import pytest
import statewise
from generators import now, numbered_spec, random_spec
from oracle import Unrolled, label, spell
from test_find_state import assert_same_states, exhaustive, has_numbered_member, last, pins_of

COMPETITOR = "A[t] <-> B[t+1]; A[t-1], A[t] -> B[t+1]; reward B[t]\n"


@pytest.mark.parametrize("seed", range(40))
def test_states_agree_with_exhaustive_search(seed):
    spec = random_spec(seed, oddities=0.15 * (seed % 3 == 1), covariates=("L", "U"))
    spec = replace(spec, state=[], overrides={}, past=int(seed % 7 > 4))
    goal, horizon = ["transient", "natural"][seed % 2], [None, None, None, 2, 4][seed % 5]
    search = f"{spec.script(horizon)}find {goal} state limit 500"
    expected = exhaustive(spec, goal, 2, horizon)
    found = last(f"{search} depth 2")
    assert_same_states(replace(found, states=[s for s in found.states if not has_numbered_member(s)]), expected)
    assert not (expected and last(search).impossible)


@pytest.mark.parametrize("seed", range(12))
def test_numbered_members_agree_with_exhaustive_search(seed):
    spec, goal, horizon = numbered_spec(seed), ["transient", "natural"][seed % 2], [None, None, 4][seed % 3]
    pins = pins_of(spec)
    query = f"{spec.script(horizon)}find {goal} state limit 500 depth 1"
    query += f" without {', '.join(map(spell, pins[2:]))}" if pins[2:] else ""
    assert_same_states(last(query), exhaustive(spec, goal, 1, horizon, pins[:2]))


def test_confounding_of_the_next_step_is_transient():
    assert last(COMPETITOR + "find state").impossible
    assert last(COMPETITOR + "find transient state").states == (("A[t-1]",),)
    result = last(COMPETITOR + "check natural S[t] = <A[t-1]>")
    assert result.witness == ("natural(A[1])", "<->", "B[2]")
    assert result.reason.startswith("decision 1 is confounded")


def test_confounding_that_lasts_has_no_transient_state():
    script = COMPETITOR + "A[t] <-> B[t+2]\n"
    result = last(script + "check transient S[t] = <A[t-1]>")
    assert (result.fails_at, result.witness, result.repair) == (2, ("natural(A[1])", "<->", "B[3]"), None)
    assert [each.cause for each in last(script + "find transient state").obstacles] == ["confounding"]


def test_a_natural_state_holds_what_behaviour_remembers():
    script = "L[t], A[t-1] -> A[t]; L[t], A[t] -> L[t+1]; reward L[t]; state S[t] = <L[t]>\n"
    sharp, natural = statewise.run(script + "check sharp S; check natural S")
    assert sharp.holds and not natural.holds
    assert natural.repair.add == ("A[t-1]",)
    assert last(script + "find natural state; why A[t-1]").witness == ("A[1]", "->", "natural(A[2])")


class Policy:
    """A random partial policy, which reads members of the state and natural values."""

    def __init__(self, spec, rng):
        members = [member for member in spec.state if member[1] == member[2]]
        self.rules = {}
        for action in spec.actions:
            for step in rng.choice([["t"], ["t", 2], [1], [2], [1, 3]]):
                naturals = [now(action, lag) for lag in (0, 1) if rng.random() < 0.4]
                self.rules[action, step] = [member for member in members if rng.random() < 0.6], naturals

    def __str__(self):
        def text(action, step, members, naturals):
            words = ["0", *map(spell, members), *(f"natural({spell(each)})" for each in naturals)]
            return f"{action}[{step}] ~ {' + '.join(words)}"

        return "policy g: " + ", ".join(text(*key, *reads) for key, reads in self.rules.items())

    def reads(self, model, start):
        actions = (action for t in range(start, model.horizon + 1) for action in model.actions(t))
        rules = {(name, t): self.rules.get((name, t)) or self.rules.get((name, "t")) for name, t in actions}
        rules = {action: rule for action, rule in rules.items() if rule}
        return {
            action: model.select(members, action[1]) | natural_halves(model.select(naturals, action[1]), rules)
            for action, (members, naturals) in rules.items()
        }


def natural_halves(actions, split):
    return {(*action, "natural") if action in split else action for action in actions}


def random_swig(seed):
    """A script, the `under` clause, and for a model what each action that is set reads."""
    rng = random.Random(seed)
    spec = replace(random_spec(seed), past=12 * (seed % 5 == 4))
    policy, start = Policy(spec, rng), rng.choice([1, 1, 2])

    def by_state(model):
        return {action: model.state(t) for t in range(start, model.horizon + 1) for action in model.actions(t)}

    if seed % 2:
        return spec, policy, f"g from {start}", lambda model: policy.reads(model, start)
    return spec, policy, f"S from {start}", by_state


@pytest.mark.parametrize("seed", range(40))
def test_paths_in_a_swig_agree_with_enumeration(seed):
    spec, policy, under, reads = random_swig(seed)
    spec = replace(spec, past=0)
    rng, model = random.Random(seed), Unrolled(spec, 3)
    graph, session = model.split(reads(model)), statewise.Session()
    session.run(f"{spec.script(3)}{policy}")
    for _ in range(4):
        left, right, *given = rng.sample(sorted(graph.around), min(len(graph.around), rng.randint(2, 4)))
        sides = f"{label(right)} | {', '.join(map(label, given))} under {under}"
        paths = graph.open_paths({left}, {right}, set(given))
        expected = {tuple(word if isinstance(word, str) else label(word) for word in path) for path in paths}
        assert set(session.run(f"paths {label(left)} ~*~ {sides} limit 100000")[-1].paths) == expected
        assert session.run(f"check {label(left)} _||_ {sides}")[-1].holds == (not expected)

    def drawn(vertex):
        return label((*vertex, "set") if vertex in reads(model) else vertex[:2])

    shown = session.run(f"show swig {under}")[-1].edges
    assert {edge for edge in shown if edge[1] == "->"} == {
        (drawn(a), arrow, drawn(b)) for a, arrow, b in graph.edges if arrow == "->"
    }


@pytest.mark.parametrize("seed", range(100, 140))
def test_a_separation_in_a_swig_is_decided_for_every_horizon(seed):
    spec, policy, under, reads = random_swig(seed)
    rng = random.Random(seed)
    natural, outcome = now("A", rng.randint(0, 3)), now("Y")
    given = [member for member in [*spec.state, now("A", 1)] if member != outcome and member[:2] != natural[:2]]
    query = f"check natural({spell(natural)}) _||_ Y[t] | {', '.join(map(spell, given))} under {under}"
    result = last(f"{spec.script()}{policy}\n{query}")

    @cache
    def fails(horizon):
        model = Unrolled(spec, horizon)
        split = reads(model)
        graph = model.split(split)
        return any(
            graph.connected(
                natural_halves(model.select([natural], t), split), model.select([outcome], t), model.select(given, t)
            )
            for t in range(1, horizon + 2)
        )

    assert result.scope == "all"
    assert result.fails_at == next(filter(fails, range(1, 9)), None)


def test_a_table_reads_the_natural_action():
    edges = last("L -> A -> Y; policy g: A ~ table(L | 0: 1); show swig g").edges
    assert set(edges) == {("L", "->", "A"), ("L", "->", "A(g)"), ("A", "->", "A(g)"), ("A(g)", "->", "Y")}


@pytest.mark.parametrize(
    "check", ["natural S[t] = <A[t-1]>", "natural(A[2]) _||_ B[3] | A[2] under g", "A[2] _||_ B[4] under S[t] = <>"]
)
def test_a_witness_in_a_swig_is_drawn_there(check, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    verdict, picture = statewise.run(f'{COMPETITOR}policy g: A[2] ~ B[2]; check {check}; draw "out.svg"')
    assert not verdict.holds
    assert picture.notes[0].startswith("this is the d-SWIG")
    assert 'witness"' in picture.svg


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("check natural(A[1]) _||_ B[2]", "no policy is named"),
        ("check natural(B[1]) _||_ B[2] under g", "not an action"),
        ("check natural(A[1]) _||_ A[1] under g", "overlap"),
        ("check A[1] _||_ B[2] under h", "no state or policy"),
        ("horizon 2; check A[1] _||_ B[2] under g from 3", "no decision 3"),
        ("A[t] -> C[t]; action A, C; policy h: A[t] ~ natural(C[t]), C[t] ~ 0; show swig h", "cycle"),
        ("B[t] ~ natural(A[t-1])", "only a policy"),
        ("reward natural(A[t])", "only a policy"),
        ("policy h: A[t] ~ natural(A[t] + 1)", "takes one action"),
    ],
)
def test_errors(statement, message):
    with pytest.raises(statewise.Error, match=message):
        statewise.run(f"{COMPETITOR}policy g: A[2] ~ B[2]\n{statement}")


def test_the_new_words_stay_free_as_names():
    script = "natural -> under -> transient; check natural _||_ transient | under; paths natural ~> transient | under"
    verdict, listing = statewise.run(script + " limit 5")
    assert verdict.holds and not listing.paths
