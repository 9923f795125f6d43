"""The search for states against trying every nested state."""

import random
import re
from dataclasses import replace
from itertools import product

import pytest
import statewise
from generators import latent_chains, now, numbered_spec, random_spec
from oracle import Spec, Unrolled, spell, term
from statewise.engine.search.states import find_states

GOALS = {
    "": ["nested", "memoryless", "backdoor"],
    "sharp": ["nested", "sharp memoryless", "unconfounded"],
    "sufficient": ["nested", "sufficient", "unconfounded"],
}
SPLIT_GOALS = {goal: ["nested", goal] for goal in ("transient", "natural")}
PRICING = """
    D[t] -> Dhat[t], B1[t+1], B2[t+2]
    Dhat[t], A1[t-1], B1[t] -> A1[t] -> B1[t+1]
    A1[t-1], B1[t] -> A2[t] -> B2[t+1]
    B1[t] -> B2[t+1]
    latent D; action A1, A2; reward A1[t-1] * B1[t] + A2[t-1] * B2[t]
    state S[t] = <A1[t-1], Dhat[t-1], B1[t], Dhat[t]>
"""


def last(text):
    return statewise.run(text)[-1]


def has_numbered_member(state):
    return any(re.search(r"\[\d+]", member) for member in state)


def nested_states(spec, largest_lag, pins=()):
    """Every nested state that is the same at each step, with or without each of these numbered members."""
    model, memories = Unrolled(spec, 8), [[[], [pin]] for pin in pins]
    for name in sorted({name for name, _ in model.observed}):
        if (name, None) in model.observed:
            memories.append([[], [term(name)]] if model.known[name, None] == 1 else [[]])
        else:
            newest = model.known[name, 6] - 6
            memories.append([[now(name, lag) for lag in range(newest, end)] for end in range(newest, largest_lag + 2)])
    return ([member for memory in choice for member in memory] for choice in product(*memories))


def minimal(states, passes):
    """Smallest first, so that a superset of one that passed need not be tried."""
    found = []
    for state in sorted(states, key=len):
        if not any(smaller <= state for smaller in found) and passes(state):
            found.append(state)
    return found


def exhaustive(spec, goal, largest_lag, horizon=None, pins=()):
    session = statewise.Session()
    session.run(spec.script(horizon))
    # Most states fail at a short horizon, where it is quick to see.
    short = statewise.Session()
    short.run(spec.script(3))

    def passes(state):
        definition = f"S[t] = <{', '.join(state)}>"
        judges = [short, session] if pins and not horizon else [session]
        names = (GOALS | SPLIT_GOALS)[goal][::-1]
        return all(judge.run(f"check {name} {definition}")[-1].holds for judge in judges for name in names)

    return minimal((frozenset(map(spell, state)) for state in nested_states(spec, largest_lag, pins)), passes)


def assert_same_states(result, expected):
    assert (result.more, result.complete) == (False, True)
    assert sorted(map(sorted, result.states)) == sorted(map(sorted, expected))
    assert list(map(len, result.states)) == sorted(map(len, result.states))


@pytest.mark.parametrize("seed", range(56))
def test_states_agree_with_exhaustive_search(seed):
    spec = replace(random_spec(seed, oddities=0.15 * (seed % 2), covariates=("L", "U")), state=[], overrides={})
    goal, horizon = list(GOALS)[seed % 3], [None, None, None, 2, 4][seed % 5]
    script = spec.script(horizon)
    result = last(f"{script}find {goal} state depth 1 limit 500")
    by_lags = [state for state in result.states if not has_numbered_member(state)]
    assert_same_states(replace(result, states=by_lags), exhaustive(spec, goal, 1, horizon))

    unbounded = last(f"{script}find {goal} state limit 500")
    depth = 3 if seed % 2 == 0 and len(spec.actions) == 1 else 2
    deeper = [f"t-{lag}]" for lag in range(depth + 1, 99)]
    shallow = [state for state in unbounded.states if not any(lag in member for member in state for lag in deeper)]
    shallow = [state for state in shallow if not has_numbered_member(state)]
    assert_same_states(replace(unbounded, states=shallow), exhaustive(spec, goal, depth, horizon))
    assert unbounded.impossible == (not unbounded.states)


def pins_of(spec):
    """The members that could come from steps 1 and 2, those that the model itself names first."""
    ends = [*(end for edge in spec.edges for end in edge[::2]), *(spec.reward or ())]
    numbers = [step[1] for _, first, last in ends if first for step in (first, last) if step[0] == ""]
    observed = sorted({name for name, first, _ in ends if first and name not in spec.latents})
    pins = [term(name, ("", step)) for step in range(1, max(numbers, default=0) + 1) for name in observed]
    return sorted(pins, key=lambda pin: pin not in ends)


@pytest.mark.parametrize(("seed", "past"), [*product(range(20), [0]), *product(range(20, 28), [1])])
def test_numbered_members_agree_with_exhaustive_search(seed, past):
    spec = replace(numbered_spec(seed), past=past)
    goal, horizon = list(GOALS)[seed % 3], [None, None, None, 4][seed % 4]
    pins = pins_of(spec)
    query = f"{spec.script(horizon)}find {goal} state limit 500"
    query += f" without {', '.join(map(spell, pins[2:]))}" if pins[2:] else ""
    expected = exhaustive(spec, goal, 1, horizon, pins[:2])
    assert_same_states(last(f"{query} depth 1"), expected)

    unbounded = last(query)
    assert unbounded.complete and unbounded.impossible == (not unbounded.states)
    assert set(expected) <= set(map(frozenset, unbounded.states))


@pytest.mark.parametrize("seed", range(15))
def test_a_numbered_member_is_held_once_it_is_known(seed):
    rng, spec = random.Random(seed), numbered_spec(seed)
    spec.state = rng.choice(list(nested_states(spec, 1, pins_of(spec))))
    model = Unrolled(spec, 4)
    for criterion in {name for names in GOALS.values() for name in names}:
        assert last(f"{spec.script(4)}check {criterion} S").holds == model.holds(criterion), criterion


BASELINE = "L[t] -> A[t] -> L[t+1]; L[t] -> L[t+1]; "


def test_change_from_baseline():
    session = statewise.Session()
    assert session.run(BASELINE + "reward L[T+1] - L[1]; find state")[-1].states == (("L[1]", "L[t]"),)
    assert session.run("why L[1]")[-1].needed
    assert session.run("check S[t] = <L[t]>")[-1].repair.add == ("L[1]",)
    assert session.run("identify S")[-1].state == "state valid[t] = <L[1], L[t]>"
    assert session.run("verify S")[-1].identified_error < 1e-9
    none = session.run("find state without L[1]")[-1]
    assert none.impossible and "numbered members up to step" in none.among


def test_a_numbered_member_may_come_after_the_last_numbered_step():
    script = "A[t], U[t] -> Y[t+1]; Y[t] -> A[t]; U[1] -> Y[T+1]; latent U; reward Y[t]; "
    result = last(script + "find state")
    assert "Y[2]" in result.states[0] and last(f"{script}{result.statements[0]}; check S").holds


def test_a_question_may_number_steps_that_the_model_does_not():
    script = BASELINE + "reward L[t]; "
    assert last(script + "find state with A[2]").states == (("A[2]", "L[t]"),)
    assert last(script + "check S[t] = <L[2]>").repair.statement == "state S[t] = <L[2], L[t]>"
    for subject in ("S[t] = <L[2]>", "S[t] = <A[1..2]>", "g"):
        result = last(f"{script}policy g: A[t] ~ L[1]; verify {subject}")
        assert (result.by, result.identified_error < 1e-9) == ("larger state", True)


@pytest.mark.parametrize("query", ["policy g: A[t] ~ L[2]; identify g", "horizon 2; check S[t] = <A[2]>"])
def test_what_cannot_wait_until_it_is_known(query):
    with pytest.raises(statewise.Error, match="not yet known"):
        last(BASELINE + query)


@pytest.mark.parametrize("seed", range(12))
def test_hidden_chains_with_long_periods(seed):
    spec = latent_chains(seed)
    result = last(spec.script() + "find sharp state")
    assert_same_states(result, exhaustive(spec, "sharp", 7))
    assert result.impossible == (not result.states)


@pytest.mark.parametrize("seed", range(30))
def test_regimes_get_a_state_for_each_step(seed):
    rng, goal = random.Random(seed), list(GOALS)[seed % 3]
    order = [term(name, ("", int(step))) for name, step in ("L1", "W1", "A1", "L2", "A2", "L3", "A3", "Y4")]
    edges = [(order[n], "->", order[n + 1]) for n in (1, 2, 4, 6)] + [(order[0], "->", order[3])]
    pairs = [(a, b) for n, b in enumerate(order) for a in order[:n]]
    edges += [
        (a, arrow, b) for a, b in pairs for arrow, chance in (("->", 0.2), ("<->", 0.04)) if rng.random() < chance
    ]
    spec = Spec(edges, ["A"], reward=[order[-1]])
    model = Unrolled(spec, 3)
    first_held = {member: model.known[member[0], member[1][1]] for member in order[:6]}

    def passes(state):
        model.spec = replace(spec, overrides={("", t): [m for m, step in state if step == t] for t in (1, 2, 3)})
        return all(map(model.holds, GOALS[goal]))

    holds = [[[(m, t) for t in range(first, end)] for end in range(first, 5)] for m, first in first_held.items()]
    expected = minimal((frozenset(pair for held in choice for pair in held) for choice in product(*holds)), passes)
    result = last(f"{spec.script()}find {goal} state limit 500")
    found = [{(member, t) for t, members in enumerate(state, 1) for member in members} for state in result.states]
    assert sorted(map(sorted, found)) == sorted(sorted((spell(m), t) for m, t in state) for state in expected)
    assert result.impossible == (not expected)


def test_each_member_of_the_pricing_state_has_a_reason():
    session = statewise.Session()
    (state,) = session.run(PRICING + "find state")[-1].states
    assert sorted(state) == ["A1[t-1]", "B1[t]", "Dhat[t-1]", "Dhat[t]"]
    assert all(session.run(f"why {member}")[-1].witness for member in state)
    assert session.run("why Dhat[t-1] in S")[-1].witness == ("Dhat[1]", "<-", "D[1]", "->", "B2[3]")
    assert not session.run("why B2[t] in W[t] = <A1[t-1], Dhat[t-1], B1[t], Dhat[t], B2[t]>")[-1].needed
    with pytest.raises(statewise.Error, match="not a member"):
        session.run("why B2[t]")


def test_a_hidden_trend_needs_the_whole_history_or_a_measurement():
    result = last(PRICING + "D[t-1] -> D[t]; find state")
    assert (result.impossible, result.history_works, result.measure) == (True, True, (("D",),))
    assert "endless memory" in [obstacle.cause for obstacle in result.obstacles]
    assert last(f"{PRICING}D[t-1] -> D[t]; {result.history}; check S").holds


def test_hidden_confounding_is_beyond_any_history():
    result = last(PRICING + "U[t], V[t] -> A1[t], B1[t+1]; latent U, V; find state")
    assert (result.impossible, result.history_works, result.measure) == (True, False, (("U", "V"),))
    assert [obstacle.cause for obstacle in result.obstacles] == ["confounding"]


def test_none_up_to_a_depth_is_not_none_at_all():
    script = "A[t], A[t-70] -> Y[t+1]; reward Y[t]; find state"
    shallow = last(script + " depth 2")
    assert (shallow.states, shallow.impossible) == ((), False) and "A[t-70]" in shallow.deeper
    assert list(map(len, last(script).states)) == [70]


def test_a_required_member_may_lag_further_than_any_edge():
    result = last("L[t] -> A[t] -> L[t+1]; reward L[t]; find state with L[t-40]")
    assert result.states == ((*(f"L[t-{lag}]" for lag in range(40, 0, -1)), "L[t]"),)


@pytest.mark.parametrize("is_loop", [False, True])
def test_a_long_hidden_chain_is_followed_to_its_end(is_loop):
    chain = "\n".join(f"U{n}[t] -> U{n + 1}[t+1]; latent U{n + 1}" for n in range(45))
    loop = "U45[t] -> U0[t+1]" * is_loop
    result = last(f"A[t] -> U0[t+1]; latent U0\n{chain}\nU45[t] -> Y[t]; reward Y[t]; {loop}; find state limit 1")
    assert result.impossible == is_loop
    assert is_loop or "A[t-45]" in result.states[0]


def tangled_spec(seed, size, hidden):
    """Most variables are ancestors of the reward, X0."""
    rng, names = random.Random(seed), [f"X{n}" for n in range(size)]
    edges = [(now(rng.choice(names), rng.choice([1, 1, 2])), "->", now(name)) for name in names * 2]
    edges += [(now(a), "<->", now(b)) for a, b in (rng.sample(names, 2) for _ in range(1 + size // 8))]
    edges += [(now("X1"), "->", now("A")), (now("A", 1), "->", now("X0")), (now("X0", 1), "->", now("X0"))]
    return Spec(edges, ["A"], rng.sample(names[1:], hidden), [now("X0")])


@pytest.mark.parametrize("seed", range(8))
def test_no_state_is_lost_by_blaming_a_descendant(seed):
    spec, goal = tangled_spec(seed, 4, seed % 2), ["", "sharp", "transient", "natural"][seed // 2]
    assert_same_states(last(f"{spec.script()}find {goal} state depth 1"), exhaustive(spec, goal, 1))


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_model_takes_few_steps(seed, monkeypatch):
    monkeypatch.setattr(find_states, "__defaults__", (100_000, *find_states.__defaults__[1:]))
    spec = tangled_spec(seed, 100, 30)
    result = last(spec.script() + "find state limit 1")
    assert result.impossible and result.measure
    measured = replace(spec, latents=[name for name in spec.latents if name not in result.measure[0]]).script()
    assert last(f"{measured}{last(measured + 'find state limit 1').statements[0]}; check S").holds


@pytest.mark.parametrize(("seed", "goal"), [*product(range(12), [""]), *product(range(4), ["sufficient", "natural"])])
def test_what_is_worth_measuring_agrees_with_trying_each_latent(seed, goal):
    rng, names = random.Random(seed), [f"X{n}" for n in range(8)]
    edges = [f"{rng.choice(names)}[t] -> {name}[t+1]" for name in names * 2]
    model = "; ".join([*edges, "X0[t] -> A[t] -> X0[t+1]; X1[t] -> X0[t+1], X1[t+1]; reward X0[t]"])
    latents = {"X1", *rng.sample(names[2:], 3)}

    def search(measured):
        hidden = (f"latent {name}" for name in latents - set(measured))
        return last("; ".join([model, *hidden, f"find {goal} state limit 1"]))

    sets = search([]).measure
    assert sets
    assert {each[0] for each in sets if len(each) == 1} == {name for name in latents if search([name]).states}
    for each in sets:
        assert search(each).states
        assert all(search(set(each) - {name}).impossible for name in each)


def test_with_without_and_limit():
    script = "L[t] -> W[t] -> A[t] -> Y[t+1] <- L[t]; reward Y[t]; find state "
    assert last(script + "without L").states == (("W[t]",),)
    assert last(script + "with L[t-1]").states == (("L[t-1]", "L[t]"),)
    assert last(script + "without L, W[t]").impossible
    assert [last(script + f"limit {limit}").more for limit in (1, 2)] == [True, False]


def test_ctrl_c_keeps_what_was_found():
    def interrupt(*_):
        raise KeyboardInterrupt

    session = statewise.Session(progress=interrupt)
    result = session.run("L[t] -> W[t] -> A[t] -> Y[t+1] <- L[t]; reward Y[t]; find state")[0]
    assert (len(result.states), result.more, result.complete, result.interrupted) == (1, True, False, True)


def test_a_search_that_runs_out_of_work_proves_nothing(monkeypatch):
    monkeypatch.setattr(find_states, "__defaults__", (30, 30, *find_states.__defaults__[2:]))
    result = last(PRICING + "find state")
    assert (result.states, result.more, result.impossible) == ((), True, False)


@pytest.mark.parametrize(
    ("script", "add", "drop"),
    [
        (PRICING + "A2[t-1] -> A2[t], B2[t+1]; check S", ("A2[t-1]",), ()),
        ("A[t] -> B[t+1]; A[t] <-> C[t] <-> B[t+1]; reward B[t]; check S[t]=<C[t]>", (), ("C[t]",)),
        ("L[t] -> A[t] -> Y[t+1]; check nested S[t]=<L[t-1]>", ("L[t]",), ()),
        ("L[1] -> A[1] -> Y[2] <- L[1]; check S[t]=<>", ("L[1]",), ()),
    ],
)
def test_repairs(script, add, drop):
    repair = last(script).repair
    assert (repair.add, repair.drop) == (add, drop)


@pytest.mark.parametrize("seed", range(40))
def test_a_suggested_repair_passes(seed):
    script, check = (
        random_spec(seed, oddities=0.1).script(),
        ["check S", "check sharp S", "check memoryless S"][seed % 3],
    )
    result = last(script + check)
    assert not (result.holds and result.repair)
    assert not result.repair or last(f"{script}{result.repair.statement}\n{check}").holds


def test_a_pin_repairs_a_member_that_was_known_a_step_earlier():
    model = "A[t] -> M[t] -> L[t+1], Y[t+1]; remove A[2] -> M[2]; L[2] -> M[2]; A[t] -> Y[t]; reward Y[t]; horizon 3; "
    assert ("M[2]", "M[t-1]") in last(model + "find sharp state").states
    assert last(model + "find sharp state with M[t-1] without A, L, Y").states


def test_each_state_that_a_definition_allows_passes():
    model = """define W[t] = sum(L[1..t]); Sex -> L[t]; A[t], M[t] -> Y[t]; L[2] -> M[2]; reward Y[t]; horizon 3\n"""
    states = last(model + "find sharp state with W[t]").states
    assert states and all(last(f"{model}check sharp S[t] = <{', '.join(state)}>").holds for state in states)
