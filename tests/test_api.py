"""Python says all that a script says, and a parsed script can be changed, printed and run."""

from dataclasses import replace
from inspect import signature
from typing import get_args

import pytest
import scripts
import statewise
from statewise import Model, P, Variable, func, t
from statewise.dsl.python.methods import Method
from statewise.dsl.syntax.base import PYTHON
from statewise.dsl.text.manual import pages
from statewise.dsl.workspace import execute, is_query

L, A, Y, SEX, B = map(Variable, ["L", "A", "Y", "Sex", "b"])
SCRIPT = """
    param b = 0.2; Sex ~ choice('f', 'm'); L[t] ~ bernoulli(0.3 + b * (A[t-1] == 1 and Sex != 'f'))
    A[t] ~ mix(0.5: L[t], 0.5: choice(0..1)); Y[t] ~ bernoulli(if(t > 1 or not L[t], 0.2, 0.7) * A[t])
    reward Y[t]; horizon 3; state H[t] = <L[t], Sex>; policy g: A[t] ~ table(L[t] | 0: 1 | 1: 0)
    simulate 400 episodes seed 1
"""


def built():
    model = Model().param("b", 0.2).mechanism(SEX, func.choice("f", "m"))
    model.mechanism(L[t], func.bernoulli(0.3 + B * (A[t - 1].eq(1) & SEX.ne("f"))))
    model.mechanism(A[t], func.mix((0.5, L[t]), (0.5, func.choice(range(2)))))
    model.mechanism(Y[t], func.bernoulli(func.if_((t > 1) | ~L[t], 0.2, 0.7) * A[t]))
    model.reward(Y[t]).horizon(3).state("H", [L[t], SEX]).policy("g", {A[t]: func.table(L[t], {(0,): 1, (1,): 0})})
    model.simulate(400, seed=1)
    return model


CALLS = {
    "check sharp H": lambda m: m.check(m.states["H"], sharp=True),
    "assert not memoryless S[t] = <>": lambda m: m.check_criterion("memoryless", [], asserted=False),
    "check L[t] _||_ Y[t] | A[t]": lambda m: m.check_separation(L[t], Y[t], given=A[t]),
    "paths A[2] <~*~ Y[2] limit 1": lambda m: m.paths(A[2], Y[2], kind="backdoor", limit=1),
    "find smallest sharp state depth 1 with Sex": lambda m: m.find_state(
        aim="smallest", goal="sharp", depth=1, required="Sex"
    ),
    "find state; check S[t] = <Sex, L[t]>": lambda m: m.check(m.find_state().found[0]),
    "find direct adjustment A[2] -> Y[2]": lambda m: m.find_adjustment(A[2], Y[2], direct=True),
    "find instrument A[2] -> Y[2]": lambda m: m.find_instrument(A[2], Y[2]),
    "show counterexample S[t] = <>": lambda m: m.show_counterexample([]),
    "find optimal adjustment A[2] -> Y[2]": lambda m: m.find_adjustment(A[2], Y[2], aim="optimal"),
    "find separator L[1], Y[3]": lambda m: m.find_separator(L[1], Y[3]),
    'draw "g.svg" threats H': lambda m: m.draw("g.svg", threats=m.states["H"]),
    'draw "g.svg" steps t-1..t': lambda m: m.draw("g.svg", steps=(t - 1, t)),
    "why L[t] in H": lambda m: m.why(L[t], state=m.states["H"]),
    "identify g as weights": lambda m: m.identify(m.policies["g"], form="weights"),
    "verify P(Y[1] | do(A[1]))": lambda m: m.verify(P(Y[1], do=A[1])),
    "estimate P(Y[1] | do(A[1])) exactly": lambda m: m.estimate_effect(P(Y[1], do=A[1]), exactly=True),
    "check natural(A[2]) _||_ Y[2] under H from 2": lambda m: m.check_separation(
        func.natural(A[2]), Y[2], under=(m.states["H"], 2)
    ),
    "policy n: A[t] ~ 1 - natural(A[t]); show swig n": lambda m: m.policy(
        "n", {A[t]: 1 - func.natural(A[t])}
    ).show_swig(m.policies["n"]),
    "compare null, g": lambda m: m.compare(["null", "g"]),
    "estimate g vs null using H over time where Sex == 'f'": lambda m: m.estimate(
        "g", baseline="null", state=m.states["H"], over_time=True, where=SEX.eq("f")
    ),
    "learn h using H reading <> exactly": lambda m: m.learn("h", state=m.states["H"], reading=[], exactly=True),
    'draw "g.svg" swig H from 2': lambda m: m.draw("g.svg", state=m.states["H"], start=2),
    "sweep b = 0.1, 0.3: horizon 2 then value g": lambda m: m.sweep(
        {"b": [0.1, 0.3]}, lambda m: m.horizon(2).value("g")
    ),
    "Y[t] <-> A[t]; remove Y[1] <-> A[1]; terminal Y[t] > 0; show graph": lambda m: (
        m.confound(Y[t], A[t]).remove(Y[1], A[1], "<->").terminal(Y[t] > 0).show_model()
    ),
}


def plain(data):
    if isinstance(data, dict):
        return {key: plain(value) for key, value in data.items() if key not in ("query", "line")}
    return list(map(plain, data)) if isinstance(data, list) else data


@pytest.mark.parametrize("text", CALLS)
def test_a_call_answers_as_its_statement_does(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert plain(CALLS[text](built()).to_dict()) == plain(statewise.run(SCRIPT + text)[-1].to_dict())


def test_every_query_has_a_method_with_the_type_of_its_result():
    methods = [each for each in vars(Model).values() if isinstance(each, Method) and is_query(each.kind)]
    for method in methods:
        returned = execute.dispatch(method.kind).__annotations__["return"]
        assert issubclass(get_args(method.__orig_class__)[0], returned)
    queries = {page.statement for page in pages() if page.statement and is_query(page.statement)}
    others = {kind.__name__ for kind in queries - {method.kind for method in methods}}
    assert others == {"CompareStates", "Discover", "Load", "Sweep", "Help", "ShowLatex"}
    assert "over_time" in signature(Model().estimate).parameters


def rewritten(statement):
    return statewise.parse(str(replace(statement, span=PYTHON))).statements


def test_every_statement_prints_as_text_that_parses_to_it():
    texts = [page.topic.example for page in pages()]
    drawn = scripts.Statements(1, scripts.JOINT)
    texts += [drawn.draw() for _ in range(3000)]
    for text in texts:
        try:
            statements = statewise.parse(text).statements
        except statewise.Error:
            continue
        for statement in statements:
            assert rewritten(statement) == (statement,), text


def test_a_parsed_script_is_changed_printed_and_run():
    script = statewise.parse("A[t] <-> B[t+1]\nhorizon 3  # short\nCHECK backdoor S[t]=<>")
    assert statewise.run(script) == statewise.run("A[t] <-> B[t+1]\nhorizon 3\nCHECK backdoor S[t]=<>")
    edge, horizon, check = script.statements
    changed = replace(script, statements=(replace(edge, arrows=("->",)), replace(horizon, steps=7), check))
    assert str(changed) == "A[t] -> B[t+1]\nhorizon 7\nCHECK backdoor S[t]=<>\n"
    [result] = statewise.Session().run(changed)
    assert (result.holds, result.scope) == (True, 7)
    with pytest.raises(statewise.Error, match="whole number"):
        statewise.run(replace(script, statements=(replace(horizon, steps=0),)))


@pytest.mark.parametrize("name", ["state", "not", "t", "with", "sharp", 'a"; reset', "l"])
def test_any_text_is_a_name(name):
    model = Model().edge("L", name).edge(name, "Y").action(name).reward(Variable("Y") - Variable(name))
    assert model.find_separator("L", "Y", required=name).sets == ((name,),)
    assert not model.check_separation(name, "Y").holds


@pytest.mark.parametrize(
    "mistake",
    [
        lambda m: m.find_state(goal="state; reset; find"),
        lambda m: m.find_state(depth=-1),
        lambda m: m.estimate("g", where=SEX == "f"),
        lambda m: m.mechanism(Y[t], 0 < L[t] < 1),
        lambda m: m.mechanism(Y[t], func.bernouli(0.5)),
        lambda m: m.reward(statewise.T * Y[t]),
        lambda m: m.draw("g.svg", start=2),
    ],
)
def test_a_mistake_is_refused_and_changes_nothing(mistake):
    model = built()
    with pytest.raises(statewise.Error):
        mistake(model)
    assert model.show_model() == built().show_model()
