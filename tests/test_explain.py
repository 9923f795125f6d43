"""Derivations and influence functions, against exact models."""

import re
from dataclasses import replace
from functools import reduce
from itertools import product

import numpy as np
import pytest
import statewise
from exact import ExactModel
from generators import now, random_spec
from oracle import Spec, Unrolled, label
from truths import MOST_VARIABLES, confounded_spec

FIGURE_1 = "A[t-1], B[t] -> A[t] -> B[t+1]; reward A[t-1] * B[t]; state S[t] = <A[t-1]>\n"
HIDDEN_CHAIN = Spec(
    [
        (now("U", 1), "->", now("U")),
        (now("U"), "->", now("Y")),
        (now("Y"), "->", now("A")),
        (now("A", 1), "->", now("U")),
    ],
    ["A"],
    ["U"],
)


def last(text):
    return statewise.run(text)[-1]


class World(ExactModel):
    """An exact model with a random policy, which also knows the means that a derivation speaks of."""

    def act(self, model):
        self.model, self.decisions = model, range(1, model.horizon + 1)
        states = ((a, model.state(t)) for t in self.decisions for a in sorted(model.actions(t)))
        self.policy = {label(a): self.random_law(label(a), map(label, state)) for a, state in states}
        return self

    def rewards_from(self, t):
        reads = {k: self.model.reward(k) for k in self.decisions if k >= t and self.model.reward(k)}
        return sum(0.9 ** (k - t) * reduce(np.multiply, map(self.values, map(label, vs))) for k, vs in reads.items())

    def value(self):
        return (self.joint(self.policy) * self.rewards_from(1)).sum()

    def evaluate(self, tree, **steps):
        if isinstance(tree, dict) and tree.get("operator") == "v":
            return self.value()
        if not (isinstance(tree, dict) and tree.get("operator") == "mean"):
            return super().evaluate(tree, **steps)
        start, t = (self.evaluate(step, **steps) for step in tree["operands"][:2])
        given, natural = ([n for m in side for n in self.labels(m, steps)] for side in tree["operands"][2:])
        laws = {label(a): self.policy[label(a)] for k in self.decisions if k >= start for a in self.model.actions(k)}
        joint = self.joint(laws | {action: laws[action] * self.laws[action] for action in natural})
        return self.keep(joint * self.rewards_from(t), given) / self.keep(joint, given)


def valid_cases(query, seeds, horizons):
    """Each with a result that goes through a state, and the worlds that are small enough to compare."""
    specs = [confounded_spec(n)[1] if n % 2 else random_spec(n, oddities=0.1, covariates=("L", "U")) for n in seeds]
    for seed, spec in enumerate([*specs, HIDDEN_CHAIN]):
        spec.reward = spec.reward or [now("Y")]
        for horizon in horizons:
            model = Unrolled(spec, horizon or 3)
            if len(model.vertices) + sum(edge[1] == "<->" for edge in model.graph.edges) <= MOST_VARIABLES - 2:
                result = last(f"{spec.script(horizon)}discount 0.9; {query}")
                if result.identified and result.by != "id":
                    yield result, World.unrolled(model, seed).act(model)


def test_each_line_of_a_derivation_is_true():
    rungs = set()
    for result, world in valid_cases("identify S explain", range(24), [2, None]):
        rungs.add(result.by)
        horizon, before = world.model.horizon, None
        if any(int(n) > horizon for note in result.notes for n in re.findall(r"horizons from (\d+)", note)):
            continue
        for step in result.derivation:
            sides = [replace(result, expr=side).tree for side in (step.left or before, step.right)]
            span = (step.steps or "t = 1").removeprefix("t = ").split("..")
            ends = [horizon + int(end[1:] or 0) if end.startswith("T") else int(end) for end in span]
            for t in range(ends[0], ends[-1] + 1):
                left, right = (world.evaluate(side, t=t, T=horizon) for side in sides)
                assert np.abs(left - right).max() < 1e-9, step
            before = step.right
    assert rungs == {"theorem", "sharp", "larger state", "history"}


def test_a_derivation_cites_the_paper_and_what_was_checked():
    result = last(FIGURE_1 + "identify S explain")
    checked = {
        step.reason.partition(",")[0]: step.separation for step in result.derivation if step.steps == "t = 1..T-1"
    }
    assert checked["Lemma 6"] == "B[t+1] _||_ A[1..t-2] | A[t-1]"
    assert checked["Lemma 5"] == "A[t] _||_ B[t+1..T+1] | A[t-1]"
    assert last(f"{FIGURE_1}check {checked['Lemma 6']}").holds
    assert result.derivation[-1].formula == f"V(g) = {result.formula}"
    assert result.derivation_latex.count("&=") == len(result.derivation)
    assert result.to_dict()["derivation"][1]["latex"] in result.derivation_latex.replace("&=", "=")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("A[t] -> M[t] -> Y[t]; A[t] <-> Y[t]; reward Y[t]; identify S[t] = <>", "on one step"),
        ("A[t] -> M[t] -> Y[t]; A[t] <-> Y[t], Y[t+1]; reward Y[t]; identify S[t] = <>", "Tian"),
        (FIGURE_1 + "identify null", "consistency"),
        (FIGURE_1 + "policy g: A[T] ~ 1; identify g", "stability"),
        (FIGURE_1 + "terminal B[t] == 1; start running; identify S as bellman", "Lemma 6"),
        ("Z -> A -> Y <- Z; reward Y; identify S = <Z>", "Lemma 5"),
        ("L[t] -> A[t] -> L[t+1]; identify S[t] = <L[t]>", "Theorem 7"),
    ],
)
def test_each_rung_has_a_derivation(script, reason):
    assert reason in statewise.render(last(f"{script} explain"))


def slope(function, world, seed):
    """The derivative along a random direction of all the model's laws, by a complex step."""
    rng, laws = np.random.default_rng(seed), world.laws
    signs = {name: 2 * world.values(name) - 1 for name in laws}
    directions = {name: rng.normal(size=world.keep(law, set(laws) - {name}).shape) for name, law in laws.items()}
    world.laws = {name: law + 1e-20j * signs[name] * directions[name] for name, law in laws.items()}
    derivative = function().imag / 1e-20
    world.laws = laws
    return derivative


def test_an_influence_function_gives_the_derivative_of_the_true_value():
    rungs = set()
    for result, world in valid_cases("identify S as influence", range(30), [None, 1]):
        rungs.add(result.by)
        influence = world.evaluate(result.tree, T=world.model.horizon)
        assert (influence * world.logged).sum() == pytest.approx(0, abs=1e-9)
        mean = slope(lambda world=world, influence=influence: (influence * world.joint({})).sum(), world, 0)
        assert mean == pytest.approx(slope(world.value, world, 0), abs=1e-9)
    assert rungs == {"theorem", "sharp", "larger state", "history"}


def test_its_variance_is_the_cramer_rao_bound_of_the_markov_model():
    edges = [(now("L"), "->", now("A")), (now("A", 1), "->", now("L")), (now("L", 1), "->", now("L"))]
    spec = Spec(edges, ["A"], reward=[now("L")], state=[now("L")])
    result, model = last(f"{spec.script()}discount 0.9; identify S as influence"), Unrolled(spec, 3)
    world = World.unrolled(model, 0).act(model)
    laws, scores, gradient = world.laws, [], []
    for name, law in laws.items():
        shape = world.keep(law, set(laws) - {name}).shape
        for cell in product(*map(range, shape)):
            direction = np.zeros(shape)
            direction[cell] = 1
            world.laws = laws | {name: law + 1e-20j * direction * (2 * world.values(name) - 1)}
            scores.append((world.joint({}).imag / 1e-20 / world.logged).ravel())
            gradient.append(world.value().imag / 1e-20)
    information = (np.array(scores) * world.logged.ravel()) @ np.array(scores).T
    variance = (world.evaluate(result.tree, T=3) ** 2 * world.logged).sum()
    assert result.efficient and variance == pytest.approx(gradient @ np.linalg.solve(information, gradient))


def test_efficiency_is_not_claimed_if_forgotten_rewards_matter():
    result = last("A[t] -> Y[t+1]; U -> Y[t]; latent U; reward Y[t]; identify S[t] = <> as influence")
    assert result.efficient is False and "not proved efficient" in result.notes[-1]


@pytest.mark.parametrize("extra", ["", "start running; ", "horizon 1000; ", "A[t-1] -> B[t+1]; B[t] -> B[t+1]; "])
def test_verify_checks_the_influence_function(extra):
    result = last(f"{FIGURE_1}{extra}discount 0.8; verify S as influence")
    assert result.form == "influence" and result.identified_error < 1e-9


def test_verify_catches_a_wrong_influence_function(monkeypatch):
    monkeypatch.setattr("statewise.engine.identification.ladder.THEOREM", ("nested",))
    assert last(FIGURE_1 + "A[t] <-> B[t+1]; verify S as influence").identified_error > 0.01


def test_an_influence_function_can_be_evaluated_on_a_table():
    table = statewise.Table({"A[1]": (0, 1), "B[2]": (0, 1)}, np.array([[0.1, 0.4], [0.2, 0.3]]))
    result = last(FIGURE_1 + "horizon 1; identify S as influence")
    values = [statewise.evaluate(result, table, policy=lambda *_: 1, at={"A": 1, "B": b}) for b in (0, 1)]
    assert values == pytest.approx([(0 - 0.6) / 0.5, (1 - 0.6) / 0.5])


def test_without_a_state_the_form_gives_way_to_the_sum():
    result = last(FIGURE_1 + "terminal B[t] == 1; identify S as influence")
    assert result.form == "sum" and "`as influence` needs" in result.notes[-1]
