"""Whatever the text, the only exception that escapes is `statewise.Error`."""

import json
import random
from contextlib import suppress

import pytest
import statewise
from scripts import LOGGED, MODELS, Statements
from statewise.dsl.parser import lalr
from statewise.dsl.syntax_errors import keywords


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
        text = rng.choice(MODELS[:5])
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(text))
            junk = rng.choice(
                ["", '"', "'", "[", "]", "<", ">", "(", "\n", ";", ",", "\0", "\udc80", "é", "-", "9", "|"]
            )
            text = text[:at] + junk + text[at + rng.randint(0, 3) :]
        try:
            statewise.run(text, files=False)
        except statewise.Error as error:
            assert 1 <= error.line <= text.count("\n") + 1 and error.column >= 1 and "^" in str(error)


def test_no_two_keywords_compete():
    """Lark's lexer offers every terminal that may follow a term in any statement, so they must all differ."""
    parser = lalr()
    for state in parser.parse_interactive("").parser_state.parse_conf.states.values():
        words = keywords(parser, (name for name in state if name.isupper()))
        assert len(words) == len(set(words)), words
