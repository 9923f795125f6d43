"""What scripts mean: words, time and declarations."""

import pytest
import statewise


def edges(text, horizon=2):
    session = statewise.Session()
    session.run(text)
    graph = session.unroll(horizon).to_networkx()
    found = {(str(a), data["arrow"], str(b)) for a, b, data in graph.edges(data=True)}
    return {" ".join(edge) for edge in found if edge[1] == "->" or edge[0] < edge[2]}


def last(text):
    return statewise.run(text)[-1]


@pytest.mark.parametrize(
    "text",
    [
        "a -> b; a -> c; c <-> d",
        "b <- a -> c <-> d",
        "a -> b, c\nd <-> c",
        "a →\n  b,  # a comment\n  c\n\n;; c ↔ d",
        '"a" -> "b", c; c <-> d; a -> b',
        "\ufeffa->b,c\r\nc<->d\r\n",
        "a -> b, c, d; c <-> d; REMOVE a -> d",
    ],
)
def test_spellings_of_one_graph(text):
    assert edges(text) == {"a -> b", "a -> c", "c <-> d"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A[t] -> B[t+1]", {"A[1] -> B[2]", "A[2] -> B[3]"}),
        ("A[t-1] -> B[t]", {"A[1] -> B[2]", "A[2] -> B[3]"}),
        ("A[t] -> Y[t]", {"A[1] -> Y[1]", "A[2] -> Y[2]"}),
        ("A[t] -> Y[T+1]", {"A[1] -> Y[3]", "A[2] -> Y[3]"}),
        ("L[1..t] -> A[t]", {"L[1] -> A[1]", "L[1] -> A[2]", "L[2] -> A[2]"}),
        ("Sex -> A[t]", {"Sex -> A[1]", "Sex -> A[2]"}),
        ("A[t] -> B[t+1]; remove A[1] -> B[2]", {"A[2] -> B[3]"}),
        ("A[t] -> B[t+1]; reset; x -> y", {"x -> y"}),
    ],
)
def test_unrolling(text, expected):
    assert edges(text) == expected


@pytest.mark.parametrize(
    "name", ["state", "action", "reward", "value", "check", "find", "sharp", "not", "S", "P", "T", "lambda", "größe"]
)
def test_no_name_is_reserved(name):
    script = f"{name}[t] -> A[t] -> Y[t+1] <- {name}[t]; reward Y[t]; check S[t] = <{name}[t]>; check S[t] = <>"
    assert [result.holds for result in statewise.run(script)] == [True, False]


def test_a_quoted_name_is_only_text():
    name = '__import__("os") # <b>&_$\\{[red]'
    quoted = '"' + name.replace('"', '""') + '"'
    assert last(f"{quoted} -> y; check {quoted} _||_ y").witness == (name, "->", "y")


def test_a_new_state_clears_its_overrides():
    script = "L[t] -> A[t] -> Y[t+1] <- L[t]; reward Y[t]; state S[t] = {L[t]}; state S[1] = <>; check S; "
    assert [result.holds for result in statewise.run(script + "check S[t] = <L[t]>")] == [False, True]


def test_every_answer_reflects_the_latest_declarations():
    script = "A[t-3], A[t] -> Y[t+1]; check S[t] = <>; horizon 3; check S; horizon any; check S"
    results = statewise.run(script + "; remove A[t-3] -> Y[t+1]; check S")
    assert [(result.holds, result.scope) for result in results] == [
        (False, "all"),
        (True, 3),
        (False, "all"),
        (True, "all"),
    ]


def test_defaults_are_named():
    assert len(last("A[t] <-> B[t+1]\ncheck memoryless S[t]=<A[t-1]>").notes) == 2
    assert not last("A[t] <-> B[t+1]; action A; reward B[t]; check memoryless S[t]=<A[t-1]>").notes


def test_parse_gives_positions_and_runs_nothing():
    statements = statewise.parse('include "no such file"\n  a -> b; check a _||_ b').statements
    assert [(statement.line, statement.column) for statement in statements] == [(1, 1), (2, 3), (2, 11)]


def test_a_listing_moves_to_a_step_where_its_ends_exist():
    assert last("variable L[t], X[2]; covariance X[t], L[t]").t == 2
    result = last("variable Y[t]; horizon 3; find separator Y[t], Y[1]")
    assert (result.sets, result.t) == (((),), 2)


def test_a_huge_lag_is_decided_exactly():
    result = last("A[t-100000] -> Y[t]; check memoryless S[t] = <>")
    assert (result.fails_at, result.witness) == (100_000, ("A[1]", "->", "Y[100001]"))


def test_stages_written_as_joint_actions_are_pointed_out():
    script = "L1 -> A1 -> L2 -> A2 -> Y <- L2; action A1, A2; reward Y; "
    assert "L2, which comes between them" in last(script + "find state").notes[0]
    assert not last("A1 -> A2 -> Y; action A1, A2; reward Y; find state").notes
    with pytest.raises(statewise.Error, match="two stages"):
        last(script + "check S[t] = <L2>")
