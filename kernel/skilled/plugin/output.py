"""For sandbox authors: collecting a command's output within bounds, and knowing when to end it."""

import io
import math
import time
from collections.abc import Callable
from typing import Literal

from skilled.plugin.files import MIB
from skilled.plugin.sandbox import Command, Completed

MAX_OUTPUT_BYTES = 256 * MIB
MAX_REPLY_CHARACTERS = 4_000_000
"""For an agent's reply. About a million tokens, which is several times what any model writes in a turn."""
KEPT_STDERR_BYTES = 64 * 1024
GRACE_SECONDS = 2.0
"""How long a command has between SIGINT and SIGKILL."""


class Output:
    """The collector of a command's output. Feed it what is printed, and end the command at zero `seconds_left`."""

    def __init__(self, command: Command) -> None:
        self._on_line, self._on_stderr_line = command.on_line, command.on_stderr_line
        self._timeout_at, self._extra_seconds = time.monotonic() + command.timeout, command.extra_seconds
        self._end_at = math.inf
        self._reason: Literal["timeout", "asked", "too_much_output"] = "timeout"
        self._stdout, self._stderr, self._size = io.BytesIO(), b"", 0  # BytesIO hands its bytes over without a copy.
        self._line, self._stderr_line = bytearray(), b""

    @property
    def seconds_left(self) -> float:
        timeout_at = self._timeout_at + (self._extra_seconds() if self._extra_seconds else 0)
        return max(min(timeout_at, self._end_at) - time.monotonic(), 0)

    def add_stdout(self, chunk: bytes) -> None:
        self._size += len(chunk)
        if self._size > MAX_OUTPUT_BYTES:
            self._end_at, self._reason = 0, "too_much_output"
            self._stdout, self._line = io.BytesIO(), bytearray()
        elif not self._on_line:
            self._stdout.write(chunk)
        else:
            self._line += chunk
            if b"\n" in chunk:
                *lines, self._line = self._line.split(b"\n")
                for line in lines:
                    self._pass_on(self._on_line, line)

    def add_stderr(self, chunk: bytes) -> None:
        self._stderr = (self._stderr + chunk)[-KEPT_STDERR_BYTES:]
        if self._on_stderr_line:
            *lines, self._stderr_line = (self._stderr_line[-KEPT_STDERR_BYTES:] + chunk).split(b"\n")
            for line in lines:
                self._pass_on(self._on_stderr_line, line)

    def completed(self, exit_code: int, ended_early: bool) -> Completed:
        if self._on_line and self._line:
            self._pass_on(self._on_line, self._line)
        cut = ended_early or self._reason == "too_much_output"
        return Completed(exit_code, self._stdout.getvalue(), self._stderr, self._reason if cut else "exited")

    def _pass_on(self, reader: Callable[[bytes], float | None], line: bytes | bytearray) -> None:
        grace = reader(bytes(line))
        if grace is not None and self.seconds_left:
            self._end_at, self._reason = min(self._end_at, time.monotonic() + grace), "asked"
