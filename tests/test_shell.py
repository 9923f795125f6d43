"""The real REPL, through a pseudo-terminal."""

import os
import re

import pytest
from terminals import CTRL_C, CTRL_D, TAB, UP, Terminal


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


def test_tab_completes_keywords_variables_states_and_paths(repl, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / "my base.cg").write_text('A[t] -> "blood pressure"[t+1]; state Recent[t] = <A[t-1]>')
    repl.press("incl" + TAB, until="ude")
    repl.press(' "mo' + TAB, until="dels/")
    repl.press(TAB, until='base.cg"')
    assert repl.enter("") == ""
    repl.press("check memoryless Rec" + TAB, until="ent")
    assert "holds" in repl.enter("")
    repl.press("paths A[1] ~> blo" + TAB, until='pressure"')
    assert "1 open path" in repl.enter("[2]")


def test_undo_takes_back_whole_inputs_and_save_rebuilds_the_rest(repl, tmp_path):
    for text in ("A[t] -> B[t+1]", "state S[t] = <A[t-1]>; A[t] <-> B[t+1]", "check S", "reset"):
        repl.enter(text)
    assert repl.enter("undo") == "undid: reset"
    assert "fails" in repl.enter("check S")
    repl.enter('save "model.cg"')
    assert repl.enter("undo") == "undid: state S[t] = <A[t-1]>; A[t] <-> B[t+1]"
    assert "there is no state `S`" in repl.enter("check S")
    assert "holds" in repl.enter("check S[t] = <A[t-1]>")
    assert [repl.enter("undo") for _ in range(3)][1:] == ["undid: A[t] -> B[t+1]", "there is nothing to undo"]
    assert "fails" in repl.enter('include "model.cg"; check S')


def test_history_lasts_and_is_private(repl, tmp_path):
    repl.enter("X ->\rY; show graph")
    repl.finish(CTRL_D)
    with Terminal(tmp_path) as later:
        later.prompt()
        later.press("X", until=" ->")
        later.press(UP, until="graph")
        assert later.enter("").split()[-3:] == ["X", "->", "Y"]
    assert [path.stat().st_mode & 0o077 for path in tmp_path.rglob("history")] == [0]


def test_a_script_leads_into_the_repl_with_a_status_line(tmp_path):
    (tmp_path / "model.cg").write_text("price[t] -> B[t+1]; action price; horizon 7; state S[t] = <>; check Q")
    with Terminal(tmp_path, "run", "-i", "model.cg", PROMPT_TOOLKIT_NO_CPR="") as repl:
        assert "there is no state `Q`" in repl.prompt()
        # The line is drawn once the terminal has said where its cursor is.
        repl.press("\x1b[9;1R", until="action price | horizon 7 | states S")
        repl.press("check S\r", until="at horizon 7")


def test_input_is_highlighted_unless_no_color_is_set(tmp_path):
    for no_color in ("", "1"):
        with Terminal(tmp_path, NO_COLOR=no_color) as repl:
            repl.prompt()
            repl.press("A[t] -> B[t+1]; check S[t] = <A[t-1]>\r", until="backdoor")
            assert bool(re.search(r"\x1b\[0;34;1mcheck", repl.child.before)) == (not no_color)
            assert bool(re.search(r"\x1b\[[0-9;]*3[0-7]\b", repl.child.before)) == (not no_color)


def test_a_dumb_terminal_gets_no_escapes(tmp_path):
    with Terminal(tmp_path, TERM="dumb") as repl:
        repl.press("", until="cg> ")
        repl.press("X -> Y; check X _||_ Y\r", until="open path")
        assert "\x1b" not in repl.child.before
