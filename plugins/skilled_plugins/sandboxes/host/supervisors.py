"""The supervisors of this process. One that is done with a trial serves the next, of any run."""

import atexit
import os
import socket
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled.plugin.scratch import ScratchFolder
from skilled.plugin.variables import LIBRARY_PATHS
from skilled_plugins.sandboxes.host.channel import Channel

# Imported, since Python would compile a script anew at each start.
_START = "import sys; sys.path.append(sys.argv[1]); import supervisor; supervisor.main(*sys.argv[2:])"
SUPERVISOR = (sys.executable, "-ISB", "-X", "utf8", "-c", _START, str(Path(__file__).parent))
KEPT_BETWEEN_RUNS = 8


def start_supervisor(launcher: Sequence[str], mode: str, connection: socket.socket) -> subprocess.Popen[bytes]:
    """Start supervisor.py on a socket.

    It gets no credential, and a session of its own, so that Ctrl-C reaches skilled alone.
    """
    with connection:
        return subprocess.Popen(
            [*launcher, mode, str(connection.fileno())],
            pass_fds=[connection.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=connection.fileno(),
            env={name: os.environ[name] for name in LIBRARY_PATHS if name in os.environ},
            cwd="/",
            start_new_session=True,
        )


class _Pool:
    """Supervisors that are all forked from one process, which removes the runs' folders if skilled is killed."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        self.control = Channel(ours)
        self.process = start_supervisor(SUPERVISOR, "serve", theirs)
        self.idle: deque[Channel] = deque()
        self.channels = {self.control}
        self.runs = 0

    def is_damaged(self) -> bool:
        return any(channel.is_lost() for channel in (self.control, *self.idle.copy()))

    def take(self) -> Channel:
        with suppress(IndexError):
            return self.idle.pop()
        ours, theirs = socket.socketpair()
        with theirs:
            try:
                # macOS may discard a socket that is closed here before it has arrived there.
                self.control.send(["fork"], [theirs.fileno()], wait=True)
            except FaultError as error:
                ours.close()
                raise FaultError("setup", str(error)) from None
        self.channels.add(channel := Channel(ours))
        return channel

    def discard(self, channel: Channel) -> None:
        self.channels.discard(channel)
        channel.close()


_pools: list[_Pool] = []
"""New runs share the last one. Starting one for each suite of a repository would take longer than short trials do."""
_changing = threading.Lock()


def close_pools(wait: bool = True) -> None:
    """End the supervisors of this process. Without `wait`, only let go of them, as a fork of it must."""
    while _pools:
        for channel in list((pool := _pools.pop()).channels):
            channel.close()
        if wait:
            pool.process.wait()


atexit.register(close_pools)
os.register_at_fork(after_in_child=lambda: close_pools(wait=False))


class Supervisors:
    """One run's use of the supervisors, and its `folder`, which does not outlast skilled even if that is killed."""

    def __init__(self) -> None:
        with _changing:
            if not _pools or _pools[-1].is_damaged():
                _pools.append(_Pool())
            self._pool = _pools[-1]
            self._pool.runs += 1
        self._scratch, self._in_use = ScratchFolder(), set[Channel]()
        self.folder = self._scratch.path
        with suppress(FaultError):  # `take` says why the process has gone.
            self._pool.control.send(["watch", self.folder])

    def take(self) -> Channel:
        """The channel to an idle supervisor, or to a new one."""
        self._in_use.add(channel := self._pool.take())
        return channel

    def give_back(self, channel: Channel) -> None:
        self._in_use.remove(channel)
        self._pool.idle.append(channel)

    def close(self) -> None:
        """Remove the folder, and end the processes of any sandbox that was left open."""
        pool = self._pool
        while self._in_use:
            with suppress(FaultError):
                (channel := self._in_use.pop()).send(["kill_all"], wait=True)
            pool.discard(channel)
        self._scratch.close()
        with suppress(FaultError):
            pool.control.send(["forget", self.folder])
        with _changing:
            pool.runs -= 1
            while not pool.runs and len(pool.idle) > KEPT_BETWEEN_RUNS:
                pool.discard(pool.idle.pop())
