"""The examples in the README, the docs and `examples/` run, and print what they say they print.

On a page, the `cg` blocks share one session, a `text` block right after one is its output, and `pycon` blocks are
doctests. They run in a copy of `examples/`.
"""

import doctest
import re
import shutil
from pathlib import Path

import pytest
import statewise.dsl.session

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SCRIPT = re.compile(r"^```cg\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)


@pytest.fixture(autouse=True)
def in_a_copy_of_the_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(ROOT / "examples", tmp_path / "examples"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    text, session = page.read_text(encoding="utf-8"), statewise.Session()
    for script, expected in SCRIPT.findall(text):
        try:
            results = session.run(script)
            printed = "\n\n".join(map(statewise.render, results))
            assert not any(result.is_failed_assertion for result in results), printed
        except statewise.Error as error:
            printed = f"error: {error}"
            assert expected, printed
        assert not expected or doctest.OutputChecker().check_output(expected, printed + "\n", doctest.ELLIPSIS), printed

    examples = "\n".join(re.findall(r"^```pycon\n(.*?)^```", text, re.M | re.S))
    test = doctest.DocTestParser().get_doctest(examples, {}, page.name, str(page), 0)
    assert not doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(test).failed


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`.*?`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/.*?)\)", PAGES[0].read_text(encoding="utf-8"), re.M)
    assert sorted(ROOT / path for path in listed) == PAGES[1:]


@pytest.mark.parametrize("name", sorted(path.name for path in ROOT.glob("examples/*.cg")))
def test_example(name):
    results = statewise.Session().run_file(name)
    assert not [result.query for result in results if result.is_failed_assertion]


def test_docstrings():
    assert doctest.testmod(statewise.dsl.session) == (0, 3)
