"""Keeping the contents of files on disk, so that memory does not grow with them."""

import io
import os
import tempfile
import threading
from collections.abc import Iterable
from typing import IO, Any

from skilled.contract.file import CHUNK_BYTES, File, OnDisk

IN_MEMORY_BYTES = 1024 * 1024


class Descriptor:
    """An open file, closed when nothing refers to it any more. It can still be read after it has been deleted."""

    def __init__(self, number: int) -> None:
        self.number = number

    def __del__(self, close: Any = os.close) -> None:  # `os` may be gone when the interpreter exits.
        close(self.number)


class Span:
    """A part of an open file. Pickled, it becomes its bytes."""

    __slots__ = ("descriptor", "offset", "size")

    def __init__(self, descriptor: Descriptor, offset: int, size: int) -> None:
        self.descriptor, self.offset, self.size = descriptor, offset, size

    def __len__(self) -> int:
        return self.size

    def open(self) -> IO[bytes]:
        return io.BytesIO(self.read(0, self.size)) if self.size <= CHUNK_BYTES else io.BufferedReader(_Reader(self))

    def read(self, start: int, most: int) -> bytes:
        wanted = max(min(most, self.size - start), 0)
        data = os.pread(self.descriptor.number, wanted, self.offset + start)
        if wanted and not data:
            raise OSError("a file became shorter while it was being read")
        return data if len(data) == wanted else data + self.read(start + len(data), wanted - len(data))

    def __reduce__(self) -> tuple[Any, ...]:
        return bytes, (self.read(0, self.size),)


def whole_file(path: str) -> Span:
    """A file's content, left on disk."""
    descriptor = Descriptor(os.open(path, os.O_RDONLY))
    return Span(descriptor, 0, os.fstat(descriptor.number).st_size)


class _Reader(io.RawIOBase):
    def __init__(self, span: Span) -> None:
        self._span, self._position = span, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = max(offset + (0, self._position, self._span.size)[whence], 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        data = self._span.read(self._position, min(len(buffer), CHUNK_BYTES))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Spool:
    """One file to which contents are added, from any thread.

    By default it is a nameless temporary file, which goes when nothing refers to it, and is not made at all for
    the first megabyte.
    """

    def __init__(self, path: str | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._descriptor: Descriptor | None = None
        self._room_in_memory = 0 if path else IN_MEMORY_BYTES
        self._known: dict[str, bytes | OnDisk] = {}

    def add(self, chunks: Iterable[bytes]) -> Span:
        """Append content, and return where it lies."""
        with self._lock:
            descriptor = self._descriptor = self._descriptor or self._open()
            start, size = os.lseek(descriptor.number, 0, os.SEEK_END), 0
            for chunk in chunks:
                write_all(descriptor.number, chunk)
                size += len(chunk)
            return Span(descriptor, start, size)

    def keep(self, file: File) -> File:
        """A copy of a file that no longer depends on where it came from."""
        if not file.regular:
            return file
        if file.size < self._room_in_memory:
            self._room_in_memory -= file.size
            return file if isinstance(file.content, bytes) else file.moved_to(file.data)
        return file.moved_to(self.add(file.chunks()))

    def keep_once(self, file: File) -> File:
        """`keep`, with one copy for all the files that have the same content."""
        if not file.regular:
            return file
        if file.sha256 not in self._known:
            self._known[file.sha256] = self.keep(file).content
        return file.moved_to(self._known[file.sha256])

    def _open(self) -> Descriptor:
        if self._path:
            return Descriptor(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o666))
        with tempfile.TemporaryFile(prefix="skilled-") as nameless:
            return Descriptor(os.dup(nameless.fileno()))


def write_all(descriptor: int, data: bytes) -> None:
    written = os.write(descriptor, data)
    while written < len(data):
        written += os.write(descriptor, memoryview(data)[written:])
