"""A run's supervisors. One that is done with a trial serves the next."""

import os
import queue
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled.plugin.variables import LIBRARY_PATHS
from skilled_plugins.sandboxes.host.channel import Channel

SUPERVISOR = (sys.executable, "-I", "-S", "-X", "utf8", str(Path(__file__).with_name("supervisor.py")))


def start_supervisor(
    launcher: Sequence[str], mode: str, connection: socket.socket, *arguments: str
) -> subprocess.Popen[bytes]:
    """Start supervisor.py on a socket.

    It gets no credential, and a session of its own, so that Ctrl-C reaches skilled alone.
    """
    with connection:
        return subprocess.Popen(
            [*launcher, mode, str(connection.fileno()), *arguments],
            pass_fds=[connection.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=connection.fileno(),
            env={name: os.environ[name] for name in LIBRARY_PATHS if name in os.environ},
            cwd="/",
            start_new_session=True,
        )


class Supervisors:
    """A pool of supervisors, all forked from one process, which removes `run_folder` if skilled is killed."""

    def __init__(self, run_folder: str) -> None:
        ours, theirs = socket.socketpair()
        self._control = Channel(ours)
        self._process = start_supervisor(SUPERVISOR, "serve", theirs, run_folder)
        self._idle: queue.SimpleQueue[Channel] = queue.SimpleQueue()
        self._all: list[Channel] = []

    def take(self) -> Channel:
        """The channel to an idle supervisor, or to a new one."""
        try:
            return self._idle.get_nowait()
        except queue.Empty:
            ours, theirs = socket.socketpair()
        with theirs:
            try:
                # macOS may discard a socket that is closed here before it has arrived there.
                self._control.send(["fork"], [theirs.fileno()], wait=True)
            except FaultError as error:
                ours.close()
                raise FaultError("setup", str(error)) from None
        self._all.append(channel := Channel(ours))
        return channel

    def give_back(self, channel: Channel) -> None:
        self._idle.put(channel)

    def close(self) -> None:
        for channel in self._all:
            channel.close()
        self._control.close()
        self._process.wait()
