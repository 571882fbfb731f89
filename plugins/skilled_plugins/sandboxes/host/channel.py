"""skilled's end of the socket to a supervisor."""

import contextlib
import marshal
import os
import select
import signal
import socket
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from skilled.contract.evidence import FaultError
from skilled.plugin import Command, Completed
from skilled.plugin.output import GRACE_SECONDS, Output
from skilled_plugins.sandboxes.disk import Tick
from skilled_plugins.sandboxes.host.supervisor import DONE

TICK_SECONDS = 0.1
CHUNK_BYTES = 64 * 1024
MAX_ERROR_BYTES = 4096


class Channel:
    """The socket to one supervisor, which carries requests to it and its error output back."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._lock = threading.Lock()
        self._printed = b""

    def send(self, request: Sequence[object], descriptors: Sequence[int] = (), wait: bool = False) -> None:
        """Send a request of built-in types, with open descriptors. With `wait`, return once it is carried out."""
        body = marshal.dumps(list(request))
        message = b"%08d%b" % (len(body), body)
        try:
            with self._lock:
                sent = socket.send_fds(self._socket, [message], descriptors) if descriptors else 0
                if sent < len(message):
                    self._socket.sendall(message[sent:])
                while wait and DONE not in self._receive():
                    pass
        except ConnectionError:
            raise self.lost() from None

    def start(self, argv: Sequence[str], env: Mapping[str, str], cwd: str, descriptors: Sequence[int]) -> None:
        """Have a command started. The descriptors are for its exit code, its two outputs and perhaps its input."""
        variables = {str(name): str(value) for name, value in env.items()}
        self.send(["start", [*map(str, argv)], variables, str(cwd)], descriptors)

    def listener(self, address: str, port: int) -> socket.socket:
        """A socket that listens in the supervisor's network. Raises OSError if it cannot."""
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                self.send(["listen", address, port], [theirs.fileno()])
            error, descriptors, _, _ = socket.recv_fds(ours, MAX_ERROR_BYTES, 1)
        if not descriptors:
            raise OSError(error.decode(errors="replace")) if error else self.lost()
        os.set_inheritable(descriptors[0], False)
        return socket.socket(fileno=descriptors[0])

    def is_lost(self) -> bool:
        """Whether the supervisor has gone."""
        (poll := select.poll()).register(self._socket, select.POLLIN)
        return any(events & select.POLLHUP for _, events in poll.poll(0))

    def lost(self) -> FaultError:
        """The error for a supervisor that has gone, with the last line that it or its launcher printed."""
        with self._lock, contextlib.suppress(OSError):
            while True:
                self._receive(socket.MSG_DONTWAIT)
        last_line = self._printed.decode(errors="replace").strip().rpartition("\n")[2]
        outcome = f"failed: {last_line}" if last_line else "was killed"
        return FaultError("infrastructure", f"the process that watches over the sandbox {outcome}")

    def _receive(self, flags: int = 0) -> bytes:
        if not (chunk := self._socket.recv(CHUNK_BYTES, flags)):
            raise ConnectionResetError
        # What it printed before it answered was only a warning.
        self._printed = (self._printed + chunk).rpartition(DONE)[2][-MAX_ERROR_BYTES:]
        return chunk

    def close(self) -> None:
        self._socket.close()


class RunningCommand:
    """A command that a supervisor has started, and the pipes to it."""

    def __init__(self, channel: Channel, command: Command, env: Mapping[str, str], cwd: str) -> None:
        self._channel, self._output, self._unsent = channel, Output(command), memoryview(command.stdin)
        pipes = [os.pipe(), os.pipe(), os.pipe(), *([os.pipe()[::-1]] if command.stdin else [])]
        self._ours, theirs = [pipe[0] for pipe in pipes], [pipe[1] for pipe in pipes]
        try:
            channel.start(command.argv, env, cwd, theirs)
        except BaseException:
            _close(self._ours)
            raise
        finally:
            _close(theirs)
        self._status, stdout, stderr, *stdin = self._ours
        self._readers: dict[int, Callable[[bytes], None]] = {
            stdout: self._output.add_stdout,
            stderr: self._output.add_stderr,
        }
        self._poll = select.poll()
        for descriptor in (self._status, stdout, stderr):
            self._poll.register(descriptor, select.POLLIN)
        for descriptor in stdin:
            os.set_blocking(descriptor, False)
            self._poll.register(descriptor, select.POLLOUT)

    def finish(self, tick: Tick) -> Completed:
        """Wait for the command. Its exit decides, since a background process may hold the pipes open for ever."""
        try:
            code = self._pump(lambda: self._output.seconds_left, tick)
            ended_early = code is None
            while code is None:
                code = self._after_signal(signal.SIGINT)
                code = self._after_signal(signal.SIGKILL) if code is None else code
            return self._output.completed(code, ended_early)
        finally:
            _close(self._ours)

    def _after_signal(self, number: signal.Signals) -> int | None:
        self._channel.send(["signal", int(number)])
        deadline = time.monotonic() + GRACE_SECONDS
        return self._pump(lambda: max(deadline - time.monotonic(), 0))

    def _pump(self, seconds_left: Callable[[], float], tick: Tick = lambda: None) -> int | None:
        """Move bytes until the command exits. None if the time runs out first."""
        while left := seconds_left():
            ready = dict(self._poll.poll(min(left, TICK_SECONDS) * 1000))
            if self._status in ready:
                return self._exit_code()
            tick()
            for descriptor, events in ready.items():
                if descriptor not in self._readers:
                    self._write(descriptor)
                elif events & select.POLLIN:
                    self._read(descriptor)
                else:
                    self._poll.unregister(descriptor)
        return None

    def _exit_code(self) -> int:
        # All that it printed is in the pipes by now, and no pipe holds more than one such read.
        for descriptor, events in self._poll.poll(0):
            if descriptor in self._readers and events & select.POLLIN:
                self._read(descriptor, 16 * CHUNK_BYTES)
        if code := os.read(self._status, 16):
            return int(code)
        raise self._channel.lost()

    def _read(self, descriptor: int, size: int = CHUNK_BYTES) -> None:
        if chunk := os.read(descriptor, size):
            self._readers[descriptor](chunk)
        else:
            self._poll.unregister(descriptor)

    def _write(self, descriptor: int) -> None:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:CHUNK_BYTES]) :]
        except BrokenPipeError:
            self._unsent = self._unsent[:0]
        if not self._unsent:
            self._poll.unregister(descriptor)
            os.close(self._ours.pop())


def _close(descriptors: Sequence[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)
