"""Includes, `files=False` and threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import statewise
from generators import random_spec
from statewise.dsl.files import replacing


def test_a_path_is_relative_to_its_script(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "main.cg").write_text('include "parts/one.cg"\ncheck a _||_ c')
    (tmp_path / "parts/one.cg").write_text('a -> b; include "two.cg"')
    (tmp_path / "parts/two.cg").write_text("b -> c")
    assert statewise.Session().run_file(tmp_path / "main.cg")[-1].witness == ("a", "->", "b", "->", "c")


def test_an_include_that_fails_is_undone_and_names_its_own_line(tmp_path):
    (tmp_path / "bad.cg").write_text("a -> c\ncheck S")
    session = statewise.Session()
    with pytest.raises(statewise.Error) as caught:
        session.run(f'a -> b <- c; include "{tmp_path / "bad.cg"}"')
    assert (caught.value.file, caught.value.line) == (str(tmp_path / "bad.cg"), 2)
    assert session.run("check a _||_ c")[-1].holds


def test_include_loops_and_bombs_are_refused(tmp_path):
    (tmp_path / "a.cg").write_text('include "b.cg"')
    (tmp_path / "b.cg").write_text('include "a.cg"')
    with pytest.raises(statewise.Error, match=r"a\.cg -> b\.cg -> a\.cg"):
        statewise.Session().run_file(tmp_path / "a.cg")
    for n in range(30):
        (tmp_path / f"{n}.cg").write_text(f'include "{n + 1}.cg"\n' * 2 * (n < 29))
    with pytest.raises(statewise.Error, match="at most"):
        statewise.Session().run_file(tmp_path / "0.cg")


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_write_that_fails_leaves_the_old_file_whole(tmp_path, failure):
    path = tmp_path / "model.cg"
    path.write_text("old")
    with pytest.raises((KeyboardInterrupt, statewise.Error)), replacing(path) as scratch:
        scratch.write_text("half")
        raise failure
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("model.cg", "old")]


def test_sessions_run_in_separate_threads():
    def answers(seed):
        results = statewise.run(random_spec(seed).script() + "check S; find state limit 2")
        return [result.to_dict() for result in results]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(answers, range(8))) == list(map(answers, range(8)))
