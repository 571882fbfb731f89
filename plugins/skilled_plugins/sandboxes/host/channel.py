"""skilled's end of the line to a supervisor."""

import contextlib
import json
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
from skilled_plugins.sandboxes.host.supervisor import DONE

CHUNK_BYTES = 64 * 1024
MAX_ERROR_BYTES = 4096


class Channel:
    def __init__(self, line: socket.socket) -> None:
        self._line = line
        self._talking = threading.Lock()
        self._printed = b""

    def send(self, order: Sequence[object], descriptors: Sequence[int] = (), wait: bool = False) -> None:
        body = json.dumps(order).encode()
        message = b"%08d%b" % (len(body), body)
        try:
            with self._talking:
                sent = socket.send_fds(self._line, [message], descriptors) if descriptors else 0
                if sent < len(message):
                    self._line.sendall(message[sent:])
                while wait and DONE not in self._hear():
                    pass
        except ConnectionError:
            raise self.lost() from None

    def lost(self) -> FaultError:
        """The error for a supervisor that has gone, with the last line that it or its launcher printed."""
        with self._talking, contextlib.suppress(OSError):
            while True:
                self._hear(socket.MSG_DONTWAIT)
        last_line = self._printed.decode(errors="replace").strip().rpartition("\n")[2]
        fate = f"failed: {last_line}" if last_line else "was killed"
        return FaultError("infrastructure", f"the process that watches over the sandbox {fate}")

    def _hear(self, flags: int = 0) -> bytes:
        if not (chunk := self._line.recv(CHUNK_BYTES, flags)):
            raise ConnectionResetError
        # What it printed before it answered was only a warning.
        self._printed = (self._printed + chunk).rpartition(DONE)[2][-MAX_ERROR_BYTES:]
        return chunk

    def close(self) -> None:
        self._line.close()


class RunningCommand:
    """A command that a supervisor has started, and the pipes to it."""

    def __init__(self, channel: Channel, command: Command, env: Mapping[str, str], cwd: str) -> None:
        self._channel, self._output, self._unsent = channel, Output(command), memoryview(command.stdin)
        pipes = [os.pipe(), os.pipe(), os.pipe(), *([os.pipe()[::-1]] if command.stdin else [])]
        self._ours, theirs = [pipe[0] for pipe in pipes], [pipe[1] for pipe in pipes]
        try:
            channel.send(["start", list(command.argv), env, cwd], theirs)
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

    def finish(self) -> Completed:
        """The exit code decides when it is over: a background process may hold the pipes open for ever."""
        try:
            code = self._pump(lambda: self._output.seconds_left)
            ended_early = code is None
            while code is None:
                code = self._after(signal.SIGINT)
                code = self._after(signal.SIGKILL) if code is None else code
            return self._output.completed(code, ended_early)
        finally:
            _close(self._ours)

    def _after(self, number: signal.Signals) -> int | None:
        self._channel.send(["signal", number])
        deadline = time.monotonic() + GRACE_SECONDS
        return self._pump(lambda: max(deadline - time.monotonic(), 0))

    def _pump(self, seconds_left: Callable[[], float]) -> int | None:
        """Move bytes until the command exits. None if the time runs out first."""
        while left := seconds_left():
            ready = [descriptor for descriptor, _ in self._poll.poll(left * 1000)]
            if self._status in ready:
                return self._exit_code()
            for descriptor in ready:
                (self._read if descriptor in self._readers else self._write)(descriptor)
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
