"""A remote sandbox's files and processes, handled with the shell and tar of its image."""

import contextlib
import dataclasses
import itertools
import os
import tarfile
import tempfile
import threading
import time
from collections.abc import Sequence

from skilled.contract.evidence import FaultError
from skilled.contract.tree import Tree
from skilled.plugin import Command, Completed, Program, Sandbox, Say, SetupStep
from skilled.plugin.files import MAX_WORKSPACE_BYTES, MIB, Entries
from skilled.plugin.variables import PROXIES, with_own_path
from skilled_plugins.sandboxes.archives import LIST_ATTRIBUTES, entries_of, has_attributes, packed
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.images import HOME, provide, workspace_in_image
from skilled_plugins.sandboxes.opensandbox import OpenSandbox
from skilled_plugins.sandboxes.opensandbox.job import RemoteCommand
from skilled_plugins.sandboxes.opensandbox.server import ServerSandbox
from skilled_plugins.sandboxes.watching import Untouched
from skilled_plugins.sandboxes.watching.in_image import ImageWatch

MAX_ARCHIVE_BYTES = 2 * MAX_WORKSPACE_BYTES
# `kill -1` would take the server's own agent too, so ours are known by a variable that they inherit.
_KILL_MARKED = """for round in 1 2 3 4 5 6 7 8 9; do
    found=$(grep -ls "$1" /proc/[0-9]*/environ | cut -d/ -f3)
    [ "$found" ] || break
    kill -KILL $found 2>/dev/null
done; true"""
_PACK = f"""[ -e "$1" ] || [ -L "$1" ] || {{ echo 0 nothing 0; exit; }}
([ -L "$1" ] || {{ cd "$1" && {LIST_ATTRIBUTES}; }}) >"$2.list" 2>/dev/null
wc -c <"$2.list"
[ -L "$1" ] || chmod -R u+rX "$1" 2>/dev/null
[ "$(find "$1" -type f -size +{MAX_WORKSPACE_BYTES // 512})" ] && {{ echo huge 0; exit; }}
if [ -d "$1" ] && [ ! -L "$1" ]; then echo folder; cd "$1"; name=.
else echo file; cd "${{1%/*}}/"; name=./${{1##*/}}
fi
{{ tar -cf - "$name"; echo $? >"$2.code"; }} | head -c {MAX_ARCHIVE_BYTES} >"$2"
size=$(wc -c <"$2") && echo $size && {{ [ $size = {MAX_ARCHIVE_BYTES} ] || [ "$(cat "$2.code")" -le 1 ]; }}"""


class RemoteSandbox:
    """One trial's sandbox on the server."""

    on_host = False
    home = HOME

    def __init__(self, settings: OpenSandbox) -> None:
        self.workspace = workspace_in_image(settings)
        self._mark = os.urandom(8).hex()
        self._variables = {"HOME": HOME, **settings.variables(PROXIES), "SKILLED_SANDBOX": self._mark}
        self._stopped, self._numbers = threading.Event(), itertools.count()
        self._remote = ServerSandbox(settings)

    def install(self, programs: Sequence[Program], settings: OpenSandbox, say: Say) -> None:
        """Make the trial's folders, and add the programs that the image lacks."""
        self._remote.shell('mkdir -p "$@"', self.workspace, self.home, f"/tmp/.skilled-{self._mark}")
        if "$PATH" in self._variables.get("PATH", ""):
            self._variables = with_own_path(self._variables, " ".join(self._remote.shell('echo "$PATH"')))
        for program in programs:
            provide(program, self.exec, self.exec, settings, say)

    def _scratch(self) -> str:
        return f"/tmp/.skilled-{self._mark}/{next(self._numbers)}"

    def put(self, folder: str, tree: Tree) -> None:
        path = self._scratch()
        # A time in the sandbox's future would upset tar and make.
        with packed(tree, (0, 0), time.time() - 60) as archive:
            archive.seek(0)
            self._remote.upload({path: archive})
        self._remote.shell(
            'tar "$3" "$1" -C "$2" && rm "$1"', path, folder, "-xpof" if has_attributes(tree) else "-xof"
        )

    def exec(self, command: Command) -> Completed:
        if self._stopped.is_set():
            raise FaultError("interrupted", "the sandbox has been stopped")
        command = dataclasses.replace(
            command, env={**self._variables, **command.env}, cwd=command.cwd or self.workspace
        )
        completed = RemoteCommand(self._remote, self._scratch(), command).wait(self._stopped.is_set)
        if self._stopped.is_set():
            # It may have begun just after the others were ended.
            self.stop()
        return completed

    def watch(self, paths: Sequence[str]) -> Untouched | None:
        # Its process lacks our variable, so `stop` leaves it alive.
        watch = ImageWatch.begin(self._remote.shell, self.workspace, paths)
        return (lambda: watch.untouched(self._remote.shell(watch.report))) if watch else None

    def stop(self) -> None:
        self._stopped.set()
        # If the sandbox is out of reach, `get` says so.
        with contextlib.suppress(FaultError):
            self._remote.shell(_KILL_MARKED, f"SKILLED_SANDBOX={self._mark}")

    def get(self, path: str) -> Entries:
        there = self._scratch()
        listed, kind, size = self._remote.shell(_PACK, path, there)
        if kind == "huge" or int(size) == MAX_ARCHIVE_BYTES:
            raise FaultError("agent", f"{path} is larger than the limit of {MAX_WORKSPACE_BYTES // MIB:,} MiB")
        if kind == "nothing":
            return
        with tempfile.TemporaryFile() as archive:
            archive.writelines(self._remote.download(there, 0, int(size)))
            archive.seek(0)
            listing = b"".join(self._remote.download(f"{there}.list", 0, int(listed)))
            self._remote.shell('rm "$1" "$1.list"', there)
            try:
                yield from entries_of(archive, kind == "folder", listing)
            except tarfile.TarError as error:
                raise FaultError("infrastructure", f"{path} came back damaged: {error}") from error

    def close(self) -> None:
        self._stopped.set()
        self._remote.close()


class OpenSandboxProvider:
    """Opens a `RemoteSandbox` for each trial. With no image of our own, each gets the programs and set-up steps."""

    def __init__(self, settings: OpenSandbox, programs: Sequence[Program], say: Say) -> None:
        allow_many_descriptors()
        self._settings, self._programs = settings, programs
        self.identity = str(settings.image)
        self.pending_steps: Sequence[SetupStep] = settings.setup_steps
        self._open(say).close()

    def open(self) -> Sandbox:
        return self._open(lambda progress: None)

    def _open(self, say: Say) -> Sandbox:
        with contextlib.ExitStack() as undo:
            sandbox = undo.enter_context(contextlib.closing(RemoteSandbox(self._settings)))
            sandbox.install(self._programs, self._settings, say)
            undo.pop_all()
        return sandbox

    def close(self) -> None:
        """Nothing to do: each sandbox is closed by its trial."""
