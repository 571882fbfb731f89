"""A prepared bubblewrap environment, which starts each trial's namespaces before they are asked for."""

import collections
import contextlib
import itertools
import re
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from skilled.contract.evidence import FaultError
from skilled.errors import SkilledError
from skilled.plugin import Command, Program, Sandbox, SetupStep
from skilled.plugin.scratch import ScratchFolder
from skilled_plugins.sandboxes.bubblewrap import Bubblewrap
from skilled_plugins.sandboxes.bubblewrap.command import BwrapCommand
from skilled_plugins.sandboxes.bubblewrap.sandbox import BubblewrapSandbox
from skilled_plugins.sandboxes.descriptors import allow_many_descriptors
from skilled_plugins.sandboxes.host.supervisors import Supervisors

SPARES = 2
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_NO_NAMESPACES = re.compile(r"bwrap: .*(namespace|[ug]id map|loopback|mount proc|make / slave|pivot_root)")


class BubblewrapProvider:
    """Opens a `BubblewrapSandbox` for each trial, and keeps a few started so that none has to wait."""

    identity = ""

    def __init__(self, settings: Bubblewrap, programs: Sequence[Program]) -> None:
        self.pending_steps: Sequence[SetupStep] = settings.setup_steps
        self._bwrap = BwrapCommand(settings, programs)
        allow_many_descriptors()
        self._folder, self._numbers, self._lock = ScratchFolder(), itertools.count(), threading.Lock()
        # These supervise no trial. Their process is there to remove the folder if skilled is killed.
        self._folder_remover = Supervisors(self._folder.path)
        self._spares: collections.deque[BubblewrapSandbox] = collections.deque()
        self._processes: list[subprocess.Popen[bytes]] = []
        with contextlib.ExitStack() as undo:
            undo.callback(self.close)
            self._try_one(settings.ready_timeout_seconds)
            undo.pop_all()

    def _try_one(self, timeout: float) -> None:
        try:
            with contextlib.closing(self.open()) as sandbox:
                sandbox.exec(Command(["true"], timeout=timeout))
        except FaultError as error:
            reason = str(error).rstrip(".")
            raise SkilledError(f"bubblewrap cannot start a sandbox here: {reason}. {_advice(reason)}") from None

    def open(self) -> Sandbox:
        with self._lock:
            self._processes = [process for process in self._processes if process.poll() is None]
            while len(self._spares) <= SPARES:
                self._spares.append(BubblewrapSandbox(f"{self._folder.path}/{next(self._numbers)}", self._bwrap))
                self._processes.append(self._spares[-1].process)
            return self._spares.popleft()

    def close(self) -> None:
        while self._spares:
            self._spares.pop().close()
        for process in self._processes:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
        self._folder.close()
        self._folder_remover.close()


def _advice(reason: str) -> str:
    if not _NO_NAMESPACES.search(reason):
        return "Put that right, or use --sandbox docker."
    with contextlib.suppress(OSError):
        if APPARMOR_SWITCH.read_text().strip() == "1":
            return (
                "It needs unprivileged user namespaces, which AppArmor restricts on this machine. "
                "Give bwrap a profile that allows them, or use --sandbox docker."
            )
    return "It needs unprivileged user namespaces, which a container may forbid. Allow them, or use --sandbox docker."
