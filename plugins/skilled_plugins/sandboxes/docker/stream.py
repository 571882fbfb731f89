"""The two-way connection to a process in a container."""

import contextlib
import struct
from collections.abc import Iterator
from typing import Any

STDOUT = 1
_HEADER = struct.Struct(">BxxxL")


class ProcessStream:
    """A process's input and output, over the engine's socket.

    The SDK's own reader cannot time out, so this takes the engine's frames apart itself. The SDK hands over the socket
    from beneath a buffer, which may have swallowed early output. The process must therefore print nothing until it has
    been sent something.
    """

    def __init__(self, hijacked: Any, send_timeout: float) -> None:
        self._hijacked, self._send_timeout = hijacked, send_timeout
        self._socket = getattr(hijacked, "_sock", hijacked)
        self._buffer = bytearray()
        self.open = True

    def fileno(self) -> int:
        return int(self._socket.fileno())

    def send(self, data: bytes) -> None:
        self._socket.settimeout(self._send_timeout)
        self._socket.sendall(data)

    def receive(self, timeout: float) -> Iterator[tuple[int, bytes]]:
        """What arrives in that time, as (descriptor, data). `open` turns false at the end of the output."""
        self._socket.settimeout(max(timeout, 0.001))
        try:
            chunk = self._socket.recv(256 * 1024)
        except TimeoutError:
            return
        except ConnectionResetError:
            chunk = b""
        self.open = bool(chunk)
        self._buffer += chunk
        while len(self._buffer) >= _HEADER.size:
            descriptor, size = _HEADER.unpack_from(self._buffer)
            if len(self._buffer) < (end := _HEADER.size + size):
                return
            data = bytes(self._buffer[_HEADER.size : end])
            del self._buffer[:end]
            yield descriptor, data

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._hijacked._response.close()
            self._socket.close()
