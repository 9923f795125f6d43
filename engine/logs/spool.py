"""Room for more values than memory should hold."""

import pickle
import weakref
from hashlib import file_digest
from tempfile import SpooledTemporaryFile
from threading import Lock
from typing import Any, Final

IN_MEMORY_BYTES: Final = 2**28


class Spool:
    """Values, each found by its offset. Its file has no name, so it cannot outlive the process. It can be pickled."""

    def __init__(self, contents: bytes = b"") -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115
        self._lock = Lock()
        weakref.finalize(self, self._file.close)
        self._file.write(contents)

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            self._file.seek(0)
            return Spool, (self._file.read(),)

    def put(self, value: object) -> int:
        offset = self._file.tell()
        pickle.dump(value, self._file, protocol=5)
        return offset

    def get(self, offset: int) -> Any:
        with self._lock:
            self._file.seek(offset)
            return pickle.load(self._file)

    def digest(self, *labels: object) -> str:
        """The SHA-256 of all its values, and of what gives them their meaning."""
        with self._lock:
            self._file.seek(0)
            digest = file_digest(self._file, "sha256")
        digest.update(ascii(labels).encode())
        return digest.hexdigest()
