"""`help` reaches every statement, and its examples run."""

import pytest
import statewise
from statewise.dsl.syntax import Statement
from statewise.dsl.text.manual import pages
from statewise.dsl.text.scanning import choices, words
from statewise.dsl.workspace import execute
from statewise.repl.bundles import bundles


def usages(topic):
    return [found.usage for found in statewise.run(f"help {topic}")[0].topics]


def test_the_contents_list_every_statement_that_can_run():
    assert set(execute.registry) - {object, Statement} <= {page.statement for page in pages()}
    [contents] = statewise.run("help")
    assert {*contents.declarations, *contents.queries} == {page.topic.usage for page in pages() if page.statement}


def test_every_opening_keyword_has_help():
    keywords = [word for terminal in choices([]).terminals for word in words(terminal)]
    assert {"check", "assert", "censored"} < set(keywords)
    assert all(usages(keyword) for keyword in keywords)


@pytest.mark.parametrize("page", pages(), ids=lambda page: page.topic.usage.split("\n")[0][:25])
def test_the_example_uses_its_statement_and_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert page.topic.usage in usages(page.title)
    assert page.statement in {None, *map(type, statewise.parse(page.topic.example).statements)}
    for result in statewise.run(page.topic.example):
        assert not result.is_failed_assertion
        shown = " ".join(bundle["text/plain"] for bundle in bundles(result))
        assert shown.split() == statewise.render(result).split()


def test_later_words_narrow_the_topic_and_a_slip_gets_a_guess():
    assert len(usages("show")) > 1
    assert [usage.split()[:2] for usage in usages("show swig")] == [["show", "swig"]]
    assert usages("Poisson") == ["EXPRESSION"]
    with pytest.raises(statewise.Error, match="did you mean `help simulate`"):
        usages("simulat")
