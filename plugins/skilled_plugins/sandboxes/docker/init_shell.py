"""A container's first process: a shell that reads our commands from its standard input.

When skilled dies, however it dies, the input ends, the shell exits and the engine removes the container.
Nothing inside can signal a first process, and its built-in `kill` works with no memory or processes to spare.
"""

import os
import re
import shlex
import threading
import time
from typing import NamedTuple

from skilled_plugins.sandboxes.disk import Disk
from skilled_plugins.sandboxes.docker.stream import STDOUT, ProcessStream

INIT_ARGV = ["/bin/sh", "-s"]
_MEMORY_FILES = "memory.events memory/memory.oom_control memory/*.max_usage_in_bytes"
_NEAR_LIMIT_BYTES = 2**20
"""The request that did not fit may have been for several pages."""


class MemoryEvents(NamedTuple):
    """How many processes were killed for lack of memory, and whether the container met its own limit."""

    kills: int
    reached_limit: bool


class InitShell:
    """The connection to a container's first process, which runs one script at a time."""

    def __init__(self, stream: ProcessStream, timeout: float) -> None:
        self._stream, self._timeout, self._lock = stream, timeout, threading.Lock()

    def tell(self, script: str) -> None:
        """Run a script, without waiting for it."""
        with self._lock:
            self._send(script)

    def ask(self, script: str) -> str:
        """Run a script, and return what it printed."""
        mark, answer = os.urandom(8).hex(), bytearray()
        with self._lock:
            self._send(script, then=f"echo {mark}")
            deadline, searched = time.monotonic() + self._timeout, 0
            while answer.find(f"{mark}\n".encode(), searched) < 0:
                searched = max(len(answer) - len(mark), 0)
                if not self._stream.open:
                    raise OSError("the container was stopped from outside")
                if (left := deadline - time.monotonic()) <= 0:
                    raise OSError(f"the container did not answer in {self._timeout:g} s")
                answer += b"".join(data for fd, data in self._stream.receive(left) if fd == STDOUT)
        return answer.decode(errors="replace").partition(mark)[0]

    def _send(self, script: str, then: str = "") -> None:
        # Under `command eval`, a failure to fork does not end the shell.
        self._stream.send(os.fsencode(f"command eval {shlex.quote(script)} 2>/dev/null; {then}\n"))

    def reap(self) -> None:
        """Collect orphans that have ended. It also keeps a remote connection from falling idle."""
        self.tell("jobs >/dev/null")

    def other_processes(self) -> set[int]:
        return {int(pid) for pid in re.findall(r"\d+", self.ask("jobs >/dev/null; echo /proc/[0-9]*"))} - {1}

    def memory(self, limit_bytes: int) -> MemoryEvents:
        """The container's counts, from cgroups of version 2 or 1.

        Version 1 is judged by its peaks, which are bare numbers, since newer kernels leave its `failcnt` at 0.
        """
        show = "while read -r line; do echo $line; done"
        text = self.ask(f"cd /sys/fs/cgroup; for file in {_MEMORY_FILES}; do {show} <$file; done")
        counts = {name: int(count) for name, count in re.findall(r"(?m)^(\w+) ([1-9]\d*)$", text)}
        peak = max(map(int, re.findall(r"(?m)^\d+$", text)), default=0)
        return MemoryEvents(counts.get("oom_kill", 0), "oom" in counts or peak > limit_bytes - _NEAR_LIMIT_BYTES)

    def disk(self) -> Disk | None:
        found = re.search(r" (\d+) +\d+ +(\d+) +\d+%", self.ask("df -Pk /"))
        return Disk(int(found[1]) * 1024, int(found[2]) * 1024) if found else None

    def close(self) -> None:
        self._stream.close()
