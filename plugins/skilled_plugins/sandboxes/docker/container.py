"""One container, as a sandbox."""

import contextlib
import dataclasses
import io
import math
import posixpath
import tarfile
import threading
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from docker.types import LogConfig

from skilled.contract.evidence import FaultError
from skilled.contract.tree import Tree
from skilled.plugin import Command, Completed, Say
from skilled.plugin.files import MIB, Entries
from skilled.plugin.variables import with_own_path
from skilled_plugins.sandboxes.disk import Disk, DiskWatch
from skilled_plugins.sandboxes.docker import Docker, archives, daemon
from skilled_plugins.sandboxes.docker.init_shell import INIT_ARGV, InitShell
from skilled_plugins.sandboxes.docker.process import ContainerCommand
from skilled_plugins.sandboxes.docker.stream import ProcessStream
from skilled_plugins.sandboxes.egress import BehindProxy
from skilled_plugins.sandboxes.images import HOME, workspace_in_image
from skilled_plugins.sandboxes.watching import Untouched
from skilled_plugins.sandboxes.watching.in_image import ImageWatch

if TYPE_CHECKING:
    from skilled_plugins.sandboxes.docker.way_out import WayOut

# Without these, root cannot run apt-get or unpack a tar archive. They reach only the container's own files
# and processes.
KEPT_CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL", "SETGID", "SETUID"]
KILLED = 137
RELAY_ENDED = "the process that carries the sandbox's connections was ended"
REPLY_TIMEOUT_SECONDS = 120
USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
"""What Docker gives an image that sets none."""


class Container(BehindProxy):
    """One trial's container. It starts when this is made, and is removed by `close` or when skilled dies."""

    on_host = False
    home = HOME

    def __init__(
        self,
        settings: Docker,
        api_version: str,
        image: str,
        variables: Mapping[str, str],
        owner: tuple[int, int] = (0, 0),
        say: Say = lambda message: None,
    ) -> None:
        self.workspace = workspace_in_image(settings)
        self.variables = {"HOME": HOME, **variables}
        # A client to itself, as a shared one closes connection pools under other threads when it has many.
        self.api = daemon.connect(settings.ready_timeout_seconds, api_version)
        self._settings, self.owner = settings, owner
        self._disk = DiskWatch(self._measure_disk, self._space_used, daemon.DISK_FULL, every_seconds=1)
        self._stopped, self._memory_kills, self._deadline = threading.Event(), 0, math.inf
        self._before_stopping = self._said_at_stop = ""
        self._way_out: WayOut | None = None
        with contextlib.ExitStack() as undo, daemon.blame(self.api, "start a container"):
            if "$PATH" in self.variables.get("PATH", ""):
                self.variables = with_own_path(self.variables, self._path_of(image))
            self.id = self._create(image)
            undo.callback(self._remove)
            self.init_shell = self._attach()
            undo.callback(self.init_shell.close)
            self.api.start(self.id)
            self.api.timeout = max(self.api.timeout, REPLY_TIMEOUT_SECONDS)
            self.init_shell.tell('trap "" HUP INT QUIT TERM')
            if settings.filters_network:
                from skilled_plugins.sandboxes.docker import way_out

                self._way_out = way_out.WayOut(settings, self, say)
                self.proxy = self._way_out.proxy
            undo.pop_all()

    def _path_of(self, image: str) -> str:
        found = self.api.inspect_image(image)  # type: ignore[no-untyped-call]
        variables = (found["Config"] or {}).get("Env") or ()
        return next((each.removeprefix("PATH=") for each in variables if each.startswith("PATH=")), USUAL_PATH)

    def _create(self, image: str) -> str:
        created = self.api.create_container(
            image,
            entrypoint=INIT_ARGV,
            command=[],
            stdin_open=True,
            user=self._settings.kwargs.user,
            working_dir="/",
            labels={daemon.OWNER_LABEL: daemon.owner()},
            healthcheck={"test": ["NONE"]},
            stop_signal="SIGKILL",
            # Those of ~/.docker/config.json may hold passwords, which would show in `docker inspect`.
            use_config_proxy=False,
            host_config=self._confinement(),
        )
        return str(created["Id"])

    def _confinement(self) -> Any:
        limits, offline = self._settings.kwargs, self._settings.network_policy != "allow_all"
        is_shared = (limits.network or "").startswith("container:")
        return self.api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            cap_add=KEPT_CAPABILITIES,
            security_opt=["no-new-privileges"],
            mem_limit=limits.memory,
            memswap_limit=limits.memory,
            shm_size=limits.memory,
            pids_limit=limits.pids,
            nano_cpus=int(limits.cpus * 1e9) if limits.cpus else None,
            network_mode="none" if offline else limits.network,
            extra_hosts=None if offline or is_shared else {"host.docker.internal": "host-gateway"},
            log_config=LogConfig(type="none"),
        ) | {"Init": False}  # An engine may add one by default, and the SDK leaves out a false value.

    def _attach(self) -> InitShell:
        hijacked = self.api.attach_socket(self.id, dict.fromkeys(("stdin", "stdout", "stream"), 1))
        return InitShell(ProcessStream(hijacked, REPLY_TIMEOUT_SECONDS), REPLY_TIMEOUT_SECONDS)

    def make_folders(self) -> None:
        """Make the workspace and the home folder, but not their parents, whose owners must not change."""
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            for path in (self.workspace, self.home):
                folder = tarfile.TarInfo(path.lstrip("/"))
                folder.type, folder.mode, (folder.uid, folder.gid) = tarfile.DIRTYPE, 0o755, self.owner
                tar.addfile(folder)
        with daemon.blame(self.api, f"make {self.workspace}"):
            self.api.put_archive(self.id, "/", archive.getvalue())

    def limit_life(self, seconds: float) -> None:
        self._deadline = time.monotonic() + seconds

    def put(self, folder: str, tree: Tree) -> None:
        with daemon.blame(self.api, f"copy files to {folder}"):
            archives.send(self.api, self.id, self.init_shell, folder, tree, self.owner)

    def exec(self, command: Command, user: str = "") -> Completed:
        if self._stopped.is_set():
            raise FaultError("interrupted", "the sandbox has been stopped")
        # Variables travel with each command, where neither `docker inspect` nor a commit can see them.
        command = dataclasses.replace(command, env=self._variables_of(command), cwd=command.cwd or self.workspace)
        if cut_short := (life_left := self._deadline - time.monotonic()) < command.timeout:
            command = dataclasses.replace(command, timeout=life_left)
        with daemon.blame(self.api, f"run {command.argv[0]}"):
            process = ContainerCommand(self.api, self.init_shell, self._stopped)
            completed = self._disk.run(command, partial(process.run, self.id, user))
            if not self._stopped.is_set():
                self._check_memory(command, completed)
        if self._way_out and self._way_out.is_lost and not self._stopped.is_set():
            raise FaultError("infrastructure", RELAY_ENDED)
        if cut_short and completed.ended == "timeout":
            raise FaultError("infrastructure", "the sandbox reached environment.sandbox_timeout_seconds")
        return completed

    def attach(self, command: Command) -> int:
        from skilled_plugins.sandboxes.docker.terminal import run_on_terminal

        variables = self._variables_of(command)
        with daemon.blame(self.api, "open a terminal"):
            return run_on_terminal(self.api, self.id, command.argv, variables, command.cwd or self.workspace)

    def _variables_of(self, command: Command) -> dict[str, str]:
        return {**self.variables, **command.env, **self.proxy_variables}

    def has_other_processes(self) -> bool:
        """Whether a command has left one running."""
        return bool(self.init_shell.other_processes() - {self._way_out.pid if self._way_out else None})

    def _check_memory(self, command: Command, completed: Completed) -> None:
        """Raise `FaultError` if the command was killed for lack of memory.

        One that outlives its child has dealt with it.
        """
        memory, before = self.init_shell.memory(self._settings.kwargs.memory), self._memory_kills
        self._memory_kills = memory.kills
        if memory.kills == before or completed.ended != "exited" or completed.exit_code != KILLED:
            return
        name, limit = posixpath.basename(command.argv[0]), self._settings.kwargs.memory // MIB
        if memory.reached_limit:
            advice = "Raise environment.kwargs.memory if it needs more"
            raise FaultError("agent", f"{name} ran out of memory at the limit of {limit} MiB. {advice}.")
        advice = "Give it more, or lower --parallelism"
        raise FaultError("infrastructure", f"the Docker engine's machine ran out of memory. {advice}.")

    def machine_counters(self) -> str:
        """A container sees the figures of the engine's whole machine, which may be a virtual or a remote one."""
        return self.init_shell.ask("grep -h -e ^cpu -e ^Mem /proc/stat /proc/meminfo")

    def _measure_disk(self) -> Disk | None:
        return None if self._stopped.is_set() else self.init_shell.disk()

    def _space_used(self) -> int:
        return sum(found.get("SizeRw", 0) for found in self.api.containers(size=True, filters={"id": self.id}))

    def watch(self, paths: Sequence[str]) -> Untouched | None:
        if not (watch := ImageWatch.begin(lambda script: self.init_shell.ask(script).split(), self.workspace, paths)):
            return None
        # The watches end with their process, so all are halted while they are read.
        self._before_stopping = f"kill -STOP -1; {watch.report}; "
        return lambda: watch.untouched(self._said_at_stop.split())

    def stop(self) -> None:
        self._stopped.set()
        try:
            self._said_at_stop += self.init_shell.ask(f"{self._before_stopping}kill -KILL -1")
        except OSError:
            self._remove()

    def get(self, path: str) -> Entries:
        with daemon.blame(self.api, f"read {path}"):
            yield from archives.fetch(self.api, self.id, self.init_shell, path)

    def close(self) -> None:
        self._stopped.set()
        if self._way_out:
            self._way_out.close()
        self._remove()
        self.init_shell.close()
        self.api.close()

    def _remove(self) -> None:
        # An engine that is down removes it when it starts again.
        with contextlib.suppress(*daemon.FAILURES):
            daemon.remove(self.api, self.id)
