"""A mistake names its place and its cause, suggests a fix, and changes nothing."""

import pytest
import statewise

MODEL = "U[t] -> L[t] -> A[t] -> Y[t] -> L[t+1]; latent U; reward Y[t]\n"


@pytest.mark.parametrize(
    ("line", "marked", "words"),
    [
        ("Y[t] -> L[t]", "Y[t] -> L[t]", "L[t] -> A[t] -> Y[t] -> L[t]"),
        ("Y[t] -> L[t-1]", "Y[t] -> L[t-1]", "past"),
        ("check S[t] = <LL[t]>", "LL[t]", "did you mean `L"),
        ("chek S", "chek", "did you mean `check`"),
        ("check memorless S[t] = <>", "memorless", "did you mean `memoryless`"),
        ("check S", "S", "there is no state"),
        ("check S[t] = <U[t]>", "U[t]", "latent"),
        ("check S[t] = <Y[t]>", "Y[t]", "Y[t-1]"),
        ("check L[t] _||_ Y[t] | L[t]", "L[t]", "L[t]"),
        ("L -> Y[t]", "L", "index"),
        ("l[t] -> Y[t]", "l[t]", "only in case"),
        ("a -> b, c -> d", "b, c", ";"),
        ("a => b", "=>", "not an arrow"),
        ("blood pressure -> b", "blood pressure", '"blood pressure"'),
        ("L(t) -> Y[t]", "(", "square brackets"),
        ("L[2*t] -> Y[t]", "*", "time index"),
        ("state S[t] = <L[t]", "<", "never closed"),
        ("remove L[t] -> Y[t]", "remove L[t] -> Y[t]", "no edge"),
        ("discount 2", "2", "between 0 and 1"),
        ("horizon 0", "0", "horizon"),
    ],
)
def test_place_and_cause(line, marked, words):
    with pytest.raises(statewise.Error) as caught:
        statewise.run(MODEL + line)
    error = caught.value
    assert (error.line, error.place.text) == (2, marked)
    assert line[error.column - 1 :].startswith(marked)
    assert words in f"{error.message} {error.help}"
    assert "^" * len(marked) in str(error)


@pytest.mark.parametrize(
    "text",
    [
        "horizon 1e30",
        "L[1..999999999] -> Y[t]",
        "reward " + "(" * 5000 + "-Y[t]" + "+1)" * 5000,
        "reward " + "-" * 5000 + "Y[t]",
        "horizon 100000000; find separator L[1], Y[T]",
        "find state depth 99999",
        "#" * 30_000_001,
    ],
    ids=lambda text: text[:24],
)
def test_limits(text):
    with pytest.raises(statewise.Error, match=r"at most|more than|limit|deep|whole number from"):
        statewise.run(MODEL + text)


@pytest.mark.parametrize(
    "mistake", ["x, Y[t] -> L[t]", "x -> z -> x", "check S[t] = <U[t]>", "remove L[t] -> A[t], Y[t]", "x -> z; chek"]
)
def test_a_failed_statement_leaves_no_trace(mistake):
    session = statewise.Session()
    session.run(MODEL + "state S[t] = <L[t]>")
    before = session.run("show graph; check S")
    with pytest.raises(statewise.Error):
        session.run(mistake)
    assert [result.to_dict() for result in session.run("show graph; check S")] == [r.to_dict() for r in before]
