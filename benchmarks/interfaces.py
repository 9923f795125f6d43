"""Every query through each way in, at the usual size and at ten times that."""

import os
import random
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import pexpect
import statewise
from checks import CG, loaded
from timing import duration, seconds, table


class Size(NamedTuple):
    width: int = 8
    lag: int = 2
    horizon: int = 20
    episodes: int = 5_000

    def script(self):
        """Two covariates and an earlier action drive the reward. The other variables only follow."""
        rng = random.Random(f"interfaces {self.width}")
        followers = (
            f"X{n}[t] ~ bernoulli(0.1 + 0.2 * X{rng.randrange(n)}[t] + 0.2 * X{rng.randrange(n + 1)}[t-1])"
            for n in range(2, self.width - 2)
        )
        return f"""
            X0[t] ~ bernoulli(0.2 + 0.3 * X0[t-1] + 0.3 * A[t-1]); X1[t] ~ choice(0..2)
            A[t] ~ bernoulli(0.3 + 0.2 * X0[t] + 0.1 * X1[t])
            Y[t] ~ bernoulli(0.1 + 0.3 * X0[t] * A[t] + 0.1 * X1[t] + 0.2 * A[t-{self.lag}])
            {"; ".join(followers)}
            action A; reward Y[t]; horizon {self.horizon}; stationary; start fresh
            state S[t] = <X0[t], X1[t], A[t-{self.lag}..t-1]>; policy g: A[t] ~ X0[t]
        """


LOAD = 'load "logs.parquet"'
# Each query, and what must run before it.
QUERIES = {
    "check S": "",
    "check W[t] = <X1[t]>": "",
    "terminal Y[t] == 1; censored X2[t] == 1; check S": "",
    "start running; check S": "",
    "check A[1] _||_ Y[T] | X0[2]": "",
    "paths A[1] ~*~ Y[T]": "",
    "covariance A[1], Y[3]": "",
    "check natural S": "",
    "find threats S": "",
    "find state": "",
    "why X0[t] in S": "",
    "find separator A[1], Y[T]": "",
    "find adjustment A[2] -> Y[T]": "",
    "find independencies limit 20": "",
    "find instrument A[2] -> Y[T]": "",
    "show counterexample W[t] = <X1[t]>": "",
    "define D[t] = ewma(A[t-1], 0.3); check W[t] = <X0[t], X1[t], D[t]>": "",
    "identify S": "",
    "identify P(Y[T] | do(A[2]))": "",
    "verify S": "",
    "show projection": "",
    "show swig S": "",
    'draw "graph.svg"': "",
    'export "graph.dagitty"': "",
    'save "model.cg"': "",
    "value g": "",
    "compare null, g": "",
    "estimate g using S exactly": "",
    "learn h using S exactly": "",
    'simulate {episodes} episodes seed 1 to "logs.parquet"': "",
    LOAD: "",
    "estimate g using S": LOAD,
    "learn h using S": LOAD,
    "estimate g vs null using S over time": LOAD,
    "estimate g using S by regression": LOAD,
    "estimate g vs null using S confounding 2": LOAD,
    "sensitivity g vs null using S": LOAD,
    "test S": LOAD,
    "test graph": LOAD,
    "discover before covariates after Y": f"{LOAD}; group covariates = 'X*'",
    "compare states S, W[t] = <X0[t], X1[t]>": LOAD,
    "show balance g using S": LOAD,
    'report "study.html"': f"{LOAD}; check S; estimate g vs null using S",
}


def in_python(before, query, repeats=1):
    def ask(session):
        try:
            statewise.render(session.run(query)[-1])
        except statewise.Error:
            return ", refused"
        return ""

    time, remark = seconds(ask, repeats, lambda: loaded(before))
    return duration(time) + remark


def in_a_script(before, query):
    command = [CG, "-c", f"{before}\n{query}"]
    return duration(seconds(lambda _: subprocess.run(command, check=True, capture_output=True), 3)[0])


def in_the_repl(before, query):
    environment = os.environ | {"XDG_DATA_HOME": str(Path.cwd()), "TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    Path("before.cg").write_text(before)
    with pexpect.spawn(CG, ["run", "-i", "before.cg"], env=environment, timeout=120) as shell:
        shell.delaybeforesend, prompt = None, "\x1b[?2004h"
        shell.expect_exact(prompt)
        return duration(seconds(lambda _: (shell.send(query + "\r"), shell.expect_exact(prompt)), 1)[0])


def statements():
    """The usual model has 8 variables a step, lag 2, horizon 20 and 5,000 episodes. A script's time is the whole
    process, with any `load` that the query needs. The REPL's runs from Enter to the next prompt, on first use, so it
    includes importing libraries. The other columns run and render the query in Python, on a freshly loaded model.
    """
    usual, rows = Size(), {query: [] for query in QUERIES}
    for size in (usual, *(usual._replace(**{field: 10 * value}) for field, value in usual._asdict().items())):
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name, needed in QUERIES.items():
                before, query = size.script() + needed, name.format(episodes=size.episodes)
                if size is usual:
                    rows[name] += in_a_script(before, query), in_the_repl(before, query)
                rows[name].append(in_python(before, query, 3 if size is usual else 1))
                print(size, query, rows[name][-1], file=sys.stderr)
    header = ["Query", "Script", "REPL", "Python", *(f"10 times the {field}" for field in Size._fields)]
    labels = ("`" + query.format(episodes="N").replace("|", r"\|") + "`" for query in rows)
    return table(header, [[label, *row] for label, row in zip(labels, rows.values(), strict=True)])


SECTIONS = {"script, REPL and Python": statements}

if __name__ == "__main__":
    print(statements())
