"""A group stands for its members in what is written, and in what is printed."""

import pandas as pd
import pytest
import statewise

LABS = "group labs = sodium, potassium; labs[t] -> labs[t+1], A[t], Y[t]; A[t] -> Y[t]; reward Y[t]\n"


def test_a_group_is_its_members():
    spelt = LABS.partition("; ")[2].replace("labs[t]", "sodium[t], potassium[t]")
    spelt = spelt.replace("labs[t+1]", "sodium[t+1], potassium[t+1]") + "sodium[t] <-> potassium[t]\n"
    short, long = (
        statewise.run(script + "show graph horizon 2")[-1] for script in (LABS + "labs[t] <-> labs[t]\n", spelt)
    )
    assert short.edges == long.edges


def test_text_names_the_group_and_json_its_members():
    (result,) = statewise.run(LABS + "identify S[t] = <labs[t]>")
    assert "labs[t]" in statewise.render(result).partition("\n")[2]
    assert "sodium" not in statewise.render(result)
    assert "sodium" in str(result.to_dict())


def test_a_long_list_is_a_few_members_and_a_count():
    names = ", ".join(f"x{n}[t]" for n in range(150))
    search, definition = statewise.run(
        f"{names} -> A[t], Y[t]; A[t] -> Y[t]; reward Y[t]; find state; state S[t] = <{names}>; show state S"
    )
    assert "x0[t], x1[t], x2[t], x3[t], x4[t] and 145 more" in statewise.render(search)
    assert len(search.to_dict()["states"][0]) == 150
    assert names in statewise.render(definition)


def test_patterns_match_loaded_columns_and_survive_saving(tmp_path):
    session = statewise.Session()
    session.run("group labs = 'lab_*'; group all = labs, w")
    rows = {"id": [1, 1, 2, 2], "time": [1, 2, 1, 2], "lab_sex": [0, 0, 1, 1]}
    session.load(pd.DataFrame(rows | dict.fromkeys(["lab_a", "w", "A"], range(4))), all=True)
    session.run(f'save "{tmp_path / "model.cg"}"; reset; include "{tmp_path / "model.cg"}"; state S[t] = <all[t]>')
    assert set(map(str, session.workspace.declared.states["S"].members)) == {"lab_sex", "lab_a[t]", "w[t]"}


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("reward labs[t]", "can stand only in a list"),
        ("group Y = sodium", "`Y` is a variable"),
        ("group g = g", "cannot hold itself"),
        ("group g = 'z*'; g[t] -> Y[t]", "no variable matches"),
        ("group g = sodium[t-1]", "at all its steps"),
    ],
)
def test_refusals(script, message):
    with pytest.raises(statewise.Error, match=message):
        statewise.run(LABS + script)


def test_the_new_words_stay_free_as_names():
    script = (
        "group -> discover -> discovered -> after; discovered suspects -> before; check group _||_ after | discover"
    )
    assert statewise.run(script)[-1].holds
