"""A Dask cluster as an executor. Unlike Dask's own, it turns a failed cluster into an `Error`, and does not hang.

Chunks are seeded, so one that a lost worker held gives the same result when Dask runs it again.
"""

from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from importlib.metadata import version
from typing import Any, Final

import dask
import distributed

from ..engine.errors import Error

CONNECT_SECONDS: Final = 10
WORKER_SECONDS: Final = 60
_POLL_SECONDS: Final = 2
_SAME_EVERYWHERE: Final = ("statewise", "numpy")
"""NumPy does not promise the same draws from one version to the next."""
_ROWS_ARE_SENT: Final = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
"""A chunk holds a block of the logs by design, and a script's author cannot act on Dask's warning about its size."""

_dask: Any = distributed


class DaskExecutor(Executor):
    def __init__(self, address: str) -> None:
        self.address = address
        try:
            # A client that is given a malformed address takes long to fail, and then cannot close.
            _dask.comm.get_address_host_port(address)
            self.client = _dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            fix = "start one with `dask scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786"
            raise Error(f"cannot reach a Dask scheduler at {address}: {error}", help=fix) from None
        try:
            self.await_a_worker()
            self._require_same_versions()
        except BaseException:
            self.client.close()
            raise
        self.workers = sum(self.client.nthreads().values())

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        if self.client.status != "running":
            raise self.lost()
        with dask.config.set(_ROWS_ARE_SENT):
            # Wrapped, so that Dask does not look inside a chunk for tasks of its own.
            return _Pending(self, self.client.submit(lambda: task(*arguments, **options), pure=False))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self.client.close()

    def await_a_worker(self) -> None:
        try:
            self.client.wait_for_workers(1, timeout=WORKER_SECONDS)
        except TimeoutError:
            message = f"the scheduler at {self.address} has had no workers for {WORKER_SECONDS} s"
            raise Error(message, help=f"run `dask worker {self.address}`") from None
        except (OSError, AttributeError, RuntimeError):  # A client that is closing fails in all these ways.
            raise self.lost() from None

    def lost(self) -> Error:
        return Error(f"the scheduler at {self.address} has gone", help="start it again, and rerun the script")

    def _require_same_versions(self) -> None:
        for package in _SAME_EVERYWHERE:
            for worker, found in self.client.run(version, package, on_error="return").items():
                if found != version(package):
                    has = found if isinstance(found, str) else "none"
                    message = f"the worker at {worker} needs {package} {version(package)}, and has {has}"
                    raise Error(message, help="install the same versions on every machine")


class _Pending(Future[Any]):
    """Only `result` and `cancel` work, which is all that `map_chunks` calls."""

    def __init__(self, executor: DaskExecutor, remote: Any) -> None:
        super().__init__()
        self._executor = executor
        self._remote = remote

    def result(self, timeout: float | None = None) -> Any:
        while True:
            try:
                return self._remote.result(_POLL_SECONDS)
            except TimeoutError:
                self._executor.await_a_worker()
            except distributed.KilledWorker:
                fix = "give them more memory: `dask worker --memory-limit`"
                raise Error("one chunk of work has killed several workers in turn", help=fix) from None
            except (CancelledError, OSError):
                raise self._executor.lost() from None

    def cancel(self) -> bool:
        self._remote.release()
        return True
