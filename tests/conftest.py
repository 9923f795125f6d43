"""Settings that make the suite quicker, and change no answer."""

import gc
import os

# There is a worker on each core, so further threads would only wait for each other. Workers inherit this.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


def pytest_collection_finish():
    """The tests and libraries stay to the end, so the garbage collector need not scan them again and again."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
