"""What `save` writes loads back to the same answers, in this release and in later ones."""

import re
from pathlib import Path

import pytest
import statewise
from statewise.dsl import saving
from statewise.dsl.text.formatting import formatted
from statewise.dsl.text.source import Source
from worlds import World

FORMAT_1 = Path(__file__).parent / "fixtures" / "saved_format_1.cg"


def answers(session, queries):
    return [result.to_dict() for result in session.run(queries)]


@pytest.fixture
def reopened(tmp_path):
    def reopen(script):
        first, second, path = statewise.Session(), statewise.Session(), tmp_path / "saved.cg"
        first.run(f'{script}\nsave "{path}"')
        second.run_file(path)
        assert saving.script(second.workspace) == path.read_text(encoding="utf-8")
        return first, second

    return reopen


def test_a_file_of_format_1_still_opens():
    session = statewise.Session()
    session.run_file(FORMAT_1)
    values = [row.value for row in session.run("compare null, careful, h")[-1].policies]
    assert values == pytest.approx([2.17312730122, 2.13038005312, 2.31078714149])
    assert [result.holds for result in session.run("check sharp S; check sharp Short")] == [True, False]


@pytest.mark.parametrize(
    ("name", "earlier", "since"),
    [
        ("mark", 2.68745, 1.78745),
        ("final_outcome", 0.972202068, 1.165313343),
        ("numbered_endings", 1.776796, 1.899996),
        ("no_action", 1.025, 0.85),
    ],
)
def test_a_file_with_two_meanings_opens_and_asks_which(name, earlier, since, tmp_path):
    """Releases 0.2.0 and 0.3.0 each wrote these same bytes, and gave these values."""
    path, session = FORMAT_1.parent / "format_1" / f"{name}.cg", statewise.Session()
    session.run(f'include "{path}"; show graph')
    for query in ("simulate 5 episodes", "estimate null exactly", f'save "{tmp_path}/again.cg"', "value null"):
        with pytest.raises(statewise.Error, match="which release") as refusal:
            session.run(query)
    undoing, first_line = re.findall("`(.*?)`", refusal.value.help)
    if name == "numbered_endings":
        with pytest.raises(statewise.Error, match=r"write `reward Y\[t\] \+ Y\[4\]`"):
            session.run(f"{undoing}; value null")
        undoing = "reward Y[t] + Y[4]"
    assert session.run(f"{undoing}; value null")[0].value == pytest.approx(earlier)
    dated = "\n".join([first_line, *path.read_text().splitlines()[1:], "value null"])
    assert statewise.run(dated)[0].value == pytest.approx(since)


@pytest.mark.parametrize(("name", "value"), [("with_a_group", 1.78745), ("no_action_final", 0.23513)])
def test_a_file_with_one_meaning_asks_nothing(name, value):
    """Only 0.3.0 could write the first, and only earlier releases could value the second."""
    assert statewise.run(f'include "{FORMAT_1.parent}/format_1/{name}.cg"; value null')[0].value == pytest.approx(value)


def test_a_file_saved_now_says_which_meanings_hold(reopened):
    _, session = reopened("Y[t] ~ bernoulli(0.2 + 0.5 * Y[t-1]); reward Y[t]; horizon 3")
    assert session.run("value null")[0].value == pytest.approx(0.2 + 0.3 + 0.35)
    with pytest.raises(statewise.Error, match="later release"):
        statewise.run(f"{saving.header(saving.FORMAT + 1)}\nsomething new")


def test_policies_learned_under_format_1_keep_their_held_out_episodes():
    session = statewise.Session()
    session.run_file(FORMAT_1.with_name("learned_format_1.cg"))
    session.load(FORMAT_1.with_name("learned_format_1.csv"))
    table, fitted, held_out = session.run("value h; value fitted; estimate h")
    assert (table.value, fitted.value) == pytest.approx((3.6, 3.6))
    assert (held_out.value, held_out.episodes) == pytest.approx((3.411547619, 40))


@pytest.mark.parametrize("seed", range(12))
def test_random_sessions(seed, reopened):
    learning = "learn h using S[t] = <L[t], A[t-1], Sex> exactly anyway"
    first, second = reopened(f"{World(seed).script()}\n{learning}\nterminal Y[t] == 1; Sex ~ bernoulli(0.6)")
    queries = "compare null, g, h; check S; simulate 50 episodes under h seed 1; show policy h"
    assert answers(second, queries) == answers(first, queries)


@pytest.mark.parametrize(
    "script",
    [
        "L[1..t] -> A[t] -> Y[T+1]; A[t] <-> L[t+1]; remove L[1] -> A[2]; reward Y[T+1]",
        "L[t] -> A[t]; remove L[1] -> A[1]; L[1..2] -> A[2]; remove L[2] -> A[2]; L[1] -> A[1]",
        "L[t] -> A[t]; remove L[1] -> A[1]; L[1..t] -> A[t]; remove L[1], L[2] -> A[3]",
        "L[t] -> A[t]; remove L[t] -> A[t]; A[t] -> L[t]",
        'A -> "a" -> Y; variable "y"[t], Alone',
        'A[t] -> "say ""hi"""[t] -> state[t] -> value[t+1]; reward value[t]; latent state',
        '"t" -> A -> "not", "and"; reward "not" + "t" * "and"',
        "A[t] ~ choice('Crohn''s', 'none'); policy g: A[t] ~ table(A[t-1] | 'Crohn''s': 'it''s')",
        "Y[t+1] ~ t * A[t]; A[t] ~ 1; param b = -2; Y[2] ~ b^2 - -b",
    ],
)
def test_graphs(script, reopened):
    (first,), (second,) = (session.run("show graph horizon 4") for session in reopened(script))
    assert (set(second.vertices), set(second.edges)) == (set(first.vertices), set(first.edges))


@pytest.mark.parametrize(
    "expression",
    [
        "-A^2 + (-A)^2 - 2^-A + (2^A)^2 + 2^A^2",
        "7 - (A - 1) - (A + 1) / (2 * A) / 3 * (1 / A)",
        "(A < 3) + (not A == 2) + ((A > 1) == (A > 5)) + ((A or 0) and 0) + (not (A and 0))",
        "1e-7 * A + 1e22 / 1e21 + 0.1234567890123456789",
        "mix(A - 1: choice(-A..A + 1, 9), 1 / 3: if(A, binomial(A, 0.5), 0))",
    ],
)
def test_expressions(expression, reopened):
    first, second = reopened(f"A ~ choice(2, 3); Y ~ {expression}; reward Y")
    assert second.workspace.model.mechanisms == first.workspace.model.mechanisms


def test_the_running_script_is_not_overwritten(tmp_path):
    path, text = tmp_path / "mine.cg", '# notes\nA -> Y; save "mine.cg"'
    path.write_text(text)
    with pytest.raises(statewise.Error, match="script that is running"):
        statewise.Session().run_file(path)
    assert path.read_text() == text


def test_a_script_too_long_to_open_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "MAX_CHARACTERS", 20)
    with pytest.raises(statewise.Error, match="at most 20"):
        statewise.run(f'A -> Y; save "{tmp_path}/long.cg"')
    assert not list(tmp_path.iterdir())


def test_a_saved_script_is_already_formatted(reopened):
    session, _ = reopened(f"{World(1).script()}\nlearn h using S[t] = <L[t], A[t-1]> exactly anyway")
    text = saving.script(session.workspace)
    assert "table(" in text and formatted(Source(text)) == text


def test_a_shown_graph_runs_even_with_names_that_differ_only_in_case():
    [shown] = statewise.run('"a" -> "A"; show graph')
    [graph] = statewise.run("\n".join([*shown.statements, "show graph"]))
    assert "a -> A" in graph.statements


def test_imported_positions_are_kept(reopened, tmp_path):
    graph = (
        'dag { "A[1]" [pos="-1.5,0.00001"] place [pos="2,3"] "a[0" [pos="0,1"] at [pos="1,1"] "A[1]" -> place -> at }'
    )
    (tmp_path / "g.dagitty").write_text(graph)
    first, second = reopened(f'import "{tmp_path}/g.dagitty"')
    assert second.workspace.declared.positions == first.workspace.declared.positions
    assert first.workspace.declared.positions["A[1]"] == (-1.5, 0.00001)
