"""The real REPL, through a pseudo-terminal."""

import os

import pytest
from terminals import CTRL_C, CTRL_D, Terminal


@pytest.fixture
def repl(tmp_path):
    with Terminal(tmp_path) as terminal:
        terminal.prompt()
        yield terminal


def test_the_model_outlives_errors(repl):
    assert repl.enter("A[t] <-> B[t+1]") == ""
    assert "did you mean `check`?" in repl.enter("chekc S")
    assert "there is no state `S`" in repl.enter("check S")
    assert "points into the past" in repl.enter("B[t] -> A[t-1]")
    assert "open path: A[1] <-> B[2]" in repl.enter("check backdoor S[t]=<A[t-1]>")
    assert repl.finish(CTRL_D)[0] == 0


def test_ctrl_c_drops_the_line_or_stops_the_statement_and_keeps_the_model(repl, tmp_path):
    repl.enter("X -> Y")
    repl.submit("Y -> Z" + CTRL_C)
    repl.prompt()

    os.mkfifo(tmp_path / "endless.cg")
    repl.submit('X -> W; include "endless.cg"; W -> V\r')
    with (tmp_path / "endless.cg").open("w"):
        repl.child.sendintr()
        assert "interrupted" in repl.prompt()
    assert repl.enter("show graph").split() == ["X", "->", "Y", "X", "->", "W"]


def test_an_unfinished_statement_goes_on_and_a_blank_line_ends_it(repl):
    repl.enter("A[t],\rL[t] ->\rY[t+1]")
    assert "holds" in repl.enter("check nested S[t] = <\rL[t]\r>")
    assert "never closed" in repl.enter("state S[t] = <L[t]\r")
    assert repl.finish("exit\r")[0] == 0
