"""One trial's namespaces. A supervisor is their first process, so all its commands share them."""

import contextlib
import dataclasses
import os
import shutil
import socket
from collections.abc import Sequence

from skilled.contract.evidence import FaultError
from skilled.contract.tree import Tree
from skilled.plugin import Command, Completed, Environment
from skilled.plugin.files import Entries
from skilled_plugins.sandboxes.bubblewrap.command import BwrapCommand
from skilled_plugins.sandboxes.bubblewrap.installed import is_within
from skilled_plugins.sandboxes.egress import BehindProxy
from skilled_plugins.sandboxes.host.channel import Channel
from skilled_plugins.sandboxes.host.sandbox import HostSandbox
from skilled_plugins.sandboxes.host.supervisor import remove
from skilled_plugins.sandboxes.host.supervisors import start_supervisor
from skilled_plugins.sandboxes.watching import Untouched


class BubblewrapSandbox(BehindProxy):
    """One trial's folder on this machine, as it is seen from inside its own namespaces."""

    on_host = False

    def __init__(self, folder: str, bwrap: BwrapCommand) -> None:
        self.workspace, self.home, self._folder, self._python = bwrap.workspace, bwrap.home, folder, bwrap.python
        self._search_path = bwrap.variables.get("PATH")
        ours, theirs = socket.socketpair()
        self._channel = Channel(ours)
        os.mkdir(folder)
        self._host = HostSandbox(folder, bwrap.variables, self._channel, Channel.close)
        os.mkdir(f"{folder}/tmp")
        self._places = {self.workspace: self._host.workspace, self.home: self._host.home, "/tmp": f"{folder}/tmp"}
        self.process = start_supervisor(bwrap.supervisor_argv(self._places), "supervise", theirs)

    def open_way_out(self, settings: Environment) -> None:
        """Under `allow_declared`. The supervisor hands out listeners on its loopback, so nothing else runs inside."""
        from skilled_plugins.sandboxes.egress.proxy import Proxy

        proxy: Proxy = Proxy(settings, lambda at: proxy.accept_from(self._channel.listener(at.host, at.port or 0)))
        self.proxy = proxy
        proxy.start()

    def put(self, folder: str, tree: Tree) -> None:
        if not (real := self._on_host(folder)) or os.path.islink(real):
            raise FaultError("infrastructure", f"{folder} is not in the workspace or the home folder")
        self._host.put(real, tree)

    def exec(self, command: Command) -> Completed:
        return self._host.exec(self._as_run(command))

    def attach(self, command: Command) -> int:
        return self._host.attach(self._as_run(command), self._python)

    def _as_run(self, command: Command) -> Command:
        env = {**command.env, **self.proxy_variables}
        return dataclasses.replace(command, env=env, cwd=command.cwd or self.workspace)

    def how_to_show(self, program: str) -> str | None:
        """None if this machine lacks it too, or if the agent has installed it."""
        look = Command(["sh", "-c", 'command -v "$1"', "sh", program], cwd="/")
        if not (shutil.which(program, path=self._search_path) and self.exec(look).exit_code):
            return None
        return f"Add it to environment.kwargs.programs, or run with --sandbox-kwarg programs={program}."

    def watch(self, paths: Sequence[str]) -> Untouched | None:
        return self._host.watch(paths)

    def stop(self) -> None:
        # If the supervisor is dead, so is everything else in its namespace.
        with contextlib.suppress(FaultError):
            self._host.stop()

    def get(self, path: str) -> Entries:
        if real := self._on_host(path):
            yield from self._host.get(real)

    def _on_host(self, path: str) -> str | None:
        """Where a path in the sandbox lies on the host. None if it leads out of the trial's folder, as a link may."""
        path = os.path.normpath(path)
        for inside, outside in self._places.items():
            if is_within(path, inside):
                parent, name = os.path.split(outside + path.removeprefix(inside))
                parent = os.path.realpath(parent)
                return f"{parent}/{name}" if is_within(parent, self._folder) else None
        return None

    def close(self) -> None:
        self.stop()
        if self.proxy:
            self.proxy.close()
        self._channel.close()
        if os.path.exists(self._folder):
            remove(self._folder)
