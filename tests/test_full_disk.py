"""A limit on the size of files stands in for a full disk."""

import subprocess
import sys

SCRIPT = """
import resource, signal, statewise
session = statewise.Session()
session.run("A[t] ~ bernoulli(0.5); Y[t] ~ normal(A[t], 1); reward Y[t]; horizon 2; simulate 200 episodes seed 1")
session.run('draw "fits.pdf"')
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for statement in ('draw "a.pdf"', 'draw "a.png"', 'estimate null to "a.pdf"'):
    try:
        session.run(statement)
    except statewise.Error as error:
        print(error.message)
"""


def test_pictures_name_the_cause_and_leave_nothing_behind(tmp_path):
    # Under the limit, Python would cut its own caches of bytecode short.
    run = subprocess.run([sys.executable, "-B", "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.splitlines() == [f"cannot write a.{kind}: File too large" for kind in ("pdf", "png", "pdf")]
    assert [path.name for path in tmp_path.iterdir()] == ["fits.pdf"]
