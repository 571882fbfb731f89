"""Searching, replacing and decompressing content a chunk at a time."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from skilled.contract.file import CHUNK_BYTES


def replaced(chunks: Iterable[bytes], old: Collection[bytes], new: Callable[[bytes], bytes]) -> Iterator[bytes]:
    """Where two start at the same place, the longer is replaced."""
    longest_first = sorted(old, key=len, reverse=True)
    pattern, rest = re.compile(b"|".join(map(re.escape, longest_first))), b""
    for chunk in chunks:
        data, done = rest + chunk, 0
        decided = max(len(data) - len(longest_first[0]), 0)
        for match in pattern.finditer(data) if any(map(data.__contains__, old)) else ():
            if match.start() >= decided:
                break
            yield data[done : match.start()] + new(match[0])
            done = match.end()
        yield data[done:decided]
        rest = data[max(done, decided) :]
    yield pattern.sub(lambda match: new(match[0]), rest)


class ChunkReader:
    """Chunks as something that can be read, looked ahead in, and given back to."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._ahead, self._at = iter(chunks), b"", 0

    def peek(self, size: int) -> bytes:
        while len(self._ahead) - self._at < size and (chunk := next(self._chunks, None)) is not None:
            self._ahead, self._at = self._ahead[self._at :] + chunk, 0
        return self._ahead[self._at : self._at + size]

    def read(self, size: int) -> bytes:
        data = self.peek(size)
        self._at += len(data)
        return data

    def give_back(self, size: int) -> None:
        """The end of what was last read."""
        self._at -= size

    def __iter__(self) -> Iterator[bytes]:
        return iter(lambda: self.read(CHUNK_BYTES), b"")


def decompressed(stream: ChunkReader, decompressor: Any) -> Iterator[bytes]:
    """One compressed member, after which the stream stands at what follows. Takes zlib's, bz2's and lzma's objects."""
    while not decompressor.eof:
        pending = getattr(decompressor, "unconsumed_tail", b"")
        data = pending or (stream.read(16 * 1024) if getattr(decompressor, "needs_input", True) else b"")
        if not (chunk := decompressor.decompress(data, CHUNK_BYTES)) and not data and not decompressor.eof:
            if not stream.peek(1):
                return  # It is cut short.
            continue
        yield chunk
    stream.give_back(len(decompressor.unused_data))
