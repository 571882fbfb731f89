"""The way out of a container that has no network: a Perl process inside, whose input and output carry its connections.

Nothing is mounted and no network is made, so it works with a remote engine, and leaves nothing behind.

A frame is a letter, a number and some data. `p` asks for the process's id, which is the answer's number. `l` asks for
a listener, and its answer has any error. `o` is a new connection, with the number of its listener. `d` is data, or with
none the end of it. `a` says that data has been passed on, and no more is sent until then, so a connection that nobody
reads fills no memory and holds up no other. `c` closes a connection.
"""

import queue
import select
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

import docker

from skilled.plugin.hosts import HostRule
from skilled_plugins.sandboxes.docker.stream import STDOUT, ProcessStream
from skilled_plugins.sandboxes.egress.proxy import MAX_CONNECTIONS

MAX_DATA_BYTES = 256 * 1024
IDLE_SECONDS = 20
_HEADER = struct.Struct(">cLL")
_SCRIPT = files(__package__).joinpath("relay.pl").read_text()
# The image's own settings for Perl could make it read bytes as text, or look for modules elsewhere.
_START = 'unset PERL5OPT PERL5LIB PERLLIB PERLIO PERL_UNICODE; LC_ALL=C exec perl -e "$1"'


class RelayLost(Exception):
    """The process has ended, or never began."""


@dataclass
class _Link:
    """Our end of a pair of sockets, of which the proxy has the other."""

    socket: socket.socket
    unsent: bytes = b""
    may_read: bool = True
    has_ended: bool = False
    is_finished_inside: bool = False


class Relay:
    """The connection to one relay. One thread does all its reading and writing, as TLS requires."""

    def __init__(self, api: docker.APIClient, container: str, serve: Callable[[socket.socket, HostRule], None]) -> None:
        created = api.exec_create(container, ["/bin/sh", "-c", _START, "sh", _SCRIPT], stdin=True, user="0")
        self._stream = ProcessStream(api.exec_start(created["Id"], socket=True), api.timeout)
        self._serve, self._timeout, self._received = serve, api.timeout, bytearray()
        self._listeners, self._links = list[HostRule](), dict[int, _Link]()
        self._answers: queue.SimpleQueue[tuple[int, bytes] | None] = queue.SimpleQueue()
        self._requests, self._requested = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.is_lost = False
        threading.Thread(target=self._run, name="skilled-relay", daemon=True).start()
        self.pid = self._ask(b"p", 0)[0]

    def listen(self, inside: HostRule) -> None:
        self._listeners.append(inside)
        if error := self._ask(b"l", len(self._listeners) - 1, f"{inside.host} {inside.port}".encode())[1]:
            raise OSError(error.decode(errors="replace"))

    def close(self) -> None:
        with suppress(OSError), self._requests:
            self._requests.send(b"")

    def _ask(self, kind: bytes, number: int, data: bytes = b"") -> tuple[int, bytes]:
        with suppress(OSError, queue.Empty):
            self._requests.send(_frame(kind, number, data))
            if answer := self._answers.get(timeout=self._timeout):
                return answer
        self.close()
        raise RelayLost

    def _run(self) -> None:
        try:
            with suppress(OSError, ValueError, IndexError):  # A process inside may write anything in its place.
                while self._stream.open and self._step():
                    pass
        finally:
            self.is_lost = True
            self._requested.close()
            self._answers.put(None)
            self._stream.close()
            for link in self._links.values():
                link.socket.close()

    def _step(self) -> bool:
        """Wait for something to do, and do it. False once `close` has been called."""
        poll = select.poll()
        poll.register(self._stream.fileno(), select.POLLIN)
        poll.register(self._requested, select.POLLIN)
        for link in self._links.values():
            if events := select.POLLIN * link.may_read | select.POLLOUT * bool(link.unsent):
                poll.register(link.socket, events)
        if not (ready := dict(poll.poll(IDLE_SECONDS * 1000))):
            self._stream.send(_frame(b"a", 0))  # It means nothing, but keeps a remote connection from falling idle.
        for number, link in list(self._links.items()):
            if link.socket.fileno() in ready:
                self._move(number, link)
        if self._stream.fileno() in ready:
            self._received += b"".join(data for fd, data in self._stream.receive(0.01) if fd == STDOUT)
            self._take_frames()
        if self._requested.fileno() in ready:
            if not (request := self._requested.recv(1024)):
                return False
            self._stream.send(request)
        return True

    def _move(self, number: int, link: _Link) -> None:
        frames = b""
        try:
            with suppress(BlockingIOError):
                if link.unsent:
                    link.unsent = link.unsent[link.socket.send(link.unsent) :]
                    frames += b"" if link.unsent else _frame(b"a", number)
        except OSError:  # The proxy has hung up, but what it said first is still to be read.
            link.unsent, link.is_finished_inside = b"", True
        with suppress(BlockingIOError):
            if link.may_read:
                data = b""
                with suppress(ConnectionError):
                    data = link.socket.recv(MAX_DATA_BYTES)
                link.may_read, link.has_ended = False, not data
                frames += _frame(b"d", number, data)
        self._stream.send(frames)
        self._close_if_done(number, link)

    def _close_if_done(self, number: int, link: _Link) -> None:
        if link.has_ended and link.is_finished_inside:
            self._links.pop(number).socket.close()
            self._stream.send(_frame(b"c", number))

    def _take_frames(self) -> None:
        while len(self._received) >= _HEADER.size:
            kind, number, size = _HEADER.unpack_from(self._received)
            if size > MAX_DATA_BYTES:
                raise ValueError("not a frame")
            if len(self._received) < (end := _HEADER.size + size):
                return
            data = bytes(self._received[_HEADER.size : end])
            del self._received[:end]
            if kind == b"o":
                self._open(number, self._listeners[int(data)])
            elif kind not in b"pl":
                self._obey(kind, number, data)
            elif self._answers.empty():
                self._answers.put((number, data))

    def _open(self, number: int, inside: HostRule) -> None:
        if len(self._links) > MAX_CONNECTIONS or number in self._links:  # The proxy refuses one, and reports that.
            self._stream.send(_frame(b"c", number))
            return
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        self._links[number] = _Link(ours)
        self._serve(theirs, inside)

    def _obey(self, kind: bytes, number: int, data: bytes) -> None:
        if not (link := self._links.get(number)):
            return
        if kind == b"a":
            link.may_read = True
        elif kind != b"d":
            self._links.pop(number).socket.close()
        elif data:
            link.unsent = data
        else:
            link.is_finished_inside = True
            with suppress(OSError):
                link.socket.shutdown(socket.SHUT_WR)
            self._close_if_done(number, link)


def _frame(kind: bytes, number: int, data: bytes = b"") -> bytes:
    return _HEADER.pack(kind, number, len(data)) + data
