"""What a read-only file must have beside `read`."""

import contextvars
import io


class SeekableReader(io.RawIOBase):
    def __init__(self, size: int) -> None:
        self._size = size
        self._position = 0
        self._caller = contextvars.copy_context()  # Arrow reads from its own threads

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size)[whence]
        if position < 0:
            raise OSError("a position before the start")
        self._position = position
        return position
