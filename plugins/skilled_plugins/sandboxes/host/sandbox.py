"""A sandbox that is a folder on this machine and a supervisor for its processes."""

import contextlib
import os
import shutil
import sys
import threading
from collections.abc import Callable, Mapping, Sequence

from skilled.contract.evidence import FaultError
from skilled.contract.tree import FOLDER, Tree
from skilled.plugin import Command, Completed
from skilled.plugin.files import Entries, read_entry, read_folder, write_folder
from skilled_plugins.sandboxes.disk import Disk, DiskWatch, Tick
from skilled_plugins.sandboxes.host import memory
from skilled_plugins.sandboxes.host.channel import TICK_SECONDS, Channel, RunningCommand
from skilled_plugins.sandboxes.watching import Untouched


class HostSandbox:
    """One trial's folder on this machine, with a supervisor that runs its commands."""

    on_host = True

    def __init__(
        self,
        folder: str,
        variables: Mapping[str, str],
        channel: Channel,
        release: Callable[[Channel], None],
        claims: contextlib.ExitStack | None = None,
    ) -> None:
        """`folder` is empty. `claims` are the locks on it, which are given up once it is removed."""
        self._claims = claims or contextlib.ExitStack()
        self._folder, self._channel, self._release = folder, channel, release
        self.workspace, self.home = f"{folder}/workspace", f"{folder}/home"
        for path in (self.workspace, self.home):
            os.mkdir(path)
        self._variables = {"HOME": self.home, "TMPDIR": folder, "GIT_CEILING_DIRECTORIES": folder, **variables}
        when_full = f"the disk that holds {folder} is full. Free some space, or set TMPDIR."
        self._disk = DiskWatch(lambda: _disk_of(folder), lambda: _space_used(folder), when_full, TICK_SECONDS)
        self._changing = threading.Lock()
        self._stopped = self._closed = False

    def put(self, folder: str, tree: Tree) -> None:
        try:
            write_folder(folder, tree)
        except OSError as error:
            self._disk.check()
            raise FaultError("infrastructure", f"could not copy files into the sandbox: {error}") from None

    def exec(self, command: Command) -> Completed:
        kills = memory.kills_so_far()
        completed = self._disk.run(command, self._exec)
        memory.check(command, completed, kills)
        return completed

    def _exec(self, command: Command, tick: Tick) -> Completed:
        with self._changing:
            if self._stopped:
                raise FaultError("interrupted", "the sandbox was stopped")
            running = RunningCommand(
                self._channel, command, {**self._variables, **command.env}, command.cwd or self.workspace
            )
        return running.finish(tick)

    def attach(self, command: Command, python: str = sys.executable) -> int:
        from skilled_plugins.sandboxes.host.terminal import run_on_terminal

        variables = {**self._variables, **command.env}
        return run_on_terminal(self._channel, python, command.argv, variables, command.cwd or self.workspace)

    def watch(self, paths: Sequence[str]) -> Untouched | None:
        from skilled_plugins.sandboxes.watching.on_host import watch_on_host

        return watch_on_host(self.workspace, paths)

    def stop(self) -> None:
        with self._changing:
            if not self._stopped:
                self._stopped = True
                self._channel.send(["kill_all"], wait=True)

    def get(self, path: str) -> Entries:
        # The agent may have closed something even to its owner.
        if (top := read_entry(path, unlock=True)) == FOLDER:
            yield from read_folder(path, unlock=True)
        elif top:
            yield ".", top

    def close(self) -> None:
        with self._changing:
            if not self._closed:
                self._stopped = self._closed = True
                with self._claims:
                    self._channel.send(["kill_all", self._folder], wait=True)
                self._release(self._channel)


def _disk_of(folder: str) -> Disk | None:
    with contextlib.suppress(FileNotFoundError):
        total, _, free = shutil.disk_usage(folder)
        return Disk(total, free)
    return None


def _space_used(folder: str) -> int:
    used = 0
    for path, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):  # The agent may still be running.
                used += os.lstat(f"{path}/{name}").st_blocks * 512
    return used
