"""Writes docs/performance.md. With names of benchmark files, it renews only their part of the page."""

import inspect
import os
import platform
import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "performance.md"
PARTS = {
    "checks": "Checks",
    "search": "Search",
    "identification": "Identification",
    "simulation": "Simulation",
    "learning": "Estimating and learning",
    "costs": "Long horizons and large logs",
    "intervals": "Intervals",
    "bounds": "Bounds",
    "hedges": "Past a hedge",
    "logs": "Logs",
    "cohorts": "Cohorts",
    "treated": "The treated, blanks and bands",
    "testing": "Tests on logs",
    "discovery": "Learning the graph",
    "summaries": "Summaries",
    "exchange": "Graphs and pictures",
    "shell": "The REPL",
    "editing": "Editors",
    "interfaces": "Every statement",
}
PEERS = ["ciflypy", "pyagrum", "causaleffect", "mdpsolver", "quantecon", "pygformula", "ipython", "numpy"]


def heading():
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    return f"""# Performance

`uv run --group bench python benchmarks/report.py` writes this page, on Linux. Each ratio is the peer's time over ours,
measured side by side in one run, so above 1 means that we are faster.

Measured on {os.cpu_count()} cores ({processor}) with Python {platform.python_version()}, beside
{", ".join(f"{name} {version(name)}" for name in PEERS)}.
"""


def print_part(name):
    """A section's docstring gives its method."""
    for title, section in import_module(name).SECTIONS.items():
        print(f"\n### {title[0].upper()}{title[1:]}\n\n{inspect.getdoc(section)}\n\n{section()}")


def measured(name):
    """In a process of its own, so that one part's memory and imports do not weigh on the next."""
    command = [sys.executable, "-c", f"import report; report.print_part({name!r})"]
    return subprocess.check_output(command, cwd=HERE, text=True)


if __name__ == "__main__":
    pieces = re.split(r"\n## (.*)\n", PAGE.read_text()) if PAGE.exists() else []
    parts = dict(zip(pieces[1::2], pieces[2::2], strict=True))
    for name in sys.argv[1:] or PARTS:
        parts[PARTS[name]] = measured(name)
        PAGE.write_text(
            heading() + "".join(f"\n## {title}\n{parts[title]}" for title in PARTS.values() if title in parts)
        )
