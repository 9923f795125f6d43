"""The quick reader of plain edges against the grammar."""

import gc
import random
import re
from dataclasses import fields, is_dataclass

import pytest
import statewise
from statewise.dsl import parser
from statewise.dsl.source import Source

KEYWORDS = sorted(
    {word for file in parser.GRAMMARS.glob("*.lark") for word in re.findall(r'"(\w+)"i', file.read_text())}
)
NAMES = [*KEYWORDS, "t", "T", "_", "x_1", "1x", "é", '"a b"']
STEPS = ["", "", "", "[t]", "[t-1]", "[t+02]", "[t-0]", "[3]", "[99999]", "[0]", "[100001]", "[T+2]", "[1..t]", "[t"]
ENDS = ["\n"] * 12 + [",\n", " ->\n", "; ", " # note\n", " \n\n", "\nstate S[t] = <\n", "\npolicy g {\n"]


def spelt_out(node):
    """With the places, which equality leaves out."""
    if is_dataclass(node):
        return type(node), [spelt_out(getattr(node, field.name)) for field in fields(node)]
    return list(map(spelt_out, node)) if isinstance(node, tuple) else node


def outcome(source):
    script, errors = parser.parse_past_errors(source)
    return spelt_out(script), [(error.message, error.place) for error in errors]


@pytest.mark.parametrize("seed", range(10))
def test_it_builds_what_the_grammar_builds(seed, monkeypatch):
    rng = random.Random(seed)

    def line(first):
        words = [first + rng.choice(STEPS), rng.choice(["->", "<-", "<->"]), rng.choice(NAMES) + rng.choice(STEPS[:9])]
        return "".join(" " * rng.randrange(3) + word for word in words) + rng.choice(ENDS)

    source = Source("".join(map(line, rng.sample(NAMES, len(NAMES)))))
    quick = outcome(source)
    monkeypatch.setattr(parser, "read_plain_edges", lambda _, position: position)
    assert quick == outcome(source)


@pytest.mark.parametrize("text", ["a -> b\nb -> a\n", "a -> b\nb -> A\n", "a -> b\nb ->"])
def test_the_collector_runs_again_after_an_error(text):
    with pytest.raises(statewise.Error):
        statewise.run(text)
    assert gc.isenabled()
