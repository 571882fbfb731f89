"""Pickles whose files on disk travel after them, in pieces, so that neither end holds a workspace in memory."""

import io
import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

from skilled.contract.file import File
from skilled.plugin.files import MIB
from skilled.plugin.spool import Span, Spool

PIECE_BYTES = 2 * MIB


class OutgoingPickle(NamedTuple):
    """A pickle to send, and the contents of its files on disk, which follow it in pieces."""

    data: bytes
    pieces: Iterator[bytes]
    size: int
    """Of all the pieces together."""


def outgoing(value: object) -> OutgoingPickle:
    pickler = _Pickler(stream := io.BytesIO())
    pickler.dump(value)
    return OutgoingPickle(stream.getvalue(), _pieces(list(pickler.offsets)), pickler.size)


class _Pickler(pickle.Pickler):
    def __init__(self, stream: io.BytesIO) -> None:
        super().__init__(stream)
        self.offsets, self.size = dict[Span, int](), 0

    def persistent_id(self, value: Any) -> tuple[int, int] | None:
        if not isinstance(value, Span):
            return None
        if value not in self.offsets:
            self.offsets[value], self.size = self.size, self.size + value.size
        return self.offsets[value], value.size


def _pieces(spans: list[Span]) -> Iterator[bytes]:
    piece = bytearray()
    for chunk in (chunk for span in spans for chunk in File(span).chunks()):
        piece += chunk
        if len(piece) >= PIECE_BYTES:
            yield bytes(piece)
            piece.clear()
    if piece:
        yield bytes(piece)


class IncomingPickle:
    """Give it every piece, then the pickle."""

    def __init__(self) -> None:
        self._spool = Spool()

    def add(self, piece: bytes) -> None:
        self._spool.add([piece])

    def load(self, data: bytes) -> Any:
        return _Unpickler(data, self._spool).load()


class _Unpickler(pickle.Unpickler):
    def __init__(self, data: bytes, spool: Spool) -> None:
        super().__init__(io.BytesIO(data))
        self._spool = spool

    def persistent_load(self, place: tuple[int, int]) -> Span:
        return Span(self._spool.add([]).descriptor, *place)
