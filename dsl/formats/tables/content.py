"""What the bytes of a run of text cells rule out. This is many times faster than asking of each cell."""

import numpy as np
import pyarrow as pa

from ....engine.arrays import Array


class Content:
    def __init__(self, text: pa.StringArray) -> None:
        _, offsets, data = text.buffers()
        self._offsets = (
            np.frombuffer(offsets, np.int32, len(text) + 1, 4 * text.offset) if len(text) else np.zeros(1, int)
        )
        self._data = np.frombuffer(data or b"", np.uint8)
        self._bytes = self._data[self._offsets[0] : self._offsets[-1]]
        self._range = range(self._bytes.min(initial=255), int(self._bytes.max(initial=0)) + 1)

    def holds(self, characters: bytes) -> bool:
        """Whether any cell may have one of these bytes."""
        return any(byte in self._range for byte in characters) and _has_any(self._bytes, characters)

    def has_initial(self, characters: bytes) -> bool:
        """Whether any cell may start with one of these bytes."""
        return self.holds(characters) and _has_any(self._data.take(self._offsets[:-1], mode="clip"), characters)

    @property
    def empty_cells(self) -> int:
        return int(np.count_nonzero(self._offsets[1:] == self._offsets[:-1]))

    @property
    def is_ascii(self) -> bool:
        return self._range.stop <= 128

    @property
    def is_utf8(self) -> bool:
        try:
            if not self.is_ascii:
                self._bytes.tobytes().decode()
        except UnicodeDecodeError:
            return False
        return True


def _has_any(codes: Array, characters: bytes) -> bool:
    content = codes.tobytes()  # Python searches bytes far faster than NumPy compares them.
    return any(byte in content for byte in characters)


def initials(words: pa.StringArray) -> bytes:
    return bytes({word.encode()[0] for word in words.to_pylist()})
