"""A mistake names its place and its cause, suggests a fix, and changes nothing."""

import json
import re

import pytest
import statewise
from click.testing import CliRunner
from statewise.dsl.text.parser import lalr, parse_past_errors
from statewise.dsl.text.source import Source
from statewise.dsl.text.syntax_errors import descriptions
from statewise.repl.cli import main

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


@pytest.mark.parametrize(
    ("slip", "meant"),
    [
        ("estimate g - h", "estimate g vs h"),
        ("S[t] = <L[t]>", "state S[t] = <L[t]>"),
        ("P(Y | do(X))  # why not", "identify P(Y | do(X))"),
        ("treatment A", "action A"),
        ("outcome: Y", "reward Y"),
        ("unobserved U", "latent U"),
        ("delete X -> Y", "remove X -> Y"),
        ("T = 5", "horizon 5"),
        ("check back-door S", "check backdoor S"),
        ("check S memoryless", "check memoryless S"),
        ("identify S as ipw", "identify S as weights"),
        ("A_t -> B_{t+1}", "A[t] -> B[t+1]"),
        ("dag {\n  X -> Y\n  Y -> Z\n}", "X -> Y; Y -> Z"),
        ("draw", 'draw "witness.svg"'),
        ("Y[t] = 2 * A[t]", "Y[t] ~ 2 * A[t]"),
        ("check X _||_ Y given Z", "check X _||_ Y | Z"),
        ("compare g and h", "compare null, always"),
        ("load logs.csv", 'load "logs.csv"'),
        ("estimate null by magic", "by tables"),
        ("estimate g within the support", "within support"),
        ("estimate g, within support", "estimate g within support"),
        ("estimate g vs h iv Z[t]", "estimate g vs h instrument Z[t]"),
        ("estimate g vs h wrongly", "over time"),
        ("estimate g where L = 1", "estimate g where L == 1"),
        ("estimate E[Y | do(A = 1)]", "estimate P(Y | do(A))"),
        ("missing L MAR", "missing L at random"),
        ("missing at random", "missing L at random"),
        ("missing L at randm", "at random"),
        ("balance g", "show balance g"),
        ("find instrument A Y", "find instrument A -> Y"),
        ("discover graph", "discover"),
        ("discover forbid A[t] -> L[t]", "discover without A[t] -> L[t]"),
        ("discover require L[t] -> A[t]", "L[t] -> A[t]; discover"),
        ("estimate g among the treated", "estimate g among A == 1"),
        ("discover depth=2", "discover depth 2"),
        ("group labs = {L, Z}", "group labs = L, Z"),
        ("define M[t] := L[t-1]", "define M[t] = L[t-1]"),
        ("find instrument for A on Y", "find instrument A -> Y"),
        ('report to "a.html"', 'report "a.html"'),
        ("show counter example S", "show counterexample S"),
        ("show counterexample for S", "show counterexample S"),
        ('load "a" id=who time=day', 'load "a" id who, time day'),
        ('load "a" skip L, Z', 'load "a" skip L, skip Z'),
        ('load "a" every week', 'load "a" every 1 week'),
        ('load "a" split on gaps', 'load "a" split at gaps'),
        ('load "a" start x, stop y', 'load "a" begin x, end y'),
        ('load "a" keep if L == 1', 'load "a" keep L == 1'),
        ('load "a" encoding cp1252', "load \"a\" encoding 'cp1252'"),
    ],
)
def test_a_natural_slip_gets_what_was_meant(slip, meant):
    with pytest.raises(statewise.Error) as caught:
        statewise.parse(slip)
    assert f"`{meant}`" in caught.value.help
    assert len(caught.value.errors) == 1


def test_a_report_says_how_to_get_a_pdf():
    with pytest.raises(statewise.Error, match="and print that to PDF"):
        statewise.run('report "study.pdf"')


def test_show_says_when_it_lacks_its_subject():
    with pytest.raises(statewise.Error, match="`show balance` needs a policy"):
        statewise.run(MODEL + "show balance")


def test_help_names_only_what_can_be_typed():
    parser = lalr()
    for terminal in (each for each in parser.terminals if not each.name.startswith("__IGNORE")):
        for description in descriptions(parser, terminal.name):
            for word in re.findall("`(.*?)`", description, re.S):
                matches = (re.match(terminal.pattern.to_regexp(), word + rest) for rest in (" x", "("))
                assert word in [match[0] for match in matches if match], terminal.name


def test_every_syntax_error_is_reported_once_and_the_rest_is_read():
    lines = [
        "chek S; a -> b",
        "discount 2",
        "state S[t] = <L[t]",
        "b -> c",
        "policy g: A[t] ~ $,",
        "  B[t] ~ 1",
        "c ->",
    ]
    script, errors = parse_past_errors(Source("\n".join(lines)))
    assert [error.line for error in errors] == [1, 2, 3, 5, 7]
    assert [each.span.text for each in script.statements] == ["a -> b", "b -> c"]
    run = CliRunner().invoke(main, ["--json", "-c", "\n".join(lines)])
    assert [json.loads(line) for line in run.stdout.splitlines()] == [
        e.to_dict() | {"file": "<command>"} for e in errors
    ]
    assert (run.exit_code, run.stderr.count("error: ")) == (2, 5)
    assert "the rest was not read" in parse_past_errors(Source("$\n" * 10_000))[1][-1].message


@pytest.mark.parametrize("line", ["reward L", "reward U[t]", "state S[t] = <A[t]>", "state S[2] = <A[1..2]>"])
def test_a_declaration_that_can_never_work_fails_at_once_unless_it_was_saved(line):
    with pytest.raises(statewise.Error) as caught:
        statewise.run(MODEL + line)
    assert caught.value.line == 2
    assert statewise.run(f"# Saved by Statewise, format 1\n{MODEL}{line}") == []


def test_a_declaration_may_come_before_what_makes_it_work():
    assert statewise.run("reward Y[t]; A[t] -> D[t] -> Y[t+1]; state S[t] = <A[t]>; action D; check S")[0].holds
