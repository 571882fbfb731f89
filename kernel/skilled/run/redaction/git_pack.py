"""The objects in a git pack."""

import zlib
from collections.abc import Callable, Iterator

from skilled.run.redaction.streams import ChunkReader, decompressed

_AFTER_AN_OFFSET, _AFTER_A_HASH = 6, 7
ORDER_BYTES = 256
"""What a step of a delta counts for, towards the limit on what is unpacked."""


def objects_in_pack(stream: ChunkReader, spend: Callable[[int], None]) -> Iterator[tuple[Iterator[bytes], bool]]:
    """Each object's content, to be read before the next, and whether it is only what a delta adds to another."""
    for _ in range(int.from_bytes(stream.read(12)[8:])):
        if not stream.peek(1):
            return
        kind = stream.peek(1)[0] >> 4 & 7
        _skip_number(stream)
        if kind == _AFTER_AN_OFFSET:
            _skip_number(stream)
        elif kind == _AFTER_A_HASH:
            stream.read(20)
        content, is_delta = decompressed(stream, zlib.decompressobj()), kind >= _AFTER_AN_OFFSET
        yield _additions(ChunkReader(content), spend) if is_delta else content, is_delta


def _skip_number(stream: ChunkReader) -> None:
    for _ in range(10):
        if stream.read(1) < b"\x80":
            return
    raise ValueError("a number is too long")


def _additions(delta: ChunkReader, spend: Callable[[int], None]) -> Iterator[bytes]:
    """A delta has two sizes, then orders to copy from its base or to add up to 127 bytes."""
    _skip_number(delta)
    _skip_number(delta)
    while order := delta.read(1):
        spend(ORDER_BYTES)
        if order[0] & 0x80:
            delta.read((order[0] & 0x7F).bit_count())
        else:
            yield delta.read(order[0])
