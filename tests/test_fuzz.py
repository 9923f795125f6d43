"""Whatever the text, the only exception that escapes is `statewise.Error`."""

import json
import random
from contextlib import suppress
from pathlib import Path

import pytest
import statewise
from scripts import LOGGED, MODELS, Statements
from statewise.dsl.text.parser import lalr
from statewise.dsl.text.syntax_errors import keywords


def damaged(text, rng, edits):
    for _ in range(edits):
        at, junk = rng.randrange(len(text)), rng.choice(["", "1e999", "nan", *"\"'[]{}<>()\n\t ;,:%@&*\0\udc80é-9|"])
        text = text[:at] + junk + text[at + rng.randint(0, 3) :]
    return text


def attempt(session, text):
    with suppress(statewise.Error):
        for result in session.run(text):
            json.dumps(result.to_dict(), allow_nan=False)
            assert statewise.render(result)


@pytest.mark.parametrize("seed", range(3 * len(MODELS)))
def test_statements_from_the_grammar(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, session = MODELS[seed % len(MODELS)], statewise.Session()
    session.run(model)
    statements = Statements(seed, model)
    for _ in range(40):
        print(text := statements.draw())
        attempt(session, text)


@pytest.mark.parametrize("seed", range(4))
def test_files_false_holds_for_every_statement(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    statewise.run(MODELS[0] + LOGGED + 'save "a.cg"; export "a.dagitty"')
    before, session = {file: file.read_bytes() for file in tmp_path.iterdir()}, statewise.Session(files=False)
    session.run(MODELS[0])
    statements = Statements(seed, MODELS[0])
    for text in (statements.draw() for _ in range(600)):
        if '"a.' in text or '"logs.' in text:
            with pytest.raises(statewise.Error):
                session.run(text)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize("seed", range(10))
def test_damaged_text(seed):
    rng = random.Random(seed)
    for _ in range(100):
        text = damaged(rng.choice(MODELS[:5]), rng, rng.randint(1, 3))
        try:
            statewise.run(text, files=False)
        except statewise.Error as error:
            assert 1 <= error.line <= text.count("\n") + 1 and error.column >= 1 and "^" in str(error)


def test_no_two_keywords_compete():
    """Lark's lexer offers every terminal that may follow a term in any statement, so they must all differ.

    `NATURAL` is told from the criterion by the bracket that follows it.
    """
    parser = lalr()
    for state in parser.parse_interactive("").parser_state.parse_conf.states.values():
        words = keywords(parser, (name for name in state if name.isupper() and name != "NATURAL"))
        assert len(words) == len(set(words)), words


FILES = {
    "g.dagitty": 'dag {\n"A[1]" [exposure,pos="0.1,2"]\nY [outcome]; U [latent]\nU -> {"A[1]" -> Y} <-> c\n}',
    "old.txt": "A E @0.1,2\nY O @1,2\nu%20v U @3,1\n\nA Y\nu%20v A Y\n",
    "edges.csv": "Edges\nfrom;to;arrow;lag\nA;Y;->;1\nL[t];A;<->;0\n",
    "m.yaml": "A:\n  kernel: {type: uniform, sample_domain: [0, 1]}\nY:\n  kernel:\n    type: poisson\n"
    "    limit: {value: 3}\n    terms:\n      - {value: 1, variables: {1: [A]}}\n",
    "logs.csv": 'id,time,L,A,Y\n1,2024-01-01,a,0,1.5\n1,2024-01-02,b,1,"2"\n2,2024-01-01,a,1,0\n2,2024-01-02,a,0,3\n',
}


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, is_logs = random.Random(name), name == "logs.csv"
    script = f'L[t] -> A[t] -> Y[t]; reward Y[t]; load "{name}"; estimate null' if is_logs else f'import "{name}"'
    for count in range(30 if is_logs else 300):
        Path(name).write_bytes(damaged(FILES[name], rng, min(count, 3)).encode(errors="surrogateescape"))
        (attempt if count else statewise.Session.run)(statewise.Session(), script + "; show graph")
