"""What the bytes of a run of text cells rule out. This is many times faster than asking of each cell."""

import numpy as np
import pyarrow as pa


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
        possible = [byte for byte in characters if byte in self._range]
        return bool(possible) and any(map(self._bytes.tobytes().__contains__, possible))

    def has_initial(self, characters: bytes) -> bool:
        """Whether any cell may start with one of these bytes."""
        if not self.holds(characters):
            return False
        return any(map(self._data.take(self._offsets[:-1], mode="clip").tobytes().__contains__, characters))

    @property
    def empty_cells(self) -> int:
        return int(np.count_nonzero(self._offsets[1:] == self._offsets[:-1]))

    @property
    def is_ascii(self) -> bool:
        return self._range.stop <= 128

    @property
    def is_utf8(self) -> bool:
        try:
            return self.is_ascii or bool(self._bytes.tobytes().decode())
        except UnicodeDecodeError:
            return False


def initials(words: pa.StringArray) -> bytes:
    return bytes({word.encode()[0] for word in words.to_pylist()})
