"""How soon the REPL's prompt appears, and how long completion takes."""

import os
import sys
import tempfile
from pathlib import Path

import pexpect
import statewise
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from statewise.repl.assistance import Menu
from timing import duration, seconds, table

PROMPTS = {"cg": "cg>", "ipython": "In ["}
TYPED = ["", "check S[t] = <V", "V1[t] -> V1", "reward 2 * "]


def time_until(program, typed, shown, folder):
    homes = {"XDG_DATA_HOME": folder, "IPYTHONDIR": folder}
    environment = os.environ | homes | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    children = []

    def start(_):
        children.append(pexpect.spawn(str(Path(sys.executable).with_name(program)), env=environment))
        children[-1].delaybeforesend = None
        children[-1].expect_exact(PROMPTS[program])
        children[-1].send(typed)
        children[-1].expect_exact(shown)

    def stop():
        while children:
            children.pop().close(force=True)

    start(None)  # The first start writes caches.
    time, _ = seconds(start, 9, stop)
    stop()
    return time


def prompts():
    """Each program starts on a pseudo-terminal with warm caches, and the time is the median of 9 starts.

    The input is a separation query for `cg`, and a product of two numbers for IPython.
    """
    moments = {
        "The prompt": [("", ""), ("", "")],
        "The answer to an input that is typed at once": [
            ("X -> Y; check X _||_ Y\r", "open"),
            ("111 * 111\r", "12321"),
        ],
    }
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for moment, inputs in moments.items():
            ours, theirs = (time_until(name, *each, folder) for name, each in zip(PROMPTS, inputs, strict=True))
            rows.append([moment, duration(ours), duration(theirs), f"{theirs / ours:.2f}"])
    return table(["Time from the start to", "cg", "IPython", "IPython / cg"], rows)


def time_to_complete(variables, text):
    session = statewise.Session()
    session.run("\n".join(f"V{number}[t] -> V{(number + 1) % variables}[t+1]" for number in range(variables)))

    def complete(menu):
        return list(menu.get_completions(Document(text), CompleteEvent()))

    time, found = seconds(complete, 201, lambda: Menu(session.workspace))
    assert any(each.text == "V1" for each in found)
    return time


def completion():
    """The time to list the suggestions for the first Tab at a prompt, as the median of 201 runs.

    The variables are indexed earlier, just after the prompt is drawn, and drawing the menu is not timed.
    """
    rows = []
    for text in TYPED:
        small, large = (time_to_complete(variables, text) for variables in (10, 1_000))
        rows.append([f"`{text}`" if text else "nothing", duration(small), duration(large), f"{large / small:.2f}"])
    return table(["Typed before Tab", "10 variables", "1,000 variables", "1,000 / 10"], rows)


SECTIONS = {"time to the prompt": prompts, "completion": completion}

if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        print(SECTIONS[name](), end="\n\n")
