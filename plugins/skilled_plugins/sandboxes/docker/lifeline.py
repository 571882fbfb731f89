"""A container's first process: a shell that reads our commands from its standard input.

When skilled dies, however it dies, the input ends, the shell exits and the engine removes the container.
Nothing inside can signal a first process, and its built-in `kill` works with no memory or processes to spare.
"""

import os
import threading
import time
from typing import NamedTuple

from skilled_plugins.sandboxes.docker.stream import STDOUT, Stream

ARGV = ["sh", "-s"]
_MEMORY_FILES = " ".join(
    f"/sys/fs/cgroup/{name}"
    for name in ("memory.events", "memory/memory.oom_control", "memory/memory.failcnt")
)


class Memory(NamedTuple):
    kills: int
    reached_limit: bool


class Disk(NamedTuple):
    size: int
    free: int


class Lifeline:
    def __init__(self, stream: Stream, timeout: float) -> None:
        self._stream, self._timeout, self._lock = stream, timeout, threading.Lock()

    def tell(self, script: str) -> None:
        with self._lock:
            self._send(script)

    def ask(self, script: str) -> str:
        """Run a script, and return what it printed."""
        mark, answer = os.urandom(8).hex(), b""
        with self._lock:
            self._send(script, then=f"echo {mark}")
            deadline = time.monotonic() + self._timeout
            while mark.encode() + b"\n" not in answer:
                if not self._stream.open:
                    raise OSError("the container was stopped from outside")
                if (left := deadline - time.monotonic()) <= 0:
                    raise OSError(f"the container did not answer in {self._timeout:g} s")
                answer += b"".join(data for fd, data in self._stream.receive(left) if fd == STDOUT)
        return answer.decode(errors="replace").partition(mark)[0]

    def _send(self, script: str, then: str = "") -> None:
        # Under `command eval`, a failure to fork does not end the shell.
        self._stream.send(f"command eval '{script}' 2>/dev/null; {then}\n".encode())

    def reap(self) -> None:
        """Collect orphans that have ended. It also keeps a remote connection from falling idle."""
        self.tell("jobs >/dev/null")

    def has_other_processes(self) -> bool:
        return len(self.ask("jobs >/dev/null; echo /proc/[0-9]*").split()) > 1

    def memory(self) -> Memory:
        """From cgroups of version 2 or 1. The file `failcnt` holds a bare number."""
        text = self.ask(f"for f in {_MEMORY_FILES}; do while read -r line; do echo $line; done <$f; done")
        counts = {
            name: int(n) for name, _, n in (row.rpartition(" ") for row in text.splitlines()) if n.isdecimal()
        }
        return Memory(counts.get("oom_kill", 0), bool(counts.get("oom") or counts.get("")))

    def disk(self) -> Disk | None:
        size, _, free = ["", "", "", *self.ask("df -Pk /").split()[:-2]][-3:]
        return Disk(int(size) * 1024, int(free) * 1024) if size.isdecimal() and free.isdecimal() else None

    def close(self) -> None:
        self._stream.close()
