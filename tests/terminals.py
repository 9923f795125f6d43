"""The real `cg`, on a pseudo-terminal or on pipes."""

import os
import re
import subprocess
import sys
import warnings
from pathlib import Path

import pexpect

CG = str(Path(sys.executable).with_name("cg"))
CTRL_C, CTRL_D, UP, TAB = "\x03", "\x04", "\x1b[A", "\t"
# The prompt turns bracketed paste on while it reads, and off when it has an input.
_READING, _READ = "\x1b[?2004h", "\x1b[?2004l"


def cg(*arguments, input="", **options):
    return subprocess.run([CG, *arguments], input=input, capture_output=True, encoding="utf-8", timeout=60, **options)


def without_escapes(text):
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]|\r", "", text)


class Terminal:
    """Runs `cg` in a folder, which also takes the place of the user's data folder."""

    def __init__(self, folder, *arguments, columns=120, **variables):
        inherited = {key: value for key, value in os.environ.items() if key not in ("NO_COLOR", "COLUMNS", "LINES")}
        ours = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", "XDG_DATA_HOME": str(folder / "data")}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)
            self.child = pexpect.spawn(
                CG,
                list(arguments),
                cwd=folder,
                env=inherited | ours | variables,
                encoding="utf-8",
                dimensions=(30, columns),
                timeout=60,
            )
        self.child.delaybeforesend = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.child.close(force=True)

    def prompt(self):
        """Wait for the next prompt, and return what was printed before it."""
        self.child.expect_exact(_READING)
        return without_escapes(self.child.before).strip("\n")

    def submit(self, keys):
        self.child.send(keys)
        self.child.expect_exact(_READ)

    def enter(self, keys):
        """Type an input, and return its output."""
        self.submit(keys + "\r")
        return self.prompt()

    def press(self, keys, until):
        """Type keys, and wait for some text to be drawn."""
        self.child.send(keys)
        self.child.expect_exact(until)

    def finish(self, keys=""):
        """Wait for the end, and return the exit status and the last output."""
        self.child.send(keys)
        self.child.expect(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus, without_escapes(self.child.before)
