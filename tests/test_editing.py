"""Completion, highlighting and `cg fmt`."""

import os
import random
from pathlib import Path

import pytest
import statewise
from click.testing import CliRunner
from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, Keyword, Name, String
from statewise.dsl.text import parser
from statewise.dsl.text.completion import MAX_VARIABLES, Completer
from statewise.dsl.text.formatting import formatted
from statewise.dsl.text.manual import pages
from statewise.dsl.text.scanning import scan
from statewise.dsl.text.source import Source
from statewise.repl.cli import main
from statewise.repl.text.base import Fitted, columns, plain
from terminals import cg

MODEL = 'L[t] -> A[t] -> L[t+1], "blood p"[t+1]; state S[t] = <L[t]>; param b = 1; policy g: A[t] ~ 1'
VARIABLES = ["A", '"blood p"', "L"]
EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.cg"))
SCRIPTS = [*(page.topic.example for page in pages()), *(path.read_text(encoding="utf-8") for path in EXAMPLES)]


def complete(text, model=MODEL, files=True):
    session = statewise.Session(files=files)
    session.run(model)
    return Completer(session.workspace).complete(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("CHE", ["check"]),
        ("X -> Y; check memo", ["memoryless"]),
        ("check sharp memoryless ", ["S"]),
        ("check S[t] = <L[t],\n", VARIABLES),
        ('L[t] -> "bl', ['"blood p"']),
        ("compare null, ", ["null", "g"]),
        ("estimate g using ", ["S"]),
        ("policy h: ", VARIABLES),
        ("param ", ["b"]),
        ("verify g", ["g"]),
        ("identify P(L[2] | do(", VARIABLES),
        ("simulate 5 epi", ["episodes"]),
        ("L[t] ~ 2 * b", ["b", '"blood p"', "bernoulli(", "binomial("]),
        ("find state w", ["with", "without"]),
        ("help sim", ["simulate"]),
        ("X -> Y  # che", []),
        ("X -> ) che", []),
    ],
)
def test_completion(text, expected):
    assert [suggestion.text for suggestion in complete(text).found] == expected


def test_completion_counts_the_variables_that_it_leaves_out():
    _, found, more = complete("latent v", "\n".join(f"U -> V{number}" for number in range(100)))
    assert (len(found), more) == (MAX_VARIABLES, 100 - MAX_VARIABLES)


def test_paths_are_completed_only_where_files_are_allowed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a b.cg", ".hidden"):
        Path(name).touch()
    assert complete('include "').found == (('"a b.cg"', "file"),)
    assert complete('include "', files=False).found == ()


def test_a_word_is_highlighted_as_what_it_is_there():
    tokens = get_lexer_for_filename("model.cg").get_tokens('state -> reward; state "#"[t] = <>  # state\n)\nreset')
    assert [(kind, text) for kind, text in tokens if kind in (Keyword, Name, String.Double, Comment.Single)] == [
        (Name, "state"),
        (Name, "reward"),
        (Keyword, "state"),
        (String.Double, '"#"'),
        (Comment.Single, "# state"),
        (Keyword, "reset"),
    ]


def test_highlighting_and_completion_take_any_half_typed_text():
    lexer, completer, rng = get_lexer_for_filename("a.cg"), Completer(statewise.Session().workspace), random.Random(0)
    for script in filter(None, SCRIPTS):
        for _ in range(5):
            text = script[: rng.randrange(len(script))] + rng.choice(["", '"', "]", "\0", "→", "\n)\n", "'", ";"])
            assert "".join(piece for _, _, piece in lexer.get_tokens_unprocessed(text)) == text
            assert text.endswith(completer.complete(text).typed)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("\n\n  A[ t - 1 ],B[t]→A[t];;X<->Y ;\n\n\n\nRESET", "A[t-1], B[t] -> A[t]; X <-> Y\n\nreset\n"),
        ("reward -A[t]**2*( B[t]- -1 )", "reward -A[t]^2 * (B[t] - -1)\n"),
        ("Y~mix(.5:'a  b',.5:choice(0 .. 3))", "Y ~ mix(.5: 'a  b', .5: choice(0..3))\n"),
        ('#top\n"a  #b"->State#end  ', '#top\n"a  #b" -> State  #end\n'),
        ("state S[t]=<A[t-1], # a\n# b\nL[t]\n  >", "state S[t] = <A[t-1],  # a\n    # b\n    L[t]\n>\n"),
        ("X->Y    # a\nLong->Y # b", "X -> Y     # a\nLong -> Y  # b\n"),
        ("identify P( Y|do( X ),Z )", "identify P(Y | do(X), Z)\n"),
        ("check natural ( A[1] )_||_ Y under S", "check natural(A[1]) _||_ Y under S\n"),
        (" \n", ""),
    ],
)
def test_layout(written, expected):
    assert formatted(Source(written)) == expected
    assert formatted(Source(expected)) == expected


def test_the_layout_does_not_depend_on_the_spaces_that_were_typed():
    for script in SCRIPTS:
        spread = script
        for token in reversed(scan(script).tokens):
            spread = f"{spread[: token.start_pos]} \t{spread[token.start_pos :]}"
        once, again = (formatted(Source(text)).split("\n") for text in (script, spread))
        assert [line.split("#")[0].rstrip() for line in once] == [line.split("#")[0].rstrip() for line in again]


def test_fmt_rewrites_a_folder_but_not_what_is_hidden_or_broken(tmp_path):
    texts = {"a.cg": "X->Y", "broken.cg": "X->", "deep/c.cg": "Y->Z", ".venv/d.cg": "X->Y", "e.txt": "X->Y"}
    for name, text in texts.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)

    def status(*arguments):
        return CliRunner().invoke(main, ["fmt", *map(str, arguments)]).exit_code

    assert status("--check", tmp_path / "a.cg") == 1
    assert (tmp_path / "a.cg").read_text() == "X->Y"
    assert status(tmp_path) == 2
    expected = texts | {"a.cg": "X -> Y\n", "deep/c.cg": "Y -> Z\n"}
    assert {name: (tmp_path / name).read_text() for name in texts} == expected
    assert status("--check", tmp_path / "deep") == 0


def test_fmt_filters_standard_input():
    assert cg("fmt", "-", input="é→Y # c").stdout == "é -> Y  # c\n"


def test_a_table_too_wide_for_the_screen_comes_in_panels():
    header, row = ["policy", "value", "sd", "gain"], ["g", "1.25", "0.5", "+0.125"]
    lines = list(columns(header, [row], Fitted(plain, 20), left=1))
    assert lines == ["policy  value   sd", "g        1.25  0.5", "", "policy    gain", "g       +0.125"]


def test_only_the_newest_cached_parsers_are_kept(tmp_path, monkeypatch):
    for age in range(20):
        (old := tmp_path / f"parser-old-{age}.pickle").touch()
        os.utime(old, (1000 - age, 1000 - age))
    monkeypatch.setattr(parser, "user_cache_path", lambda _: tmp_path)
    parser.lalr.__wrapped__()
    assert {path.name for path in tmp_path.glob("*old*")} == {f"parser-old-{age}.pickle" for age in range(7)}
